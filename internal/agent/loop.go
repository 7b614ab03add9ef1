package agent

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/redact"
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
}

func (a *Agent) loop(actor *gate.Actor) *loop {
	return &loop{Agent: a, actor: actor, history: newHistory(), recalled: map[string]bool{}, repeats: repeats{}, context: a.endpoint.ContextTokens}
}

// run makes some calls, and then works until the model has no more. It returns the model's last words.
func (l *loop) run(ctx context.Context, calls []*efrv1.Call) (string, error) {
	for first := true; ; first = false {
		if err := l.call(ctx, calls); err != nil {
			return "", err
		}
		if err := l.spend(ctx); err != nil {
			return "", err
		}
		var facts []*efrv1.Fact
		if first {
			facts = l.newFacts(ctx)
		}
		l.tell(facts)
		reply, err := l.ask(ctx)
		if err != nil {
			return "", err
		}
		if calls = reply.Calls; len(calls) > 0 {
			continue
		}
		if l.actor.Parent != nil || l.steers.closeIfEmpty() {
			return reply.Text, nil
		}
	}
}

// record stages an event, and lets the model see it as the log will hold it.
func (l *loop) record(event *efrv1.Event) { l.history.add(l.turn.Stage(l.actor, event)) }

func (l *loop) call(ctx context.Context, calls []*efrv1.Call) error {
	requests := make([]gate.Request, len(calls))
	for i, call := range calls {
		requests[i] = gate.Request{Call: call, Actor: l.actor, Tool: tools.Named(l.all(call.Id), call.Tool)}
		if l.recalled[call.Id] && strings.Contains(call.Input, redact.HiddenMark) {
			requests[i].Tool = altered{requests[i].Tool}
		}
	}
	results, err := l.turn.DoAll(ctx, requests)
	if err != nil {
		return err
	}
	for _, finished := range results {
		l.history.finish(finished)
	}
	return cmp.Or(ctx.Err(), l.repeats.note(calls, results))
}

// all lists the actor's tools. A delegate that one of them starts is known by the id of that call.
func (l *loop) all(callID string) []tools.Tool {
	if l.actor.Depth() >= maxDepth {
		return l.tools
	}
	return append(slices.Clip(l.tools), delegate{parent: l, callID: callID})
}

// offered lists the tools that the model is told of. The gate refuses the others by name.
func (l *loop) offered() []tools.Tool {
	return slices.DeleteFunc(slices.Clone(l.all("")), func(tool tools.Tool) bool {
		return l.turn.Setup.Config.Withheld(tool.Spec().Name) != ""
	})
}

// ask gets the model's next reply and stages it, so that it is committed with its first call.
func (l *loop) ask(ctx context.Context) (*efrv1.ModelReplied, error) {
	if err := l.turn.Commit(l.actor); err != nil {
		return nil, err
	}
	reply, err := l.streamWithRoom(ctx)
	if err != nil {
		return nil, err
	}
	l.noteContext(reply.ContextTokens)
	replied := repliedOf(reply)
	replied.Usage.ContextWindow = int64(l.context)
	l.count(replied.Usage)
	verdicts := l.turn.Note(l.actor, "", l.turn.Check(ctx, l.actor, config.StageOutput, replied.Text))
	if verdict, blocked := verdicts.Blocked(); blocked {
		return nil, errors.New(verdict.String())
	}
	if l.turn.CanBlock(config.StageOutput) && replied.Text != "" {
		l.show(model.Delta{Text: replied.Text})
	}
	l.record(&efrv1.Event{Kind: &efrv1.Event_ModelReplied{ModelReplied: replied}})
	if reply.Truncated {
		l.turn.Stage(l.actor, gate.Notice("the reply was cut off at the model's output limit", true))
	}
	return replied, nil
}

func (l *loop) stream(ctx context.Context) (model.Reply, error) {
	request := model.Request{
		System: systemPrompt(l.actor), Messages: l.history.messages,
		Effort: l.turn.Started.Settings.Effort, CacheKey: l.turn.Conversation.ID + l.actor.ID,
	}
	for _, tool := range l.offered() {
		request.Tools = append(request.Tools, tool.Spec())
	}
	if l.turn.CanBlock(config.StageOutput) {
		return l.model.Stream(ctx, request, l.showRetry)
	}
	return l.model.Stream(ctx, request, l.show)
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
	replied := &efrv1.ModelReplied{
		Text: message.Text, NativeOwner: message.Native.Owner, Native: message.Native.Data,
		Usage: &efrv1.Usage{InputTokens: reply.Usage.Input, CachedTokens: reply.Usage.Cached, OutputTokens: reply.Usage.Output},
	}
	for _, call := range message.Calls {
		replied.Calls = append(replied.Calls, &efrv1.Call{Id: store.NewID(), Tool: call.Name, Input: call.Input, ModelId: call.ID})
	}
	return replied
}

// altered stands for a tool when its input comes from the log with a secret taken out.
type altered struct{ tools.Tool }

func (altered) Prepare(context.Context, *tools.Scope, []byte) (*tools.Call, error) {
	return nil, errors.New("the call held the value of a secret variable, which the log does not keep; make it again")
}
