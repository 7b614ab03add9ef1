package e2e

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

const inFull = "[permissions]\nallow_full = true\nmode = \"full\"\n"

// wantPrefix checks that a request starts with all messages of an earlier one but its prompt, so that the
// provider's cache of that one still serves.
func wantPrefix(t *testing.T, request, earlier modeltest.Request) {
	t.Helper()
	last := len(earlier.Messages) - 1
	for earlier.Messages[last].Role != "assistant" {
		last--
	}
	if request.System != earlier.System || len(request.Messages) <= last || !reflect.DeepEqual(request.Messages[:last+1], earlier.Messages[:last+1]) {
		t.Errorf("the request\n%s\ndoes not start as\n%s", request, earlier)
	}
}

func TestARewindTakesBackTheFilesAndWhatTheModelKnows(t *testing.T) {
	for _, api := range []string{"openai-chat", "openai-responses", "anthropic"} {
		t.Run(api, func(t *testing.T) {
			home, server, app := scripted(t, api, inFull)
			turn := func(prompt, line string) modeltest.Request {
				first := len(server.Requests())
				server.Add(modeltest.Shell(line), modeltest.Say("did "+prompt))
				home.MustEfr(app, "send", prompt)
				return server.Requests()[first]
			}
			turn("KEPT", "echo one >a.txt; export STAGE=one")
			second := turn("DROPPED-2", "echo two >a.txt; git commit -qam DROPPED-commit; export STAGE=DROPPED")
			server.Add(modeltest.Say("DROPPED-summary"))
			home.MustEfr(app, "compact")
			home.MustEfr(app, "run", "--", "mkdir d; mv a.txt d")
			turn("DROPPED-5", "mv d e")

			wantParts(t, home.MustEfr(app, "rewind", "--turn", "2", "--yes"),
				"forget  turn 2: DROPPED-2", "forget  turn 5", "takes away the commit", "Its prompt was: DROPPED-2", "!KEPT")
			wantParts(t, home.Sh(app, "cat a.txt; ls; git log --format=%s"), "one\na.txt\n", "!DROPPED")
			wantPrefix(t, turn("AGAIN", "echo stage $STAGE; touch again"), second)
			wantParts(t, string(lastRequest(server).Body), "KEPT", "stage one", "!DROPPED")
			wantParts(t, home.MustEfr(app, "log"), "DROPPED")

			home.MustEfr(app, "daemon", "restart")
			wantParts(t, home.MustEfr(app, "rewind", "--redo", "--yes"), "forget  turn 7: AGAIN", "The rewind is taken back")
			wantParts(t, home.Sh(app, "cat e/a.txt; ls; git log --format=%s"), "two\ne\nDROPPED-commit")
			turn("LAST", "true")
			wantParts(t, string(lastRequest(server).Body), "DROPPED-summary", "did DROPPED-5", "!AGAIN")
		})
	}
}

func TestARewindAfterACompactionKeepsItsSummary(t *testing.T) {
	home, server, app := scripted(t, "anthropic", inFull)
	server.Add(modeltest.Say("a"), modeltest.Say("THE-SUMMARY"), modeltest.Say("b"), modeltest.Say("DROPPED"), modeltest.Say("c"))
	home.MustEfr(app, "send", "first")
	home.MustEfr(app, "compact")
	home.MustEfr(app, "send", "second")
	home.MustEfr(app, "send", "DROPPED")
	dropped := lastRequest(server)
	home.MustEfr(app, "rewind", "--yes")
	home.MustEfr(app, "send", "third")
	wantPrefix(t, lastRequest(server), dropped)
	wantParts(t, string(lastRequest(server).Body), "THE-SUMMARY", "!DROPPED")
}

func TestARewindStopsTheJobsOfItsTurns(t *testing.T) {
	home, server, app := scripted(t, "openai-chat", inFull)
	server.Add(modeltest.Call("shell", `{"command":"sleep 600","background":true}`), modeltest.Say("ok"))
	server.Add(modeltest.Call("shell", `{"command":"sleep 700","background":true}`), modeltest.Say("ok"))
	home.MustEfr(app, "send", "one")
	home.MustEfr(app, "send", "two")
	wantParts(t, home.MustEfr(app, "rewind", "--yes"), "stop ", "sleep 700", "!sleep 600")
	var status struct{ Jobs int }
	rig.Must(t, json.Unmarshal([]byte(home.MustEfr(app, "status", "--json")), &status))
	if status.Jobs != 1 || len(server.Requests()) != 4 {
		t.Errorf("%d jobs run, and the model got %d requests", status.Jobs, len(server.Requests()))
	}
	server.Add(modeltest.Say("ok"), modeltest.Say("ok"))
	home.MustEfr(app, "send", "three")
	wantParts(t, string(lastRequest(server).Body), "!job 2")
	home.MustEfr(app, "rewind", "--redo", "--yes")
	home.MustEfr(app, "send", "four")
	wantParts(t, string(lastRequest(server).Body), "has stopped job 2")
}

func TestARewindOffersTheTurnsAndLeavesThePromptInTheLineEditor(t *testing.T) {
	const prompt = `write "it's" $(here)`
	d := newDesk(t, inFull, modeltest.Shell("echo one >a.txt"), modeltest.Say("first reply"), modeltest.Shell("echo two >a.txt"), modeltest.Say("second reply"),
		modeltest.Say("third reply"))
	screen := d.zsh(loadPlugin)
	enter(screen, ", "+prompt, `first reply(?s:.*)>`)
	enter(screen, ", and more", `second reply(?s:.*)>`)
	screen.Type(",rewind\r")
	screen.Expect("before which turn?")
	screen.Type("here")
	rig.Eventually(t, "the list to narrow", func() bool { return !strings.Contains(screen.Text(), "turn 2: and more") })
	screen.Type("\r")
	screen.Expect("Rewind?")
	screen.Type("y")
	screen.Match(`--redo takes that back\.\n(?s:.*)> , write "it's" \$\(here\)$`)
	enter(screen, " again", `third reply(?s:.*)>`)
	if d.Read("app/a.txt") != "old\n" || !strings.HasSuffix(d.told(), prompt+" again") {
		t.Errorf("the file holds %q, and the model was told %q", d.Read("app/a.txt"), d.told())
	}
}
