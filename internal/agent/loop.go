package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/redact"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/store"
	"github.com/efr-dev/efr/internal/tools"
)

// loop is the work of one actor.
type loop struct {
	*Agent
	actor   *gate.Actor
	history history
	// recalled holds the ids of the calls that were read back from the log.
	recalled map[string]bool
	repeats  repeats
	// context is how many tokens the model takes, as far as efr knows.
	context int
	// touched holds the paths that the actor's calls have named, whose folders may have instructions.
	touched touched
	// resumedChanges are the calls that had changed files before a pause, and still want their checks.
	resumedChanges []*efrv1.Call
}

func (a *Agent) loop(actor *gate.Actor) *loop {
	return &loop{
		Agent: a, actor: actor, history: newHistory(), recalled: map[string]bool{}, repeats: repeats{},
		context: a.endpoint.Context, touched: touched{paths: map[string]string{}},
	}
}

// run makes some calls, and then works until the model says that it is done. It returns the model's last words.
func (l *loop) run(ctx context.Context, calls []*efrv1.Call) (string, error) {
	reminder, err := l.runCalls(ctx, calls)
	if err != nil {
		return "", err
	}
	words, done := l.history.lastWords() // the turn may have been paused in its last checks
	done = done && l.resumed != nil
	facts := l.newFacts(ctx)
	// earlier holds what the model had meant for its last words, before it was sent back.
	earlier := ""
	for {
		if done {
			if reminder, err = l.reasonToGoOn(ctx); err != nil {
				return "", err
			}
			if reminder == "" && (l.actor.Parent != nil || l.steers.closeIfEmpty()) {
				return earlier + words, nil
			}
			earlier += words + "\n\n"
		}
		l.tell(facts, reminder)
		l.tellFindings()
		if words, calls, err = l.finishedReply(ctx); err != nil {
			return "", err
		}
		if reminder, err = l.runCalls(ctx, calls); err != nil {
			return "", err
		}
		done, facts = len(calls) == 0, l.touchedFacts(ctx)
	}
}

// maxUnfinished is how often in a row the model is asked to go on with a reply.
const maxUnfinished = 3

// finishedReply asks until a reply has calls, or has come to the model's own end. It joins the texts.
func (l *loop) finishedReply(ctx context.Context) (words string, _ []*efrv1.Call, _ error) {
	for retries := 0; ; retries++ {
		if err := l.countRequest(ctx); err != nil {
			return "", nil, err
		}
		replied, unfinished, err := l.ask(ctx)
		if err != nil {
			return "", nil, err
		}
		words += replied.Text
		if unfinished == "" {
			return words, replied.Calls, nil
		}
		if len(replied.Calls) == 0 && retries == maxUnfinished {
			return "", nil, fmt.Errorf("the model's reply %s, %d times in a row; try again, or choose another model from efr models", unfinished, retries+1)
		}
		l.turn.Stage(l.actor, gate.Notice("the reply "+unfinished+"; the model is asked to go on", true))
		l.tell(nil, "Your last reply "+unfinished+". Go on from where it stopped, and do not repeat it. Split a long call into smaller ones.")
		if len(replied.Calls) > 0 {
			return words, replied.Calls, nil
		}
	}
}

// record stages an event, and lets the model see it as the log will hold it.
func (l *loop) record(event *efrv1.Event) { l.history.add(l.turn.Stage(l.actor, event)) }

// runCalls puts the calls of a reply through the gate, and then their checks. It returns what those have found.
func (l *loop) runCalls(ctx context.Context, calls []*efrv1.Call) (reminder string, _ error) {
	requests, effects := make([]gate.Request, len(calls)), make([][]rules.Effect, len(calls))
	for i, call := range calls {
		available := l.all(call.Id)
		own := &efrv1.Call{Id: call.Id, ModelId: call.ModelId}
		own.Tool, own.Input = tools.Respell(available, call.Tool, call.Input)
		own.Tool, own.Input = tools.Forward(available, own.Tool, own.Input)
		requests[i] = gate.Request{Call: own, Actor: l.actor}
		switch tool := tools.Named(available, own.Tool); {
		case tool == nil:
			requests[i].Tool = unknown{own.Tool}
		case l.recalled[call.Id] && strings.Contains(call.Input, redact.HiddenMark):
			requests[i].Tool = altered{tool}
		default:
			requests[i].Tool = observed{tool, &effects[i]}
		}
	}
	results, err := l.turn.DoAll(ctx, requests)
	if err != nil {
		return "", err
	}
	changes := l.resumedChanges
	l.resumedChanges = nil
	for i, finished := range results {
		l.history.finish(finished)
		if finished.Outcome == efrv1.Outcome_OUTCOME_OK || finished.Outcome == efrv1.Outcome_OUTCOME_FAILED {
			l.touched.add(effects[i])
		}
		if finished.Changed {
			l.changed.Store(true)
			changes = append(changes, requests[i].Call)
		}
	}
	if err := cmp.Or(ctx.Err(), l.repeats.note(calls, results)); err != nil {
		return "", err
	}
	return l.checkCalls(ctx, changes)
}

// all lists the actor's tools. A delegate that one of them starts is known by the id of that call.
func (l *loop) all(callID string) []tools.Tool {
	if l.actor.Depth() >= maxDepth {
		return l.tools
	}
	return append(slices.Clip(l.tools), delegate{parent: l, callID: callID})
}

// offered lists the tools that the model may call. The gate refuses the others by name.
func (l *loop) offered() []tools.Tool {
	return slices.DeleteFunc(slices.Clone(l.all("")), func(tool tools.Tool) bool {
		return l.turn.Setup.Config.Withheld(tool.Spec().Name) != ""
	})
}

// ask gets the model's next reply and stages it, so that it is committed with its first call. It also
// returns why that is unfinished, or "".
func (l *loop) ask(ctx context.Context) (_ *efrv1.ModelReplied, unfinished string, _ error) {
	if err := l.turn.Commit(l.actor); err != nil {
		return nil, "", err
	}
	reply, err := l.streamWithRoom(ctx)
	replied := repliedOf(reply)
	// Of a reply that was interrupted, what the user has seen stays in the conversation.
	seenInPart := ctx.Err() != nil && replied.Text != "" && !l.turn.CanBlock(config.StageOutput)
	l.noteContext(reply.ContextTokens)
	if err == nil {
		verdicts := l.turn.Note(l.actor, "", l.turn.Check(ctx, l.actor, config.StageOutput, replied.Text))
		if verdict, blocked := verdicts.Blocked(); blocked {
			err = errors.New(verdict.String())
		}
	}
	empty := strings.TrimSpace(replied.Text) == "" && len(replied.Calls) == 0
	if empty || (err != nil && !seenInPart) {
		l.turn.Spent(l.actor, l.endpoint, reply.Usage)
		return replied, reply.Unfinished, err
	}
	if l.turn.CanBlock(config.StageOutput) {
		l.show(model.Delta{Text: replied.Text})
	}
	replied.Usage = gate.Priced(l.endpoint, reply.Usage)
	replied.Usage.ContextWindow = int64(l.context)
	l.turn.Meter.Add(replied.Usage)
	l.record(&efrv1.Event{Kind: &efrv1.Event_ModelReplied{ModelReplied: replied}})
	return replied, reply.Unfinished, err
}

// request is one with these messages, which starts as every other of the actor's does.
func (l *loop) request(messages []model.Message) model.Request {
	request := model.Request{
		System: systemPrompt(l.actor), Messages: messages,
		Effort: l.turn.Started.Settings.Effort, CacheKey: l.turn.Conversation.ID + l.actor.ID,
	}
	for _, tool := range l.offered() {
		spec := tool.Spec()
		refused := len(l.history.refusedTools) > 0 && slices.Contains(l.history.refusedTools, toolDigest(spec))
		if tools.Listed(tool) && !refused {
			request.Tools = append(request.Tools, spec)
		}
	}
	return request
}

func (l *loop) stream(ctx context.Context) (model.Reply, error) {
	show := l.show
	if l.turn.CanBlock(config.StageOutput) {
		show = l.showRetry
	}
	// A prompt that has had no reply is what the user asks, so it is not left out.
	needed := 0
	if h := &l.history; h.sent <= h.turn.at {
		needed = len(h.messages) - h.turn.at
	}
	return l.streamAccepted(ctx, l.request(l.history.messages), needed, show)
}

func (l *loop) show(delta model.Delta) {
	l.showRetry(delta)
	for _, piece := range []*efrv1.TextDelta{{Text: delta.Reasoning, Reasoning: true}, {Text: delta.Text}} {
		if piece.Text != "" {
			l.turn.Show(l.actor, &efrv1.Event{Kind: &efrv1.Event_TextDelta{TextDelta: piece}})
		}
	}
}

func (l *loop) showRetry(delta model.Delta) {
	if delta.Retry != "" {
		l.turn.Show(l.actor, &efrv1.Event{Kind: &efrv1.Event_Retrying{Retrying: &efrv1.Retrying{Reason: delta.Retry, WaitMs: delta.Wait.Milliseconds()}}})
	}
}

// enoughContext holds the system prompt, the tools and some work.
const enoughContext = 16 << 10

// noteContext takes the size of the context that a server has told, and warns of one that is too small.
func (l *loop) noteContext(tokens int) {
	if tokens == 0 {
		return
	}
	l.context = max(tokens, enoughContext) // below that, each summary would call for the next
	l.mu.Lock()
	defer l.mu.Unlock()
	if tokens < enoughContext && !l.warned {
		l.warned = true
		l.turn.Stage(l.actor, gate.Notice(model.SmallContext(tokens), true))
	}
}

func repliedOf(reply model.Reply) *efrv1.ModelReplied {
	message := reply.Message
	replied := &efrv1.ModelReplied{Text: message.Text, NativeOwner: message.Native.Owner, Native: message.Native.Data, Unfinished: reply.Unfinished != ""}
	for _, call := range message.Calls {
		replied.Calls = append(replied.Calls, &efrv1.Call{Id: store.NewID(), Tool: call.Name, Input: call.Input, ModelId: call.ID})
	}
	return replied
}
