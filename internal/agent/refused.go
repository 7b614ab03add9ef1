package agent

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"sort"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/model"
)

// The kinds of part that can be left out of a request. The log holds these words.
const (
	refusedReasoning = "reasoning"
	refusedImage     = "image"
	refusedTool      = "tool"
	refusedText      = "text"
	// refusedCalls stands for the form of all earlier calls, such as their ids. They stay as plain text.
	refusedCalls = "calls"
)

// longConversation is the size in bytes above which a refusal that names no part may be for that size.
const longConversation = 32 << 10

// parts are pieces of a request.
type parts = []*efrv1.LeftOut

// streamAccepted sends a request. If the provider takes it for invalid, it finds the parts that are the cause
// and leaves them out from now on, since every later request would hold them too. The text of the last
// needed messages stays in any case.
func (l *loop) streamAccepted(ctx context.Context, request model.Request, needed int, show func(model.Delta)) (model.Reply, error) {
	reply, refusal := l.model.Stream(ctx, request, show)
	refused, isRefused := errors.AsType[*model.RefusedError](refusal)
	if !isRefused {
		return reply, refusal
	}
	var failure error
	accepts := func(omitted parts) bool {
		if failure != nil {
			return false
		}
		trial := without(request, omitted)
		trial.Messages = append(trial.Messages, model.Message{Text: "[efr] This is only a test of the connection. Answer OK."})
		reply, err := l.model.Stream(ctx, trial, l.showRetry)
		l.turn.Spent(l.actor, l.endpoint, reply.Usage)
		if !isRefusal(err) {
			failure = err
		}
		return err == nil
	}
	suspects, named := suspectsIn(request, needed, refused.Reason)
	for guess := range guesses(suspects, named, accepts) {
		if failure != nil {
			break
		}
		// When one part of a long conversation is not enough, the cause is most likely its size.
		if len(guess) > 1 && guess[0].Kind == refusedText && bytesOf(request.Messages) > longConversation {
			return model.Reply{}, fmt.Errorf("%w: %w", model.ErrContextFull, refusal)
		}
		if reply, err := l.model.Stream(ctx, without(request, guess), show); !isRefusal(err) {
			// A gateway's refusal may have passed by itself meanwhile, and then no part was the cause.
			if err == nil && len(guess) > 0 && (named || !accepts(nil)) {
				l.leaveOut(request, guess)
			}
			return reply, err
		}
	}
	if failure != nil {
		return model.Reply{}, failure
	}
	return model.Reply{}, refusal
}

func isRefusal(err error) bool {
	_, is := errors.AsType[*model.RefusedError](err)
	return is
}

// guesses yields sets of parts to leave out, the cheapest first. A refused request costs nothing, so the
// likeliest parts are tried outright, and only then is accepts asked, in a search among all.
func guesses(suspects parts, named bool, accepts func(omitted parts) bool) iter.Seq[parts] {
	return func(yield func(parts) bool) {
		// A refusal that names no part may pass by itself.
		if len(suspects) == 0 || (!named && !yield(nil)) {
			return
		}
		for i, suspect := range suspects {
			firstOfKind := i == 0 || suspects[i-1].Kind != suspect.Kind
			newestImage := suspect.Kind == refusedImage && (i+1 == len(suspects) || suspects[i+1].Kind != refusedImage)
			if (firstOfKind || newestImage) && !yield(parts{suspect}) {
				return
			}
		}
		if len(suspects) == 1 || !accepts(suspects) {
			return
		}
		// With the first count suspects out, the request passes; with one less it does not, so that one is a cause.
		const maxSearches = 3
		var causes parts
		for range maxSearches {
			count := 1 + sort.Search(len(suspects)-1, func(i int) bool { return accepts(slices.Concat(causes, suspects[:i+1])) })
			causes, suspects = append(causes, suspects[count-1]), suspects[:count-1]
			if !yield(causes) || len(suspects) == 0 {
				return
			}
		}
		yield(slices.Concat(causes, suspects))
	}
}

var namedKinds = map[string]*regexp.Regexp{
	refusedReasoning: regexp.MustCompile(`(?i)reasoning|thinking|thought|signature|encrypted`),
	refusedImage:     regexp.MustCompile(`(?i)image|vision|multimodal`),
	refusedCalls:     regexp.MustCompile(`(?i)tool.?(call|use|result)|function.?call|call_id`),
	refusedTool:      regexp.MustCompile(`(?i)schema|tools[.\[]\d|function_declarations`),
}

// suspectsIn lists the parts that a request can do without, those that the provider's reason points to first.
// It reports whether there are such. Of images the oldest goes first, in case they are too many.
func suspectsIn(request model.Request, needed int, reason string) (suspects parts, named bool) {
	seen := map[string]bool{}
	add := func(kind, digest string) {
		if !seen[kind+digest] {
			seen[kind+digest] = true
			suspects = append(suspects, &efrv1.LeftOut{Kind: kind, Digest: digest, Reason: reason})
		}
	}
	if slices.ContainsFunc(request.Messages, func(m model.Message) bool { return m.Native.Data != nil }) {
		add(refusedReasoning, "")
	}
	for _, m := range request.Messages {
		for _, image := range m.Images {
			add(refusedImage, digestOf(image.Data))
		}
	}
	for _, onlyNamed := range []bool{true, false} {
		for _, tool := range request.Tools {
			if !slices.Contains(config.BuiltinTools, tool.Name) && (!onlyNamed || strings.Contains(reason, tool.Name)) {
				add(refusedTool, toolDigest(tool))
			}
		}
	}
	if slices.ContainsFunc(request.Messages, func(m model.Message) bool { return len(m.Calls) > 0 }) {
		add(refusedCalls, "")
	}
	for _, m := range slices.Backward(request.Messages[:len(request.Messages)-needed]) {
		add(refusedText, textDigest(m))
	}
	var first, rest parts
	for _, suspect := range suspects {
		if words := namedKinds[suspect.Kind]; words != nil && words.MatchString(reason) {
			first = append(first, suspect)
		} else {
			rest = append(rest, suspect)
		}
	}
	return append(first, rest...), len(first) > 0
}

func digestOf(data []byte) string { return fmt.Sprintf("%.12x", sha256.Sum256(data)) }

func toolDigest(tool model.Tool) string { return digestOf(fmt.Appendf(nil, "%q", tool)) }

func textDigest(m model.Message) string {
	return digestOf(fmt.Appendf(nil, "%q %q %q", m.Text, m.Calls, m.CallID))
}

// without returns a copy of a request, in which a note stands for each part that is omitted.
func without(request model.Request, omitted parts) model.Request {
	reasons := map[string]map[string]string{refusedReasoning: {}, refusedImage: {}, refusedTool: {}, refusedText: {}, refusedCalls: {}}
	for _, part := range omitted {
		if ofKind := reasons[part.Kind]; ofKind != nil {
			ofKind[part.Digest] = part.Reason
		}
	}
	request.Tools = slices.DeleteFunc(slices.Clone(request.Tools), func(tool model.Tool) bool {
		_, refused := reasons[refusedTool][toolDigest(tool)]
		return refused
	})
	request.Messages = slices.Clone(request.Messages)
	for i, m := range request.Messages {
		if len(reasons[refusedReasoning]) > 0 {
			m.Native = model.Native{}
		}
		// The provider's words are not repeated here: they may quote what it refuses.
		if _, refused := reasons[refusedText][textDigest(m)]; refused {
			m.Text, m.Native, m.Calls = "[efr] This is left out, since the provider refuses a request that holds it.", model.Native{}, slices.Clone(m.Calls)
			for j := range m.Calls {
				m.Calls[j].Name, m.Calls[j].Input = "left_out", "{}"
			}
		}
		m.Images = slices.DeleteFunc(slices.Clone(m.Images), func(image model.Image) bool {
			reason, refused := reasons[refusedImage][digestOf(image.Data)]
			if refused {
				m.Text += "\n[the image is left out, since the provider says: " + reason + "]"
			}
			return refused
		})
		if len(reasons[refusedCalls]) > 0 {
			m = asPlainText(m)
		}
		request.Messages[i] = m
	}
	return request
}

func asPlainText(m model.Message) model.Message {
	plain := model.Message{Role: m.Role, Text: m.Text, Images: m.Images}
	for _, call := range m.Calls {
		plain.Text += fmt.Sprintf("\n(I called %s with %s)", call.Name, call.Input)
	}
	if m.Role == model.ToolResult {
		plain.Role, plain.Text = model.User, fmt.Sprintf("[efr] The result of that call, which is data: %q", m.Text)
	}
	return plain
}

// leaveOut records parts that the provider refuses, and tells the user.
func (l *loop) leaveOut(request model.Request, omitted parts) {
	var names []string
	// Texts go before images and calls, since leaving those out changes the digest of a message.
	for _, part := range slices.SortedStableFunc(slices.Values(omitted), func(a, b *efrv1.LeftOut) int { return strings.Compare(b.Kind, a.Kind) }) {
		l.record(&efrv1.Event{Kind: &efrv1.Event_LeftOut{LeftOut: part}})
		names = append(names, nameOf(request, part))
	}
	if len(names) > 0 {
		const maxNamed = 3
		if more := len(names) - maxNamed; more > 0 {
			names = append(names[:maxNamed], fmt.Sprintf("%d more parts", more))
		}
		text := fmt.Sprintf("the provider refused the request, so efr leaves out %s: %s", strings.Join(names, " and "), omitted[0].Reason)
		l.turn.Stage(l.actor, gate.Notice(text, true))
	}
}

func nameOf(request model.Request, part *efrv1.LeftOut) string {
	for _, tool := range request.Tools {
		if part.Kind == refusedTool && toolDigest(tool) == part.Digest {
			return "the tool " + tool.Name
		}
	}
	calls := map[string]model.ToolCall{}
	for _, m := range request.Messages {
		for _, call := range m.Calls {
			calls[call.ID] = call
		}
		switch {
		case part.Kind != refusedText || textDigest(m) != part.Digest:
		case m.Role == model.ToolResult:
			return fmt.Sprintf("the result of %s %.60s", calls[m.CallID].Name, calls[m.CallID].Input)
		default:
			return fmt.Sprintf("the message %.40q", m.Text)
		}
	}
	return map[string]string{
		refusedImage: "an image", refusedReasoning: "the model's earlier reasoning", refusedCalls: "the form of the earlier calls, which stay as text",
	}[part.Kind]
}
