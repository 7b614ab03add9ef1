package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

const acpxRelease = "acpx@0.19.1"

// editorScene is a project in which acpx, a real client of the Agent Client Protocol, drives efr acp.
type editorScene struct {
	t         *testing.T
	home      *rig.Home
	model     *modeltest.Server
	app, acpx string
}

func TestAnEditorGetsTheAgentWithItsGateAndUndo(t *testing.T) {
	t.Parallel()
	acpx := rig.Npm(t, acpxRelease, "acpx")
	if !rig.Offline(t) {
		return
	}
	s := &editorScene{t: t, home: rig.NewHome(t), model: modeltest.Start(t), acpx: acpx}
	s.home.Config(s.model.Config("openai-chat"))
	s.app = s.home.Project("app", map[string]string{"a.txt": "one\ntwo\n", "my notes.txt": "linked words\n"})
	s.run("sessions", "new")
	defer s.run("sessions", "close") // or its server stays
	s.filesImagesAndDiffs()
	s.questions()
	s.autoAndUndo()
	s.aTighterModeDuringAQuestion()
	s.cancel()
}

func (s *editorScene) arguments(args ...string) []string {
	return append([]string{"--agent", rig.Bin("efr") + " acp", "--format", "json", "--ttl", "120"}, args...)
}

// run returns the messages that acpx and efr have exchanged.
func (s *editorScene) run(args ...string) string {
	got := s.home.Run(s.home.Command(s.app, s.acpx, s.arguments(args...)...))
	return got.Stdout + got.Stderr
}

func (s *editorScene) filesImagesAndDiffs() {
	var picture bytes.Buffer
	rig.Must(s.t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 3, 3))))
	encoded := base64.StdEncoding.EncodeToString(picture.Bytes())
	s.home.Write("prompt.json", fmt.Sprintf(`[{"type":"text","text":"look at"},{"type":"resource_link","name":"notes","uri":"file://%s/my%%20notes.txt"},
		{"type":"resource","resource":{"uri":"file:///unsaved.txt","text":"embedded words"}},{"type":"image","mimeType":"image/png","data":%q}]`, s.app, encoded))
	s.model.Add(modeltest.Call("checklist", `{"items":[{"text":"edit it","state":"done"}]}`), modeltest.Call("read_file", `{"path":"a.txt"}`),
		modeltest.Call("edit", `{"path":"a.txt","old":"two","new":"three"}`), modeltest.Say("It is edited."))
	wantParts(s.t, s.run("prompt", "--file", s.home.Path("prompt.json")),
		`"content":"edit it"`, `"oldText":"one\ntwo\n"`, `"newText":"one\nthree\n"`, `"path":"`+s.app+`/a.txt"`, `"text":"edited."`, "end_turn", "!fs/")
	wantParts(s.t, string(s.model.Requests()[0].Body), "linked words", "embedded words", encoded)
}

func (s *editorScene) questions() {
	s.model.Add(modeltest.Shell("touch ~/refused"), modeltest.Say("Left."))
	wantParts(s.t, s.run("--deny-all", "prompt", "make a file"), "session/request_permission", "touch ~/refused", `"status":"failed"`)
	wantParts(s.t, lastRequest(s.model).String(), "It is edited.")

	s.model.Add(modeltest.Shell("touch ~/allowed"), modeltest.Call("ask_user", `{"question":"Which?","options":["north","south"]}`), modeltest.Echo())
	wantParts(s.t, s.run("--approve-all", "prompt", "make another"), `Which?\n\n- north\n- south`, "end_turn", "!The user answers", "!terminal/create")
	wantParts(s.t, s.run("prompt", "neither"), `"status":"completed"`, "The user answers: neither", "end_turn")
	wantParts(s.t, s.home.Sh("", "ls"), "allowed", "!refused")
}

func (s *editorScene) autoAndUndo() {
	wantParts(s.t, s.run("set-mode", "full"), "permissions.allow_full")
	s.run("set-mode", "auto")
	s.home.Write("app/build.sh", "echo built >out; touch /var/tmp/escaped-from-acp\n")
	s.model.Add(modeltest.Shell("sh build.sh"), modeltest.Say("Built."))
	wantParts(s.t, s.run("--deny-all", "prompt", "build"), "Read-only file system", "!session/request_permission")
	wantParts(s.t, s.run("--approve-all", "prompt", "/undo"), "delete ~/app/out", "was undone")
	wantParts(s.t, s.home.Sh(s.app, "ls"), "build.sh", "!out")
}

func (s *editorScene) aTighterModeDuringAQuestion() {
	s.model.Add(modeltest.Call("checklist", `{"items":[{"text":"build it","state":"doing"}]}`), modeltest.Call("ask_user", `{"question":"What name?"}`))
	wantParts(s.t, s.run("--deny-all", "prompt", "build again"), "What name?", "end_turn", `!"status":"failed"`, "!said no")
	s.run("set-mode", "cautious")
	s.model.Add(modeltest.Shell("sh build.sh"), modeltest.Say("Not built."))
	wantParts(s.t, s.run("--deny-all", "prompt", "call it west"), "session/request_permission", `"text":"built."`)
	wantParts(s.t, lastRequest(s.model).String(), "What name?", "call it west")
	wantParts(s.t, s.home.Sh(s.app, "ls"), "!out")
}

// cancel also shows that a client which allows everything does not answer for sudo.
func (s *editorScene) cancel() {
	s.model.Add(modeltest.Shell("sudo true"))
	var out strings.Builder
	prompt := s.home.Command(s.app, s.acpx, s.arguments("--approve-all", "prompt", "as root")...)
	prompt.Stdout = &out
	rig.Must(s.t, prompt.Start())
	rig.Eventually(s.t, "the question", func() bool { return len(waitingQuestions(s.t, s.home)) == 1 })
	s.run("cancel")
	rig.Must(s.t, prompt.Wait())
	wantParts(s.t, out.String(), "efr resume", `"stopReason":"cancelled"`, "!session/request_permission")
	if waiting := waitingQuestions(s.t, s.home); len(waiting) > 0 {
		s.t.Errorf("a question still waits: %v", waiting)
	}
}

// acpx hides what a load replays and shows no forms, so this test speaks the protocol itself.
func TestAnEditorLoadsAConversationOfTheTerminal(t *testing.T) {
	t.Parallel()
	home, model := rig.NewHome(t), modeltest.Start(t)
	home.Config(model.Config("openai-chat"))
	app := home.Project("app", nil)
	model.Add(modeltest.Call("write_file", `{"path":"b.txt","content":"new\n"}`), modeltest.Say("Written at last."))
	home.MustEfr(app, "send", "write it")

	agent := home.Command(app, "efr", "acp")
	input, err := agent.StdinPipe()
	rig.Must(t, err)
	output, err := agent.StdoutPipe()
	rig.Must(t, err)
	rig.Must(t, agent.Start())
	messages := json.NewDecoder(output)
	request := func(method, params string) (all string) {
		fmt.Fprintf(input, `{"jsonrpc":"2.0","id":"ours","method":%q,"params":%s}`+"\n", method, params)
		for !strings.Contains(all, `"id":"ours"`) {
			var message json.RawMessage
			rig.Must(t, messages.Decode(&message))
			all += string(message) + "\n"
			var asked struct {
				ID     json.RawMessage
				Method string
			}
			rig.Must(t, json.Unmarshal(message, &asked))
			if asked.Method == "elicitation/create" {
				fmt.Fprintf(input, `{"jsonrpc":"2.0","id":%s,"result":{"action":"accept","content":{"words":"west"}}}`+"\n", asked.ID)
			}
		}
		return all
	}
	wantParts(t, request("initialize", `{"protocolVersion":1,"clientCapabilities":{"elicitation":{"form":{}}}}`), `"loadSession":true`)
	var list struct {
		Result struct{ Sessions []struct{ SessionID string } }
	}
	rig.Must(t, json.Unmarshal([]byte(request("session/list", fmt.Sprintf(`{"cwd":%q}`, app))), &list))
	const load = `{"sessionId":%q,"cwd":%q,"mcpServers":[]}`
	wantParts(t, request("session/load", fmt.Sprintf(load, "nosuch", app)), "-32002", "there is no conversation")
	wantParts(t, request("session/load", fmt.Sprintf(load, list.Result.Sessions[0].SessionID, app)),
		"user_message_chunk", "write it", `"newText":"new\n"`, "Written at last.", `"currentModeId":"cautious"`)

	model.Add(modeltest.Call("ask_user", `{"question":"Which?","options":["north"]}`), modeltest.Echo())
	wantParts(t, request("session/prompt", fmt.Sprintf(`{"sessionId":%q,"prompt":[{"type":"text","text":"ask me"}]}`, list.Result.Sessions[0].SessionID)),
		`"mode":"form"`, `"enum":["north"]`, `"type":"string"`, "The user answers: west", `"name":"undo"`, "end_turn")

	// Closing the editor interrupts its turn.
	model.Add(modeltest.Hang(""))
	fmt.Fprintf(input, `{"jsonrpc":"2.0","id":1,"method":"session/prompt","params":{"sessionId":%q,"prompt":[{"type":"text","text":"go on"}]}}`+"\n",
		list.Result.Sessions[0].SessionID)
	rig.Eventually(t, "the request", func() bool { return model.Pending() == 0 })
	rig.Must(t, input.Close())
	rig.Must(t, agent.Wait())
	rig.Eventually(t, "the turn to end", func() bool { return daemonStatus(t, home).RunningTurns == 0 })
}
