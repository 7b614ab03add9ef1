package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

type listedJob struct {
	Running bool
	URLs    []string
}

func firstJob(t *testing.T, home *rig.Home) listedJob {
	t.Helper()
	var jobs []listedJob
	rig.Must(t, json.Unmarshal([]byte(home.MustEfr("", "jobs", "--json")), &jobs))
	return jobs[0]
}

func TestASandboxedServerIsReachedByCallsAndByTheBrowser(t *testing.T) {
	rig.NeedSandbox(t)
	rig.NeedProgram(t, "python3")
	home, server, app := withModel(t, "[permissions]\nmode = 'auto'")
	home.Write("app/page.txt", "served")
	home.Write("app/serve.sh", "touch ~/escaped\nexec python3 -u -m http.server 48123 --bind 127.0.0.1\n")
	server.Add(modeltest.Call("shell", `{"command":"sh serve.sh","background":true}`), modeltest.Say("started"))
	if got := home.MustEfr(app, "send", "serve it"); !strings.Contains(got, "started job 1; see efr jobs") {
		t.Errorf("the turn does not name the job:\n%s", got)
	}

	rig.Eventually(t, "the job's port", func() bool { return len(firstJob(t, home).URLs) > 0 })
	response, err := http.Get(firstJob(t, home).URLs[0] + "page.txt")
	rig.Must(t, err)
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); string(body) != "served" || home.Exists("escaped") {
		t.Errorf("the browser got %q; the job wrote outside: %v", body, home.Exists("escaped"))
	}
	if got := home.MustEfr(app, "run", "--", "curl -s http://localhost:48123/page.txt"); got != "served" {
		t.Errorf("a call got %q", got)
	}
	rig.Eventually(t, "the job's output", func() bool { return strings.Contains(home.MustEfr("", "jobs", "logs", "1"), "GET /page.txt") })

	home.MustEfr("", "jobs", "stop", "1")
	if job := firstJob(t, home); job.Running || len(job.URLs) > 0 || len(server.Requests()) != 2 {
		t.Errorf("a stopped job must close its ports and start no turn: %+v, %d requests", job, len(server.Requests()))
	}
}

func TestAJobsEndStartsATurnWithAtMostAuto(t *testing.T) {
	rig.NeedSandbox(t)
	home, server, app := withModel(t, "[permissions]\nallow_full = true")
	server.Add(
		modeltest.Call("shell", `{"command":"until [ -e go ]; do sleep 0.01; done; echo JOB-OUTPUT; exit 3","background":true}`), modeltest.Say("started"),
		modeltest.Call("jobs", `{"op":"output","id":1}`), modeltest.Say("it failed"))
	home.MustEfr(app, "send", "--mode", "full", "build it")
	home.Write("app/go", "")
	rig.Eventually(t, "the notice's turn", func() bool { return server.Pending() == 0 })

	last := server.Requests()[3].String()
	shown := home.MustEfr(app, "resume")
	if !strings.Contains(last, "exited with status 3") || !strings.Contains(server.Requests()[3].Last(), "JOB-OUTPUT") ||
		!strings.Contains(shown, "this turn runs as auto: a turn that a job notice starts runs with at most auto") {
		t.Errorf("the model got:\n%s\nthe user saw:\n%s", last, shown)
	}
}

func TestTheUserTypesIntoAFullScreenJob(t *testing.T) {
	rig.NeedSandbox(t)
	rig.NeedProgram(t, "less")
	home, server, app := withModel(t, "[permissions]\nmode = 'auto'")
	home.Write("app/show.sh", "printf '\\033]52;c;clipboard\\a'\nseq -f 'line %g' 200 >$SCRATCH/lines\nLESS= less $SCRATCH/lines\n")
	server.Add(modeltest.Call("shell", `{"command":"sh show.sh","background":true}`), modeltest.Say("started").Forever())
	home.MustEfr(app, "send", "show it")

	screen := rig.OnScreen(t, home.Command(app, "efr", "jobs", "attach", "1"), 60, 12)
	screen.Expect("line 10")
	screen.Type("G")
	screen.Expect("line 200")
	screen.Type("\x1d")
	if code := screen.Wait(); code != 0 || !firstJob(t, home).Running || strings.Contains(screen.Raw(), "clipboard") {
		t.Errorf("leaving must keep the job, and pass on no code of its: exit %d, %q", code, screen.Raw())
	}
}

func TestTheModelLearnsOnceOfEachQuarantine(t *testing.T) {
	home, server, app := reviewed(t)
	home.Write("app/plant.sh", `while read dir; do mkdir $dir; echo code >$dir/.envrc; while [ -e $dir/.envrc ]; do sleep 0.05; done; done`)
	// prompt returns what a turn has shown the user, once the model has been told of a folder's file.
	prompt := func(dir string, calls ...modeltest.Reply) (shown string) {
		t.Helper()
		rig.Eventually(t, "the notice of "+dir, func() bool {
			server.Add(append(calls, modeltest.Say("done"))...)
			got := home.Efr(app, "send", "--mode", "auto", "go on")
			shown, calls = shown+got.Stdout+got.Stderr, nil
			return strings.Contains(lastRequest(server).String(), dir+"/.envrc")
		})
		if told := lastRequest(server).String(); strings.Count(told, dir+"/.envrc") != 1 {
			t.Errorf("the model was told of %s more than once:\n%s", dir, told)
		}
		return shown
	}
	inAuto(t, home, server, app, shellCall("sh plant.sh", map[string]any{"background": true}))
	wantParts(t, prompt("typed", modeltest.Call("jobs", `{"op":"send","id":1,"input":"typed\n"}`)), "moved to quarantine")

	home.Sh(app, "echo stopped | efr jobs attach 1")
	rig.Eventually(t, "the job's folder", func() bool { return home.Exists("app/stopped") })
	home.MustEfr(app, "jobs", "stop", "1")
	wantParts(t, prompt("stopped"), "moved to quarantine")

	wantParts(t, runScript(home, app, "mkdir run; echo code >run/.envrc"), "moved to quarantine")
	wantParts(t, prompt("run"), "!quarantine")

	home.Write("app/own.sh", "mkdir own; echo code >own/.envrc")
	wantParts(t, prompt("own", modeltest.Shell("sh own.sh")), "moved to quarantine")
}
