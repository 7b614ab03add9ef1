package provider

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

func TestThinkingGoesBackOnlyUnderThePrefixThatItWasMadeWith(t *testing.T) {
	for name, change := range map[string]func(*model.Request){
		"nothing": func(*model.Request) {},
		"system":  func(r *model.Request) { r.System = "be long" },
		"tools":   func(r *model.Request) { r.Tools = nil },
		"message": func(r *model.Request) { r.Messages[0].Text = "hi" },
		"the last release": func(r *model.Request) {
			r.Messages[1].Native.Owner = r.Messages[1].Native.Owner[:len(r.Messages[1].Native.Owner)-17]
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := modeltest.Start(t)
			s := open(t, config.Anthropic, server.URL)
			server.Add(modeltest.Reply{Reasoning: "first"}.And(modeltest.Shell("ls")), modeltest.Reply{Reasoning: "second", Text: "ok"}, modeltest.Say("ok"))
			req := continued(s.must(t, hello).Message)
			change(&req)
			req.Messages = append(req.Messages, s.must(t, req).Message, model.Message{Text: "more"})
			s.must(t, req)
			body := string(server.Requests()[2].Body)
			equal(t, "thinking sent", []bool{strings.Contains(body, "first"), strings.Contains(body, "second")}, []bool{name == "nothing", true})
		})
	}
}

func TestChatServersGetBackWhatTheySent(t *testing.T) {
	for name, want := range map[string]string{
		"gemini-3-pro": `"thought_signature":"sealed"`, "openrouter/auto": `"signature":"sealedlet me see"`, "deepseek-v4-pro": `"reasoning_content":"all well"`,
	} {
		server := modeltest.Start(t)
		s := open(t, config.OpenAIChat, server.URL)
		s.Name = name
		server.Add(modeltest.Reply{Reasoning: "let me see"}.And(modeltest.Shell("ls")), modeltest.Reply{Reasoning: "all well", Text: "ok"}.Forever())
		req := continued(s.must(t, hello).Message)
		// Then a call of another model's, an interrupt and an undo.
		req.Messages = append(req.Messages, s.must(t, req).Message, model.Message{Text: "again"},
			model.Message{Role: model.Assistant, Calls: []model.ToolCall{{ID: "x", Name: "shell", Input: "{}"}}},
			model.Message{Role: model.ToolResult, CallID: "x"}, model.Message{Text: "interrupted"}, model.Message{Text: "undone"})
		s.must(t, req)
		contains(t, string(server.Requests()[2].Body), want, `interrupted\n\nundone`)
	}
}

func TestContentAsAListOfParts(t *testing.T) {
	server := modeltest.Start(t)
	server.Add(modeltest.Reply{Raw: `data: {"choices":[{"delta":{"content":[{"type":"thinking","thinking":[{"type":"text","text":"hm"}]},{"type":"text","text":"hi"}]},"finish_reason":"stop"}]}` + "\n\n"})
	s := open(t, config.OpenAIChat, server.URL)
	equal(t, "reply", []string{s.must(t, hello).Message.Text, s.reasoning}, []string{"hi", "hm"})
}

func TestWhatPassesIsTriedAgainForTwoMinutes(t *testing.T) {
	server := modeltest.Start(t)
	s := open(t, config.OpenAIChat, server.URL)
	server.Add(
		modeltest.Reply{Raw: `data: {"error":{"code":"rate_limit_exceeded","message":"Please try again in 11.054s."}}` + "\n\n"},
		modeltest.Reply{Raw: `data: {"error":{"code":502,"message":"upstream"}}` + "\n\n"},
		modeltest.Reply{Raw: ": OPENROUTER PROCESSING\n\n"},
		modeltest.Reply{Reasoning: "hm", Cut: true},
		modeltest.Say("ok"), modeltest.Fail(503, "down").Forever())
	s.must(t, hello)
	equal(t, "first pause", s.pauses[0], 11054*time.Millisecond)
	s.pauses = nil
	_, err := s.send(t.Context(), hello)
	fails(t, err, "down")
	var total time.Duration
	for _, pause := range s.pauses {
		total += pause
	}
	if total < 90*time.Second || total > maxRetryAfter {
		t.Errorf("it paused for %v", total)
	}
}

func TestNoCreditHasItsOwnAdvice(t *testing.T) {
	server := modeltest.Start(t)
	server.Add(modeltest.Fail(400, "Your credit balance is too low to access the Anthropic API."))
	_, err := open(t, config.Anthropic, server.URL).send(t.Context(), hello)
	fails(t, err, "out of credit")
}

func TestDefaultsLetTheModelReasonAndShowIt(t *testing.T) {
	for _, c := range []struct {
		api                config.API
		name, effort, want string
	}{
		{config.OpenAIResponses, "gpt-5.4", "", `"effort":"medium"`},
		{config.OpenAIChat, "gpt-5.4", "high", `"reasoning_effort":"none"`},
		{config.Anthropic, "claude-sonnet-5-5", "", `"display":"summarized"`},
	} {
		server := modeltest.Start(t)
		server.Add(modeltest.Say("ok"))
		s, req := open(t, c.api, server.URL), hello
		s.Name, req.Effort = c.name, c.effort
		s.must(t, req)
		contains(t, string(server.Requests()[0].Body), c.want)
	}
}

func TestAGatewayWithoutResponsesGetsChatAndOllamaTellsItsContext(t *testing.T) {
	s := open(t, config.OpenAIResponses, serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/v1/chat/completions":
			fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"hi"},"finish_reason":"stop"}]}`+"\n\n")
		case "/api/ps":
			fmt.Fprint(w, `{"models":[{"name":"m1:latest","context_length":4096}]}`)
		default:
			http.NotFound(w, r)
		}
	})+"/v1")
	s.OrChat, s.Provider = true, "ollama"
	equal(t, "context", s.must(t, hello).ContextTokens, 4096)
}

func TestImagesGoAlongAlsoInAnError(t *testing.T) {
	eachAPI(t, func(t *testing.T, server *modeltest.Server, s *subject) {
		server.Add(modeltest.Shell("ls"), modeltest.Say("ok"))
		req := continued(s.must(t, hello).Message)
		req.Messages[0].Images = []model.Image{{MediaType: "image/png", Data: []byte("one")}}
		req.Messages[2].Images = []model.Image{{MediaType: "image/png", Data: []byte("two")}}
		req.Messages[2].Failed = true
		s.must(t, req)
		contains(t, string(server.Requests()[1].Body), "b25l", "dHdv")
	})
}
