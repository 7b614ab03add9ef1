package e2e

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

// refusing has the server refuse each request whose body holds a text.
func refusing(server *modeltest.Server, text, reason string) {
	server.Refuse(func(r modeltest.Request) string {
		if bytes.Contains(r.Body, []byte(text)) {
			return reason
		}
		return ""
	})
}

// wantOneRequest checks that the next turn does not run into an earlier refusal again.
func wantOneRequest(t *testing.T, home *rig.Home, server *modeltest.Server, app string) {
	t.Helper()
	before := len(server.Requests())
	home.MustEfr(app, "send", "and now")
	if made := len(server.Requests()) - before; made != 1 {
		t.Errorf("the next turn made %d requests", made)
	}
}

func TestAResultThatIsRefusedIsFoundAmongOthers(t *testing.T) {
	home, server, app := withOnlyAKey(t)
	for i := range 9 {
		home.Write(fmt.Sprint("app/", i), fmt.Sprint("contents-", i))
		server.Add(modeltest.Shell(fmt.Sprint("cat ", i)))
	}
	server.Add(modeltest.Say("fine").Forever())
	home.MustEfr(app, "send", "read them")
	refusing(server, "contents-3", "the request is not valid")

	wantParts(t, home.MustEfr(app, "send", "go on"), `efr leaves out the result of shell {"command":"cat 3"}: the request is not valid`, "fine")
	wantOneRequest(t, home, server, app)
	wantParts(t, lastRequest(server).String(), "read them", "contents-2", "This is left out", "contents-4", "contents-8", "go on", "!test of the connection")
}

func TestReasoningOfAnotherOrganisationIsLeftOut(t *testing.T) {
	home, server, app := withOnlyAKey(t)
	server.Add(thinking(modeltest.Say("one")), modeltest.Say("fine").Forever())
	home.MustEfr(app, "send", "first")
	refusing(server, `"signature"`, "The encrypted content could not be verified")

	wantParts(t, home.MustEfr(app, "send", "second"), "leaves out the model's earlier reasoning", "fine")
	wantOneRequest(t, home, server, app)
	wantParts(t, lastRequest(server).String(), "assistant: one")
}

func TestCallsWhoseIDsAreRefusedStayAsText(t *testing.T) {
	home, server, app := withOnlyAKey(t)
	server.Add(modeltest.Shell("cat sub/a.txt"), modeltest.Say("fine").Forever())
	home.MustEfr(app, "send", "first")
	refusing(server, "call_1_0", "an id must have a length of 9")

	wantParts(t, home.MustEfr(app, "send", "second"), "the form of the earlier calls", "fine")
	wantOneRequest(t, home, server, app)
	wantParts(t, lastRequest(server).String(), "cat sub/a.txt", `which is data: "old"`)
}

func TestARefusalThatPassesLeavesNothingOut(t *testing.T) {
	home, server, app := withOnlyAKey(t)
	flaky := modeltest.Fail(400, "Provider returned error")
	server.Add(modeltest.Shell("cat sub/a.txt"), flaky, flaky, modeltest.Say("fine").Forever())
	wantParts(t, home.MustEfr(app, "send", "first"), "fine", "!leaves out")
	wantOneRequest(t, home, server, app)
	wantParts(t, lastRequest(server).String(), "tool: old")
}

func TestOnlyTheImageThatIsRefusedIsLeftOut(t *testing.T) {
	home, server, app := withOnlyAKey(t)
	var encoded []string
	for i, width := range []int{1, 2, 2400} {
		var file bytes.Buffer
		rig.Must(t, png.Encode(&file, image.NewGray(image.Rect(0, 0, width, 12))))
		home.Write(fmt.Sprint("app/", i, ".png"), file.String())
		server.Add(modeltest.Call("read_file", fmt.Sprintf(`{"path":"%d.png"}`, i)))
		encoded = append(encoded, base64.StdEncoding.EncodeToString(file.Bytes()))
	}
	server.Add(modeltest.Say("fine").Forever())
	refusing(server, encoded[1], "Could not process image")

	wantParts(t, home.MustEfr(app, "send", "look"), "leaves out an image", "fine")
	wantOneRequest(t, home, server, app)
	wantParts(t, string(lastRequest(server).Body), encoded[0], "the provider says: Could not process image", "2400×12, shown at 2000×10", "image/jpeg")
}

func TestAToolsSchemaIsMendedOrTheToolLeftOut(t *testing.T) {
	home, server, app := withModel(t, `
[tools.tags]
command = ["cat"]
parameters = { names = { type = "array" } }
[tools.odd]
command = ["cat"]
parameters = { a = { type = "string", format = "oddity" } }`)
	server.Add(modeltest.Say("fine").Forever())
	refusing(server, "oddity", "Invalid schema for function 'odd'")

	wantParts(t, home.MustEfr(app, "send", "go"), "leaves out the tool odd", "fine")
	wantOneRequest(t, home, server, app)
	wantParts(t, string(lastRequest(server).Body), `"names":{"items":{},"type":"array"}`)
}

// longConversation has the model read twelve files of 20 KB, each with a mark in its middle.
func longConversation(home *rig.Home, server *modeltest.Server, app string) {
	filler := strings.Repeat("some words\n", 900)
	for i := range 12 {
		home.Write(fmt.Sprint("app/", i), fmt.Sprintf("%smark-%d.\n%s", filler, i, filler))
		server.Add(thinking(modeltest.Shell(fmt.Sprint("cat ", i))))
	}
	server.Add(modeltest.Say("read"))
	home.MustEfr(app, "send", "read them")
}

func TestASummaryIsAskedOnTheCachedPrefixAndMustBeWhole(t *testing.T) {
	home, server, app := withOnlyAKey(t)
	longConversation(home, server, app)
	cut := modeltest.Reply{Text: "The user ", Truncated: true}
	server.Add(cut, cut, cut, cut)
	if got := home.Efr(app, "compact"); got.Code != 1 || !strings.Contains(got.Stderr, "stays as it was") {
		t.Fatalf("a summary that is never whole: %+v", got)
	}
	wantGrowing(t, server.Requests())
	wantParts(t, string(lastRequest(server).Body), `"type":"thinking"`)

	server.Add(modeltest.Shell("ls"), cut, modeltest.Say("had twelve files read."), modeltest.Say("ok"))
	home.MustEfr(app, "compact")
	wantParts(t, string(lastRequest(server).Body), "mark-0.", `"tool_choice":{"type":"none"}`)
	home.MustEfr(app, "send", "next")
	wantParts(t, lastRequest(server).String(), "The user had twelve files read.", "!mark-0.")
}

func TestAConversationTooLongForOneRequestIsSummedUpInParts(t *testing.T) {
	for name, tooLong := range map[string]modeltest.Reply{"said so": {ContextFull: true}, "in unknown words": modeltest.Fail(400, "Bad input")} {
		t.Run(name, func(t *testing.T) { wantSummaryInParts(t, tooLong) })
	}
}

func wantSummaryInParts(t *testing.T, tooLong modeltest.Reply) {
	home, server, app := withOnlyAKey(t)
	longConversation(home, server, app)
	server.Add(modeltest.Reply{Repeat: true, Func: func(r modeltest.Request) modeltest.Reply {
		if len(r.Body) > 100<<10 {
			return tooLong
		}
		seen := "Seen:"
		for i := range 12 {
			if mark := fmt.Sprintf("mark-%d.", i); strings.Contains(r.String(), mark) {
				seen += " " + mark
			}
		}
		return modeltest.Say(seen)
	}})
	wantParts(t, home.MustEfr(app, "send", "what was there"), "mark-0. mark-1. mark-2. mark-3. mark-4. mark-5. mark-6. mark-7. mark-8. mark-9. mark-10. mark-11.")
}
