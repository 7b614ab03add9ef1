package provider

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

func TestWhatIsKeptOfEarlierRequestsChangesNoByte(t *testing.T) {
	texts := rapid.SampledFrom([]string{"", " ", "a", "b"})
	messages := rapid.Custom(func(t *rapid.T) model.Message {
		return model.Message{Role: rapid.SampledFrom([]model.Role{model.User, model.Assistant, model.ToolResult}).Draw(t, "role"), Text: texts.Draw(t, "text")}
	})
	rapid.Check(t, func(t *rapid.T) {
		for api := range protocols {
			e := model.Endpoint{Server: model.Server{API: api}, Name: "m"}
			kept, req := &client{}, hello
			for range 6 {
				// A request grows, and sometimes loses its end first.
				req.Messages = slices.Clone(req.Messages[:rapid.IntRange(max(1, len(req.Messages)-2), len(req.Messages)).Draw(t, "stays")])
				req.Messages = append(req.Messages, model.Message{Role: model.Assistant, Text: "reply"}, model.Message{Text: "next"})
				req.Messages = append(req.Messages, rapid.SliceOfN(messages, 0, 3).Draw(t, "more")...)
				if rapid.IntRange(0, 5).Draw(t, "another start") == 0 {
					req.System, req.Tools = texts.Draw(t, "system"), []model.Tool{{Name: "t", Description: texts.Draw(t, "description")}}
				}
				got, gotDigest, _ := kept.encode(e, req)
				want, wantDigest, err := new(client).encode(e, req)
				if err != nil || !bytes.Equal(gotDigest.Sum(nil), wantDigest.Sum(nil)) || !bytes.Equal(slices.Concat(got...), slices.Concat(want...)) {
					t.Fatalf("%s: %v\n got %s\nwant %s", api, err, got, want)
				}
			}
		}
	})
}

func TestTheOutputLimitIsTheModelsUntilAServerRefusesIt(t *testing.T) {
	for _, api := range []config.API{config.Anthropic, config.OpenAIChat} {
		server := modeltest.Start(t)
		server.Add(modeltest.Fail(400, "max_tokens: 128000 > 8192, which is the maximum"), modeltest.Say("ok"))
		s := open(t, api, server.URL)
		s.MaxOutput = 128_000
		s.must(t, hello)
		contains(t, string(server.Requests()[0].Body), `"max_tokens":128000`)
		contains(t, string(server.Requests()[1].Body), `"max_tokens":8192`)
	}
}

func TestAnOptionalParameterThatIsRefusedIsLeftOut(t *testing.T) {
	server := modeltest.Start(t)
	server.Add(modeltest.Say("ok").Forever())
	server.Refuse(func(r modeltest.Request) string {
		for _, field := range []string{"parallel_tool_calls", "stream_options", "reasoning_effort"} {
			if bytes.Contains(r.Body, []byte(field)) {
				return "Unsupported parameter: '" + field + "'"
			}
		}
		return ""
	})
	s := open(t, config.OpenAIChat, server.URL)
	s.must(t, hello)
	s.must(t, hello)
	equal(t, "requests and notices", []int{len(server.Requests()), len(s.notices)}, []int{4, 2})

	chosen := hello
	chosen.Effort = "high"
	_, err := s.send(t.Context(), chosen)
	fails(t, err, "reasoning_effort")
}
