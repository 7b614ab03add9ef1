package gate

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot"
	"github.com/efr-dev/efr/internal/tools"
)

// script is a call of unread code, which returns its output.
func script(run func() string) Request {
	return request(&tools.Prepared{
		Effects: []rules.Effect{{Kind: rules.Unread}},
		Run:     func(context.Context, tools.Permit) (tools.Result, error) { return tools.Result{Text: run()}, nil },
	})
}

func TestALongResultKeepsItsStartAndItsEnd(t *testing.T) {
	r := newRoad(t)
	r.configure("[tools.shell]\nmax_bytes = 2000\n")
	call := script(func() string { return "first" + strings.Repeat(" ", 3000) + "last" })
	call.Call.Tool = "shell"
	finished, err := r.begin(efrv1.Mode_MODE_FULL, 0).Do(t.Context(), call)
	must(t, err)
	wantPart(t, strings.Join(strings.Fields(finished.Result), " "), "first [1009 bytes cut: max_bytes is 2000] last")
}

func TestADeleteThatFreesNoDiskSaysSo(t *testing.T) {
	r := newRoad(t)
	must(t, os.WriteFile(r.project+"/large", []byte(strings.Repeat("text", 17<<20)), 0o600))
	finished, err := r.begin(efrv1.Mode_MODE_FULL, 0).Do(t.Context(), script(func() string { return fmt.Sprint(os.Remove(r.project + "/large")) }))
	must(t, err)
	wantPart(t, finished.Result, "efr gc --yes")
	wantPart(t, r.notices(), "efr gc --yes")
}

func TestAGitConfigThatACallLeftUnreadableIsNamed(t *testing.T) {
	r := newRoad(t)
	_, err := r.begin(efrv1.Mode_MODE_FULL, 0).Do(t.Context(), script(func() string {
		return fmt.Sprint(os.WriteFile(r.Paths.Home+"/.gitconfig", []byte("[remote"), 0o600))
	}))
	must(t, err)
	wantPart(t, r.notices(), "note the git remotes")
}

func TestTheEndOfATurnNamesFilesThatRunLater(t *testing.T) {
	r := newRoad(t)
	turn, ended := r.begin(efrv1.Mode_MODE_FULL, 0), &efrv1.TurnEnded{}
	_, err := turn.Do(t.Context(), script(func() string {
		must(t, os.MkdirAll(r.project+"/.github/workflows", 0o700))
		for i := range 12 {
			must(t, os.WriteFile(fmt.Sprintf("%s/.github/workflows/%02d.yml", r.project, i), nil, 0o600))
		}
		return ""
	}))
	must(t, err)
	must(t, turn.End(ended))
	wantPart(t, strings.Join(ended.Notes, "\n"), "run code later: .github/workflows/00.yml")
	wantPart(t, strings.Join(ended.Notes, "\n"), "09.yml and 2 more")
}

func TestTheEndOfATurnSaysThatItsJournalCannotBeRead(t *testing.T) {
	r := newRoad(t)
	turn, ended := r.begin(efrv1.Mode_MODE_FULL, 0), &efrv1.TurnEnded{}
	must(t, os.MkdirAll(r.Snapshots.Journals.Path(turn.Number), 0o700))
	must(t, turn.End(ended))
	wantPart(t, strings.Join(ended.Notes, "\n"), "cannot tell which files this turn changed")
}

func TestOnlyALongTurnNotifiesOfItsEnd(t *testing.T) {
	r := newRoad(t)
	r.configure("[notify]\ncommand = ['true']\n")
	var lines []string
	r.Notify = func(_ *tools.Scope, line string) { lines = append(lines, line) }
	for _, took := range []time.Duration{0, longTurn} {
		turn := r.begin(efrv1.Mode_MODE_FULL, 0)
		turn.began, turn.Started.Prompt = time.Now().Add(-took), took.String()
		must(t, turn.End(&efrv1.TurnEnded{Ending: efrv1.Ending_ENDING_FAILED}))
	}
	if got := strings.Join(lines, "\n"); got != "efr: turn failed: 30s" {
		t.Errorf("it notifies %q", got)
	}
}

func TestAutoNeverTakesTheHomeForAProject(t *testing.T) {
	r := newRoad(t)
	must(t, os.Remove(r.Paths.ProjectsFile()))
	_, _, err := config.AddProject(r.Paths, r.Paths.Home)
	must(t, err)
	turn := r.begin(efrv1.Mode_MODE_CAUTIOUS, 0)
	for mode, want := range map[rules.Mode]string{rules.Cautious: r.Paths.Home, rules.Auto: ""} {
		if got := turn.Scope(t.Context(), &Actor{Mode: mode, Shell: turn.Main.Shell}).Policy.Places.Project; got != want {
			t.Errorf("in %s the project is %q", mode, got)
		}
	}
}

func TestASnapshotIsToldWhatItForgoesAndShowsItsProgress(t *testing.T) {
	r := newRoad(t)
	turn := r.begin(efrv1.Mode_MODE_FULL, 0)
	call := turn.decide(t.Context(), request(&tools.Prepared{}))
	call.prepared.Effects = []rules.Effect{{Kind: rules.Delete, Path: r.project + "/large", Irreversible: true}}
	asked := turn.snapshotRequest(call)
	wantPart(t, strings.Join(asked.Forgone, " "), r.project+"/large")
	feed, err := r.Log.FollowNew("c")
	must(t, err)
	defer feed.Close()
	for want, progress := range map[string]snapshot.Progress{"counting files": {}, "1 of 2 files": {Done: 1, Total: 2}} {
		asked.Progress(progress)
		var shown string
		must(t, feed.Drain(func(event *efrv1.Event) error {
			shown += event.GetNotice().GetText()
			return nil
		}))
		wantPart(t, shown, want)
	}
}
