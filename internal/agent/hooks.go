package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/shellquote"
	"github.com/efr-dev/efr/internal/tools"
)

// maxSentBack is how often failing turn_end hooks keep one turn going.
const maxSentBack = 3

// These start the reminders, and so let a turn count them.
const (
	afterCallFailed = "A check of the user's fails after your change:"
	turnEndFailed   = "A check of the user's fails, so the work is not done. Mend the cause, or say why you cannot:"
	itemsAreOpen    = "Your checklist has open items. Do them, or update the list and say why they stay open:"
)

// reasonToGoOn returns why the model should go on although it has said that it is done, or "".
func (l *loop) reasonToGoOn(ctx context.Context) (string, error) {
	var open []string
	for _, item := range l.history.turn.checklist {
		if item.State != efrv1.Progress_PROGRESS_DONE {
			open = append(open, "\n- "+item.Text)
		}
	}
	if len(open) > 0 && l.actor.Profile != rules.Plan && l.history.timesReminded(itemsAreOpen) == 0 {
		return itemsAreOpen + strings.Join(open, ""), nil
	}
	if l.actor.Parent != nil || !l.changed.Load() {
		return "", nil
	}
	sentBack := l.history.timesReminded(turnEndFailed)
	failures, err := l.runChecks(ctx, config.TurnEnd, nil)
	switch {
	case failures == "" || err != nil:
		return "", err
	case sentBack >= maxSentBack:
		l.turn.Stage(l.actor, gate.Notice(fmt.Sprintf("a turn_end hook still fails, and has sent the model back %d times", sentBack), true))
		return "", nil
	}
	return turnEndFailed + failures, nil
}

// checkCalls runs the after_call hooks of calls that have changed files, and returns a reminder if one fails.
func (l *loop) checkCalls(ctx context.Context, changes []*efrv1.Call) (string, error) {
	var all string
	for _, call := range changes {
		failures, err := l.runChecks(ctx, config.AfterCall, call)
		if err != nil {
			return "", err
		}
		if !strings.Contains(all, failures) {
			all += failures
		}
	}
	if all == "" {
		return "", nil
	}
	return afterCallFailed + all, nil
}

// checkInput is what an after_call or turn_end hook reads. Its fields are a promise to users' programs.
type checkInput struct {
	Event        config.HookEvent `json:"event"`
	Tool         string           `json:"tool,omitempty"`
	Input        json.RawMessage  `json:"input,omitempty"`
	CallID       string           `json:"call_id,omitempty"`
	Cwd          string           `json:"cwd"`
	Project      string           `json:"project"`
	Conversation string           `json:"conversation"`
}

// runChecks puts the hooks of an event through the gate, and returns the output of those that fail. after is
// the call that they follow, or nil.
func (l *loop) runChecks(ctx context.Context, event config.HookEvent, after *efrv1.Call) (failures string, _ error) {
	for i, hook := range l.turn.Setup.Config.Hooks {
		if hook.Event != event || (after != nil && !hook.Tools.Admits(after.Tool)) {
			continue
		}
		scope := l.turn.Scope(ctx, l.actor)
		in := checkInput{Event: event, Cwd: scope.Dir, Project: scope.Policy.Places.Project, Conversation: l.turn.Conversation.ID}
		// The id is the same after a pause, so the answer to a question finds it.
		id := fmt.Sprintf("%s-%s-%d-%d", event, l.turn.ID, l.replies(), i)
		if after != nil {
			in.Tool, in.CallID, id = after.Tool, after.Id, fmt.Sprintf("%s-%s-%d", event, after.Id, i)
			if json.Valid([]byte(after.Input)) {
				in.Input = json.RawMessage(after.Input)
			}
		}
		stdin, err := json.Marshal(in)
		if err != nil {
			return "", err
		}
		check := tools.Check{Hook: hook, Stdin: append(stdin, '\n')}
		finished := l.finishedBeforePause(id)
		if finished == nil {
			call := &efrv1.Call{Id: id, Tool: check.Spec().Name, Input: check.Input(scope.Paths.Home)}
			if finished, err = l.turn.Do(ctx, gate.Request{Call: call, Tool: check, Actor: l.checker(scope), ByEfr: true}); err != nil {
				return "", err
			}
		}
		switch outcome := finished.Outcome; {
		case outcome == efrv1.Outcome_OUTCOME_OK:
		case outcome == efrv1.Outcome_OUTCOME_FAILED && !isMissing(hook, finished):
			failures += fmt.Sprintf("\n$ %s\n<output>\n%s\n</output>", shellquote.Join(hook.Command), finished.Result)
		case outcome == efrv1.Outcome_OUTCOME_INTERRUPTED:
			return "", ctx.Err()
		default:
			l.turn.Stage(l.actor, gate.Notice(fmt.Sprintf("the %s hook %s did not run: %s", event, hook.Command[0], finished.Result), true))
		}
	}
	return failures, nil
}

// isMissing reports whether the shell has not found a hook's own program, which is not the model's to mend.
func isMissing(hook config.Hook, finished *efrv1.CallFinished) bool {
	const notFound = 127
	firstLine, _, _ := strings.Cut(finished.Result, "\n")
	return finished.ExitCode == notFound && strings.HasSuffix(firstLine, filepath.Base(hook.Command[0]))
}

func (l *loop) replies() int {
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	return l.budget.made
}

func (l *loop) finishedBeforePause(callID string) *efrv1.CallFinished {
	for _, event := range l.resumed {
		if finished := event.GetCallFinished(); finished.GetCallId() == callID {
			return finished
		}
	}
	return nil
}

// checker is who runs a hook, from the top of the work tree. A hook may run what the agent has written, so
// in every mode it gets the sandbox, or a question where the machine has none.
func (l *loop) checker(scope *tools.Scope) *gate.Actor {
	actor := &gate.Actor{ID: l.actor.ID, Mode: rules.Auto, Profile: l.actor.Profile, Shell: l.actor.Shell.Fork()}
	if l.turn.Sandbox.Available(scope.Config.Sandbox.MinLandlockABI) != nil {
		actor.Mode = rules.Manual
	}
	root := gate.SnapshotRoot(scope.Policy.Places.Project, l.turn.Started.Dir, scope.Paths.Home)
	actor.Shell.Chdir(cmp.Or(root, l.turn.Started.Dir))
	return actor
}
