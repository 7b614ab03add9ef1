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
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/hooks"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/tools"
)

// run records that the call starts, and only then starts it.
func (c *passage) run(ctx context.Context) error {
	defer c.endSnapshot()
	if c.end == nil && ctx.Err() != nil {
		c.stop(efrv1.Outcome_OUTCOME_INTERRUPTED, "interrupted before it ran")
	}
	if c.end != nil {
		return nil
	}
	if err := c.start().wait(); err != nil {
		return err
	}
	began := time.Now()
	result, err := c.invoke(ctx)
	for _, notice := range result.Notices {
		c.stage(Notice(notice, true))
	}
	switch {
	case errors.Is(err, ErrPaused):
		return err
	case ctx.Err() != nil && (err != nil || result.Failed):
		c.stop(efrv1.Outcome_OUTCOME_INTERRUPTED, strings.TrimSpace(result.Text+"\ninterrupted; it may have done part of its work"))
	case err != nil:
		c.stop(efrv1.Outcome_OUTCOME_BROKEN, "efr could not run the call: "+err.Error())
	case result.Failed:
		c.stop(efrv1.Outcome_OUTCOME_FAILED, result.Text)
	default:
		c.stop(efrv1.Outcome_OUTCOME_OK, result.Text)
	}
	c.end.ExitCode, c.end.Diff, c.end.DurationMs = int32(result.ExitCode), result.Diff, time.Since(began).Milliseconds()
	c.screenResult(ctx)
	return nil
}

func (c *passage) start() *pendingCommit {
	t := c.turn
	if c.underWay() {
		return nil
	}
	t.mu.Lock()
	t.ran[c.Call.Tool]++
	if c.approvedBy == efrv1.Answerer_ANSWERER_UNSPECIFIED {
		t.letThrough = append(t.letThrough, c.ruling.LetThrough...)
	}
	t.mu.Unlock()
	started := &efrv1.CallStarted{CallId: c.Call.Id, Placement: APIPlacement(c.ruling.Placement)}
	c.stage(&efrv1.Event{Kind: &efrv1.Event_CallStarted{CallStarted: started}})
	return t.commitBehind()
}

func (c *passage) invoke(ctx context.Context) (result tools.Result, err error) {
	limits := c.setup.Config.Tools[c.Call.Tool]
	permit := tools.Permit{
		Placement: c.ruling.Placement, Grant: c.ruling.Grant,
		Timeout: limits.Timeout.Duration, MaxBytes: int64(limits.MaxBytes),
		Output: io.Discard, Reach: newReacher(c).reach, Password: c.password,
		LoginUsed: func(rules.LoginUse, string) error { return c.turn.Commit(c.Actor) },
	}
	if !c.turn.guard(c.scope).CanBlock(config.StageResult, c.Call.Tool) {
		output := c.turn.redactor.Writer(&liveOutput{passage: c})
		defer output.Close()
		permit.Output = output
	}
	if slices.ContainsFunc(c.prepared.Effects, changesSettings) {
		c.turn.Settings.approved(func() { result, err = c.prepared.Run(ctx, permit) })
		return result, err
	}
	defer c.scope.Seen.Watch(c.prepared.Effects)()
	return c.prepared.Run(ctx, permit)
}

func (c *passage) endSnapshot() {
	if c.snapshot == nil {
		return
	}
	if err := c.snapshot.End(); err != nil {
		c.stage(Notice("efr undo may not take all of this call back: "+err.Error(), true))
	}
}

func (c *passage) password(ctx context.Context, prompt string, echo bool) ([]byte, error) {
	if c.turn.Approvals == efrv1.Approvals_APPROVALS_UNSPECIFIED {
		return nil, errors.New("there is no terminal to ask for a password")
	}
	return c.turn.Desk.password(ctx, c.Call.Id, func() {
		c.turn.Show(c.Actor, &efrv1.Event{Kind: &efrv1.Event_PasswordPrompt{
			PasswordPrompt: &efrv1.PasswordPrompt{CallId: c.Call.Id, Prompt: prompt, Echo: echo},
		}})
	})
}

// screenResult hides secrets in what the model will read, runs the guardrails on it and holds it to the
// tool's size. Hiding comes first, since a cut could leave half a secret that nothing recognises.
func (c *passage) screenResult(ctx context.Context) {
	guards := c.turn.guard(c.scope)
	text, verdicts := guards.HideKeys(c.turn.redactor.Hide(c.end.Result))
	subject := hooks.Subject{Stage: config.StageResult, Tool: c.Call.Tool, Input: []byte(c.Call.Input), Text: text}
	if verdict, blocked := c.turn.Note(c.Actor, c.Call.Id, append(verdicts, guards.Check(ctx, subject)...)).Blocked(); blocked {
		text, c.end.Diff = "the call ran, but "+verdict.String(), ""
	}
	if limit := int(c.setup.Config.Tools[c.Call.Tool].MaxBytes); limit > 0 && len(text) > limit {
		// A tool's own last words, such as an exit code, matter as much as its first.
		text = strings.ToValidUTF8(fmt.Sprintf("%s\n[%d bytes cut: max_bytes is %d]\n%s", text[:limit/2], len(text)-limit, limit, text[len(text)-limit/2:]), "")
	}
	c.end.Result = text
}

// finish records the result. It goes out with the next call's start, the next request to the model or
// the turn's end, unless that takes time.
func (c *passage) finish() *efrv1.CallFinished {
	if c.prior != nil && c.prior.replaced {
		c.end.Result = "The user changed this call's input to " + c.Call.Input + "\n" + c.end.Result
	}
	finished := c.stage(&efrv1.Event{Kind: &efrv1.Event_CallFinished{CallFinished: c.end}}).GetCallFinished()
	c.turn.commitSoon()
	return finished
}

// liveOutput shows a running command's output. It is a glimpse for a person, so what is past a rate
// that nobody can read is left out.
type liveOutput struct {
	*passage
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
		o.turn.Show(o.Actor, &efrv1.Event{Kind: &efrv1.Event_CallOutput{CallOutput: &efrv1.CallOutput{CallId: o.Call.Id, Data: slices.Clone(part)}}})
	}
	return len(data), nil
}
