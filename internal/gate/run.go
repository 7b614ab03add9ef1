package gate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"

	"github.com/efr-dev/efr/internal/approval"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/hooks"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/tools"
)

// A recordedCall has its start in the log, so that no crash can make it run twice.
type recordedCall struct{ savedCall }

func (t *Turn) record(ctx context.Context, call savedCall) (recordedCall, error) {
	if ctx.Err() != nil {
		return recordedCall{}, &stopError{efrv1.Outcome_OUTCOME_INTERRUPTED, "interrupted before it ran"}
	}
	if call.resumed {
		return recordedCall{call}, nil
	}
	t.mu.Lock()
	t.count(call.Call.Tool, call.Call.Id)
	if call.yes == nil {
		t.letThrough = append(t.letThrough, call.ruling.LetThrough...)
	}
	t.mu.Unlock()
	started := &efrv1.CallStarted{CallId: call.Call.Id, Placement: approval.APIPlacement(call.ruling.Placement)}
	return recordedCall{call}, t.Commit(call.Actor, &efrv1.Event{Kind: &efrv1.Event_CallStarted{CallStarted: started}})
}

func (t *Turn) run(ctx context.Context, call recordedCall) (*efrv1.CallFinished, error) {
	began := time.Now()
	result, err := t.invoke(ctx, call)
	if errors.Is(err, tools.ErrNotRun) {
		call.snapshot.Cancel()
		return &efrv1.CallFinished{Outcome: efrv1.Outcome_OUTCOME_REFUSED, Result: err.Error()}, nil
	}
	if line := t.endSnapshot(call.savedCall, result.JobEnded); line != "" {
		result.Text += "\n[" + line + "]"
	}
	for _, notice := range result.Notices {
		t.Stage(call.Actor, Notice(notice, true))
	}
	if call.register != "" {
		t.register(call.Actor, call.register)
	}
	end := &efrv1.CallFinished{
		Outcome: efrv1.Outcome_OUTCOME_OK, Result: result.Text, ExitCode: int32(result.ExitCode), Diff: result.Diff,
		Checklist: result.Checklist, DurationMs: time.Since(began).Milliseconds(), Changed: call.canWrite() && call.snapshot.Changed(),
	}
	for _, image := range result.Images {
		end.Images = append(end.Images, &efrv1.Image{MediaType: image.MediaType, Data: image.Data})
	}
	switch {
	case errors.Is(err, approval.ErrPaused):
		return nil, err
	case ctx.Err() != nil && (err != nil || result.Failed):
		end.Outcome, end.Result = efrv1.Outcome_OUTCOME_INTERRUPTED, strings.TrimSpace(result.Text+"\ninterrupted; it may have done part of its work")
	case err != nil:
		end.Outcome, end.Result = efrv1.Outcome_OUTCOME_BROKEN, "efr could not run the call: "+err.Error()
	case result.Failed:
		end.Outcome = efrv1.Outcome_OUTCOME_FAILED
	}
	t.screen(ctx, call, end, result.Layout)
	return end, nil
}

func (t *Turn) invoke(ctx context.Context, call recordedCall) (result tools.Result, err error) {
	limits, effects := call.scope.Config.Tools[call.Call.Tool], call.prepared.Effects
	callbacks := newCallbacks(t, call.savedCall)
	permit := tools.Permit{
		Placement: call.ruling.Placement, Grant: call.ruling.Grant, Reply: call.yes.GetReason(),
		Timeout: limits.Timeout.Duration, MaxBytes: int64(limits.MaxBytes),
		Output: io.Discard, Reach: callbacks.reach, Password: callbacks.password, LoginUsed: callbacks.loginUsed,
		Upload: newUploads(callbacks).decide, IsRegistry: callbacks.isRegistry,
	}
	if call.prepared.AsksForLogins {
		permit.Lend = callbacks.lend
	}
	t.LearnSecrets(call.scope)
	t.redactor.LearnLogins(permit.Grant.LoginFiles...)
	defer t.announce(call)()
	if !t.guard(call.scope).CanBlock(config.StageResult, call.Call.Tool) {
		output := t.redactor.Writer(&liveOutput{turn: t, call: call.Request})
		defer output.Close()
		permit.Output = output
	}
	if rules.Has(effects, rules.Settings) {
		t.Settings.approved(func() { result, err = call.prepared.Run(ctx, permit) })
		return result, err
	}
	if call.canWrite() && t.Started.Origin != efrv1.Origin_ORIGIN_RUN {
		markRemotes := gitrepo.WatchRemotes(call.scope.Policy.Places)
		defer func() {
			if err := markRemotes(); err != nil {
				result.Notices = append(result.Notices, err.Error())
			}
		}()
	}
	defer call.scope.Seen.Watch(effects)()
	return call.prepared.Run(ctx, permit)
}

// screen hides secrets in what the model will read, runs the guardrails on it and holds it to the tool's
// size. Hiding comes first, since a cut could leave half a secret that nothing recognises.
func (t *Turn) screen(ctx context.Context, call recordedCall, end *efrv1.CallFinished, layout func(string) string) {
	guards := t.guard(call.scope)
	text, verdicts := guards.HideKeys(t.redactor.Hide(end.Result))
	subject := hooks.Subject{Stage: config.StageResult, Tool: call.Call.Tool, Input: []byte(call.Call.Input), Text: text}
	if verdict, blocked := t.Note(call.Actor, call.Call.Id, append(verdicts, guards.Check(ctx, subject)...)).Blocked(); blocked {
		text, end.Diff, end.Images = "the call ran, but "+verdict.String(), "", nil
	} else if layout != nil {
		text = layout(text)
	}
	if limit := int(call.scope.Config.Tools[call.Call.Tool].MaxBytes); limit > 0 && len(text) > limit {
		// A tool's own last words, such as an exit code, matter as much as its first.
		text = strings.ToValidUTF8(fmt.Sprintf("%s\n[%d bytes cut: max_bytes is %d]\n%s", text[:limit/2], len(text)-limit, limit, text[len(text)-limit/2:]), "")
	}
	end.Result = text
}

// finish records a call's result, and returns it as the log holds it.
func (t *Turn) finish(call announcedCall, end *efrv1.CallFinished) (*efrv1.CallFinished, error) {
	end.CallId = call.Call.Id
	if call.prior != nil && call.prior.Replaced {
		end.Result = "The user changed this call's input to " + call.Call.Input + "\n" + end.Result
	}
	finished := t.Stage(call.Actor, &efrv1.Event{Kind: &efrv1.Event_CallFinished{CallFinished: end}}).GetCallFinished()
	return finished, t.Commit(call.Actor)
}

// liveOutput shows a running command's output. It is a glimpse for a person, so what is past a rate
// that nobody can read is left out.
type liveOutput struct {
	turn   *Turn
	call   Request
	second time.Time
	shown  int
}

func (o *liveOutput) Write(data []byte) (int, error) {
	const bytesPerSecond = 256 << 10
	if now := time.Now(); now.Sub(o.second) > time.Second {
		o.second, o.shown = now, 0
	}
	if part := data[:min(len(data), bytesPerSecond-o.shown)]; len(part) > 0 {
		o.shown += len(part)
		o.turn.Show(o.call.Actor, &efrv1.Event{Kind: &efrv1.Event_CallOutput{CallOutput: &efrv1.CallOutput{CallId: o.call.Call.Id, Data: slices.Clone(part)}}})
	}
	return len(data), nil
}
