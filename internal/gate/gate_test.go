package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/approval"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/proxy/registry"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox"
	"github.com/efr-dev/efr/internal/shell"
	"github.com/efr-dev/efr/internal/snapshot"
	"github.com/efr-dev/efr/internal/snapshot/index"
	"github.com/efr-dev/efr/internal/store"
	"github.com/efr-dev/efr/internal/tools"
)

// probe is a tool that writes a file of the project, and reports what the log held when it ran.
type probe struct {
	effects func(*tools.Scope) []rules.Effect
	run     func(*tools.Scope) tools.Result
}

func (probe) Spec() model.Tool { return model.Tool{Name: "probe"} }

func (p probe) Prepare(_ context.Context, scope *tools.Scope, input []byte) (*tools.Prepared, error) {
	if string(input) == "bad" {
		return nil, errors.New("it is bad")
	}
	return &tools.Prepared{Effects: p.effects(scope), Run: func(context.Context, tools.Permit) (tools.Result, error) { return p.run(scope), nil }}, nil
}

// prepared is a tool that makes the same call of every input.
type prepared struct{ call *tools.Prepared }

func (prepared) Spec() model.Tool { return model.Tool{Name: "probe"} }

func (p prepared) Prepare(context.Context, *tools.Scope, []byte) (*tools.Prepared, error) {
	return p.call, nil
}

func request(call *tools.Prepared) Request {
	return Request{Call: &efrv1.Call{Id: store.NewID(), Tool: "probe", Input: "{}"}, Tool: prepared{call}}
}

// road is a gate with a real log and real snapshots, in a home of its own.
type road struct {
	*Gate
	t       *testing.T
	project string
	ran     atomic.Int32
}

func newRoad(t *testing.T) *road {
	home, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	paths, err := config.FindPaths(func(name string) string { return map[string]string{"HOME": home}[name] })
	must(t, cmp.Or(err, paths.Create(), os.Mkdir(home+"/app", 0o755)))
	_, _, err = config.AddProject(paths, home+"/app")
	must(t, err)
	log, err := store.Open(paths.Database())
	must(t, err)
	snapshots, err := snapshot.Open(paths.Snapshots(), index.Options{})
	must(t, err)
	boxes := sandbox.NewManager(sandbox.Options{Dir: paths.Sandbox()})
	registries, err := registry.Open(paths.Data)
	must(t, err)
	t.Cleanup(registries.Close)
	t.Cleanup(func() { _, _, _ = boxes.Close(), snapshots.Close(), log.Close() })
	return &road{t: t, project: home + "/app", Gate: &Gate{
		Paths: paths, Settings: NewSettings(paths, func(Setup) {}), Log: log, Snapshots: snapshots, Sandbox: boxes, Registries: registries, Desk: approval.NewDesk(log),
	}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantPart(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("want %q in %q", part, text)
	}
}

func (r *road) configure(text string) {
	must(r.t, os.WriteFile(r.Paths.ConfigFile(), []byte(text), 0o600))
}

func (r *road) begin(mode efrv1.Mode, approvals efrv1.Approvals) *Turn {
	setup, err := r.Settings.Current()
	must(r.t, err)
	session := shell.NewManager(shell.Options{Paths: r.Paths, Sandbox: r.Sandbox}).Preview("c", r.project)
	started := &efrv1.TurnStarted{Origin: efrv1.Origin_ORIGIN_TERMINAL, Dir: r.project, Project: r.project, Settings: &efrv1.Settings{Mode: mode, Profile: efrv1.Profile_PROFILE_STANDARD}}
	turn := r.Begin(Start{ID: store.NewID(), Number: r.Log.NextTurn(), Conversation: &Conversation{ID: "c", Shell: session}, Started: started, Approvals: approvals, Setup: setup})
	turn.Stage(turn.Main, &efrv1.Event{Kind: &efrv1.Event_TurnStarted{TurnStarted: started}})
	return turn
}

func (r *road) logged() string {
	var kinds []string
	for event, err := range r.Log.After("c", 0) {
		must(r.t, err)
		kinds = append(kinds, strings.TrimPrefix(fmt.Sprintf("%T", event.Kind), "*efrv1.Event_"))
	}
	return strings.Join(kinds, " ")
}

func (r *road) notices() (text string) {
	for event, err := range r.Log.After("c", 0) {
		must(r.t, err)
		text += event.GetNotice().GetText()
	}
	return text
}

func (r *road) writes(path, input string) Request {
	return Request{Call: &efrv1.Call{Id: store.NewID(), Tool: "probe", Input: input}, Tool: probe{
		effects: func(*tools.Scope) []rules.Effect {
			if path == "" {
				return nil
			}
			return []rules.Effect{{Kind: rules.Write, Source: rules.FromFileTool, Path: path}}
		},
		run: func(*tools.Scope) tools.Result {
			r.ran.Add(1)
			must(r.t, os.WriteFile(path, nil, 0o600))
			return tools.Result{Text: r.logged()}
		},
	}}
}

// answer answers the next question, after doing something meanwhile.
func (r *road) answer(answered *efrv1.Answered, meanwhile func()) {
	go func() {
		for ; r.t.Context().Err() == nil; time.Sleep(time.Millisecond) {
			if asked, _ := r.Log.Questions(); len(asked) > 0 {
				meanwhile()
				answered.QuestionId, answered.By = asked[0].GetQuestion().Id, efrv1.Answerer_ANSWERER_USER
				_, _, _ = r.Desk.Answer(answered)
				return
			}
		}
	}()
}

func TestACallIsSavedAndRecordedBeforeItRuns(t *testing.T) {
	r := newRoad(t)
	turn := r.begin(efrv1.Mode_MODE_CAUTIOUS, 0)
	finished, err := turn.Do(t.Context(), r.writes(r.project+"/f", "{}"))
	must(t, err)
	changed, err := r.Snapshots.Changed(turn.Number)
	must(t, err)
	if finished.Result != "TurnStarted CallDecided CallStarted" || len(changed.Files) != 1 {
		t.Errorf("it ran after %q, and its snapshot has %q", finished.Result, changed.Files)
	}
}

func TestWhatMustNotRunDoesNot(t *testing.T) {
	r := newRoad(t)
	for name, c := range map[string]struct {
		mode    efrv1.Mode
		request Request
		want    efrv1.Outcome
	}{
		"no effects":    {efrv1.Mode_MODE_FULL, r.writes("", "{}"), efrv1.Outcome_OUTCOME_DENIED},
		"a floor":       {efrv1.Mode_MODE_FULL, r.writes(r.Paths.ConfigFile(), "{}"), efrv1.Outcome_OUTCOME_DENIED},
		"a bad input":   {efrv1.Mode_MODE_FULL, r.writes(r.project+"/f", "bad"), efrv1.Outcome_OUTCOME_FAILED},
		"no such tool":  {efrv1.Mode_MODE_FULL, Request{Call: &efrv1.Call{Id: "x", Tool: "other"}}, efrv1.Outcome_OUTCOME_FAILED},
		"nobody to ask": {efrv1.Mode_MODE_MANUAL, r.writes(r.project+"/f", "{}"), efrv1.Outcome_OUTCOME_REFUSED},
	} {
		if finished, err := r.begin(c.mode, 0).Do(t.Context(), c.request); err != nil || finished.Outcome != c.want {
			t.Errorf("%s: %v, %v", name, finished, err)
		}
	}

	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	if finished, _ := r.begin(efrv1.Mode_MODE_FULL, 0).Do(interrupted, r.writes(r.project+"/f", "{}")); finished.GetOutcome() != efrv1.Outcome_OUTCOME_INTERRUPTED {
		t.Errorf("after an interrupt: %v", finished)
	}
	if _, err := r.begin(efrv1.Mode_MODE_MANUAL, efrv1.Approvals_APPROVALS_PAUSE).Do(t.Context(), r.writes(r.project+"/f", "{}")); !errors.Is(err, approval.ErrPaused) {
		t.Errorf("a turn that is to pause: %v", err)
	}
	turn := r.begin(efrv1.Mode_MODE_FULL, 0)
	must(t, r.Log.Close())
	if _, err := turn.Do(t.Context(), r.writes(r.project+"/f", "{}")); err == nil || turn.End(&efrv1.TurnEnded{}) == nil {
		t.Error("a call with no log is no error")
	}
	if r.ran.Load() > 0 {
		t.Errorf("%d calls ran", r.ran.Load())
	}
}

func TestAYesHoldsOnlyForWhatWasAsked(t *testing.T) {
	r := newRoad(t)
	r.answer(&efrv1.Answered{Answer: efrv1.Answer_ANSWER_YES}, func() {
		_ = os.WriteFile(r.Paths.ConfigFile(), []byte("[permissions.capabilities]\nfile_write = false\n"), 0o600)
	})
	finished, err := r.begin(efrv1.Mode_MODE_MANUAL, efrv1.Approvals_APPROVALS_WAIT).Do(t.Context(), r.writes(r.project+"/f", "{}"))
	must(t, err)
	if finished.Outcome != efrv1.Outcome_OUTCOME_DENIED || r.ran.Load() > 0 {
		t.Errorf("a call that came to be denied while it waited: %v", finished)
	}
}

func TestAFailedSnapshotAsks(t *testing.T) {
	r := newRoad(t)
	must(t, os.RemoveAll(r.Paths.Snapshots()))
	finished, err := r.begin(efrv1.Mode_MODE_FULL, 0).Do(t.Context(), r.writes(r.project+"/f", "{}"))
	must(t, err)
	if !strings.Contains(finished.Result, "the snapshot failed") || r.ran.Load() > 0 {
		t.Errorf("with nobody to ask: %v", finished)
	}
	r.answer(&efrv1.Answered{Answer: efrv1.Answer_ANSWER_YES}, func() {})
	finished, err = r.begin(efrv1.Mode_MODE_FULL, efrv1.Approvals_APPROVALS_WAIT).Do(t.Context(), r.writes(r.project+"/f", "{}"))
	must(t, err)
	if finished.Outcome != efrv1.Outcome_OUTCOME_OK {
		t.Errorf("after a yes: %v", finished)
	}
}

func TestAnAdmittedCallRunsOnlyWhenItsAgentComesBack(t *testing.T) {
	r := newRoad(t)
	turn := r.begin(efrv1.Mode_MODE_MANUAL, 0)
	admitted, _, err := turn.Admit(t.Context(), r.writes(r.project+"/f", "{}"))
	must(t, err)
	if !admitted.NeedsYes() || admitted.Drop() != nil || r.ran.Load() > 0 {
		t.Errorf("it needs a yes: %v; the log has %s", admitted.NeedsYes(), r.logged())
	}
	if admitted, finished, _ := turn.Admit(t.Context(), r.writes(r.Paths.ConfigFile(), "{}")); admitted != nil || finished.Outcome != efrv1.Outcome_OUTCOME_DENIED {
		t.Errorf("a denied call is admitted: %v", finished)
	}
}
