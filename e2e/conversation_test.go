package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

// withOnlyAKey is a new user's home: a project, a key for the scripted server, and no config.
func withOnlyAKey(t *testing.T) (*rig.Home, *modeltest.Server, string) {
	t.Parallel()
	home, server := rig.NewHome(t), modeltest.Start(t)
	home.Env = append(home.Env, "ANTHROPIC_API_KEY=made-up-key", "ANTHROPIC_BASE_URL="+strings.TrimSuffix(server.URL, "/v1"))
	return home, server, home.Project("app", map[string]string{"sub/a.txt": "old\n"})
}

func thinking(reply modeltest.Reply) modeltest.Reply {
	reply.Reasoning = "hm"
	return reply
}

// wantGrowing checks that each request is the one before it plus what is new.
func wantGrowing(t *testing.T, requests []modeltest.Request) {
	t.Helper()
	for i := 1; i < len(requests); i++ {
		if before, now := requests[i-1].String(), requests[i].String(); !strings.HasPrefix(now, before) {
			t.Fatalf("request %d does not go on from the one before:\n%s\n\n%s", i, before, now)
		}
	}
}

func TestAConversationInAutoNeedsNoConfig(t *testing.T) {
	home, server, app := withOnlyAKey(t)
	rig.NeedSandbox(t)
	home.Write(".ssh/id_ed25519", "PRIVATE KEY")
	home.Write("app/look.sh", "cat ~/.ssh/id_ed25519; touch ~/escaped; echo new >sub/a.txt\n")
	home.MustEfr(app, "mode", "auto")
	server.Add(thinking(modeltest.Shell("sh look.sh")), thinking(modeltest.Call("write_file", `{"path":"AGENTS.md","content":"Use tabs."}`)), thinking(modeltest.Say("one")),
		thinking(modeltest.Shell("cat a.txt")), thinking(modeltest.Say("two")), thinking(modeltest.Say("three")))
	wantParts(t, home.MustEfr(app, "send", "first"), "one")
	wantParts(t, home.MustEfr(app+"/sub", "send", "second"), "two")
	home.MustEfr(app, "undo", "--yes")
	wantParts(t, home.MustEfr(app, "send", "--mode", "cautious", "--profile", "plan", "third"), "three")

	requests := server.Requests()
	wantGrowing(t, requests)
	wantParts(t, requests[len(requests)-1].String(), "The permission mode is auto", "Use tabs.", "on the branch \"main\"", "The user undid turn", "!PRIVATE KEY")
	wantParts(t, string(requests[len(requests)-1].Body), `"type":"thinking"`)
	if home.Exists("escaped") || home.Read("app/sub/a.txt") != "old\n" {
		t.Error("the call left the sandbox, or was not undone")
	}
}

func TestAPausedTurnGoesOnAfterAnotherPrompt(t *testing.T) {
	home, server, app := withOnlyAKey(t)
	server.Add(thinking(modeltest.Shell("touch made")), thinking(modeltest.Say("meanwhile")), thinking(modeltest.Say("went on")))
	home.Efr(app, "send", "--approvals", "pause", "first")
	home.MustEfr(app, "send", "second")
	var waiting []struct{ ID string }
	rig.Must(t, json.Unmarshal([]byte(home.MustEfr(app, "approvals", "list", "--json")), &waiting))
	wantParts(t, home.MustEfr(app, "approvals", "approve", waiting[0].ID), "went on")
	wantGrowing(t, server.Requests())
	if !home.Exists("app/made") {
		t.Error("the approved call did not run")
	}
}

func TestModelsCheckNamesWhatFails(t *testing.T) {
	home, server, app := withOnlyAKey(t)
	server.Add(thinking(modeltest.Call("read_file", `{"path":"check.txt"}`)), thinking(modeltest.Echo()), modeltest.Say("marmalade"), modeltest.Verdict("allow", ""))
	wantParts(t, home.MustEfr(app, "models", "check"), "ok      a tool call", "ok      a second prompt", "ok      a reviewer verdict", "!failed")
	server.Add(modeltest.Say("I cannot"), modeltest.Fail(400, "Your credit balance is too low"))
	got := home.Efr(app, "models", "check")
	wantParts(t, got.Stdout, "failed  a tool call", "failed  a reviewer verdict", "credit")
	if got.Code != 1 {
		t.Errorf("it exits with %d", got.Code)
	}
}

func scripted(t *testing.T, api, config string) (*rig.Home, *modeltest.Server, string) {
	t.Parallel()
	home, server := rig.NewHome(t), modeltest.Start(t)
	home.Config(server.Config(api) + config)
	return home, server, home.Project("app", map[string]string{"a.txt": "a\n"})
}

func lastRequest(server *modeltest.Server) modeltest.Request {
	requests := server.Requests()
	return requests[len(requests)-1]
}

func TestImagesReachTheModelInEveryProtocol(t *testing.T) {
	var picture bytes.Buffer
	rig.Must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 3, 2))))
	for _, api := range []string{"openai-chat", "openai-responses", "anthropic"} {
		t.Run(api, func(t *testing.T) {
			home, server, app := scripted(t, api, "")
			home.Write("app/shot.png", picture.String())
			server.Add(modeltest.Call("read_file", `{"path":"shot.png"}`), modeltest.Say("ok"))
			home.MustEfr(app, "send", "look at @shot.png, and @~/.ssh/missing")
			if body := string(lastRequest(server).Body); strings.Count(body, base64.StdEncoding.EncodeToString(picture.Bytes())) != 2 {
				t.Errorf("the request does not hold the image twice:\n%s", body)
			}
		})
	}
}

func TestTheModelIsToldOfInstructionsSkillsAndLongInput(t *testing.T) {
	home, server, app := scripted(t, "openai-chat", "")
	home.Write(".config/efr/AGENTS.md", "\uFEFFPERSONAL\r\n")
	home.Write("app/CLAUDE.md", "OF THE PROJECT "+strings.Repeat("x", 40<<10))
	home.Write("app/.claude/skills/ship/SKILL.md", "---\nname: ship\ndescription: How to release\n---\nTHE BODY")
	home.Write(".netrc", "PASSWORD")
	server.Add(modeltest.Shell("wc -c $SCRATCH/piped-*"), modeltest.Say("ok"))
	send := home.Command(app, "efr", "send", "why? see @~/.netrc")
	send.Stdin = strings.NewReader("HEAD" + strings.Repeat("log line\n", 300_000) + "TAIL")
	got := home.Run(send)
	wantParts(t, got.Stderr+got.Stdout, "CLAUDE.md is cut")
	request := lastRequest(server)
	wantParts(t, request.String(), "PERSONAL", "OF THE PROJECT", "ship", "How to release", "!THE BODY", "HEAD", "TAIL", "2700008", "denied", "!PASSWORD", time.Now().Format("January 2006"))
	if len(request.Body) > 100<<10 {
		t.Errorf("the request has %d bytes", len(request.Body))
	}
}

func TestReadsOfOneReplyRunTogether(t *testing.T) {
	home, server, app := scripted(t, "openai-chat", "")
	server.Add(modeltest.Shell("sleep 0.5; echo one").And(modeltest.Shell("echo two")).And(modeltest.Call("write_file", `{"path":"b","content":"three"}`)).And(modeltest.Shell("cat b")), modeltest.Echo())
	home.MustEfr(app, "send", "go")
	if last := lastRequest(server).Last(); !regexp.MustCompile(`(?s)^one.*two.*Wrote.*three`).MatchString(last) {
		t.Errorf("the results are not in order: %q", last)
	}
	order := regexp.MustCompile(`"result":"(one|two|three)`).FindAllString(home.MustEfr(app, "history", "show", "--json"), -1)
	wantParts(t, strings.Join(order, ""), `two"result":"one"result":"three`)
}

func TestARunawayTurnIsStopped(t *testing.T) {
	home, server, app := scripted(t, "openai-chat", "[turn]\nmax_requests = 8\n")
	for range 5 {
		server.Add(modeltest.Shell("ls"))
	}
	wantParts(t, home.Efr(app, "send", "go").Stderr, "gave the same result 5 times")
	server.Add(modeltest.Reply{Repeat: true, Func: func(r modeltest.Request) modeltest.Reply {
		return modeltest.Shell(fmt.Sprint("echo ", len(r.Messages)))
	}})
	got := home.Efr(app, "send", "go")
	wantParts(t, got.Stderr, "turn.max_requests")
	if len(server.Requests()) != 13 {
		t.Errorf("the model got %d requests, want 13", len(server.Requests()))
	}
}

func TestHistoryIsSearchedAndDeleted(t *testing.T) {
	home, server, app := scripted(t, "openai-chat", "")
	server.Add(modeltest.Shell("echo kept > $SCRATCH/f"), modeltest.Say("a Needle here"))
	home.MustEfr(app, "send", "go")
	var matches []struct{ Conversation, Kind string }
	rig.Must(t, json.Unmarshal([]byte(home.MustEfr(app, "history", "search", "--json", "needle")), &matches))
	if len(matches) != 1 || matches[0].Kind != "reply" {
		t.Fatalf("the matches are %+v", matches)
	}
	wantParts(t, home.MustEfr(app, "gc"), "scratch", "log", "efr gc --yes frees")
	home.MustEfr(app, "history", "delete", matches[0].Conversation[:6])
	if home.Efr(app, "history", "search", "needle").Code != 1 || home.Exists(".local/share/efr/scratch/"+matches[0].Conversation) {
		t.Error("the conversation or its $SCRATCH is still there")
	}

	server.Add(modeltest.Say("old"))
	home.MustEfr(app, "send", "go")
	home.MustEfr(app, "config", "set", "history.max_age", "1ms")
	home.MustEfr(app, "gc", "--yes")
	wantParts(t, home.MustEfr(app, "history"), "no conversation")
}

func TestResumeKeepsToTheProject(t *testing.T) {
	home, server, app := scripted(t, "openai-chat", "")
	other := home.Project("other", nil)
	server.Add(modeltest.Say("about app"), modeltest.Say("about other"))
	home.MustEfr(app, "send", "go")
	home.MustEfr(other, "new", "go")
	home.Env = append(home.Env, "EFR_TERMINAL=second")
	wantParts(t, home.MustEfr(app, "resume"), "about app")
}

func TestUndoWorksWhenTheLogIsDamaged(t *testing.T) {
	home, _, app := scripted(t, "openai-chat", "")
	home.MustEfr(app, "run", "--", "echo b > a.txt")
	home.MustEfr(app, "daemon", "stop")
	rig.Must(t, os.Truncate(home.Path(".local/share/efr/efr.db"), 12<<10))
	home.MustEfr(app, "undo", "--yes")
	wantParts(t, home.Read("app/a.txt")+home.MustEfr(app, "status"), "a\n", "efr.db.damaged-")
}

func TestADaemonWithAnotherConfigIsNeverUsedInSilence(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t)
	home.Write("elsewhere/efr/config.toml", "[permissions]\nmode = 'manual'\n")
	home.MustEfr("", "status")
	bare := home.Env
	home.Env = append(home.Env, "XDG_CONFIG_HOME="+home.Path("elsewhere"))
	wantParts(t, home.MustEfr("", "mode"), "manual")
	home.Env = bare
	wantParts(t, home.Efr("", "run", "--", "true").Stderr, "reads its config from "+home.Path("elsewhere/efr"))
}
