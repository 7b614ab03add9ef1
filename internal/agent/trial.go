package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"

	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/store"
	"github.com/efr-dev/efr/internal/tools"
)

// Step is one step of [Check].
type Step struct {
	Name string
	// Problem is empty for a step that worked. Note says what else the user should know.
	Problem, Note string
}

// Check holds a short conversation with a model, in the form of a real turn, and reports each step. It runs
// no tool: the result of the model's call is made up.
func Check(ctx context.Context, m model.Model, effort string, available []tools.Tool, report func(Step)) {
	h := newHistory()
	request := model.Request{System: basePrompt, Effort: effort, CacheKey: store.NewID()}
	for _, tool := range available {
		request.Tools = append(request.Tools, tool.Spec())
	}
	prompt := func(mode rules.Mode, text string) {
		h.start("", &efrv1.TurnStarted{Prompt: text})
		h.learn([]*efrv1.Fact{{Topic: "the mode", Text: fmt.Sprintf("The permission mode is %s. %s", mode, modePrompts[mode])}})
	}
	step := func(name string, judge func(*efrv1.ModelReplied) string) bool {
		request.Messages = h.messages
		reply, err := m.Stream(ctx, request, func(model.Delta) {})
		if err != nil {
			report(Step{Name: name, Problem: err.Error()})
			return false
		}
		replied := repliedOf(reply)
		h.reply(replied)
		done := Step{Name: name, Problem: judge(replied)}
		if reply.ContextTokens > 0 && reply.ContextTokens < enoughContext && len(replied.Calls) > 0 {
			done.Note = model.SmallContext(reply.ContextTokens)
		}
		report(done)
		return done.Problem == ""
	}
	const word = "marmalade"
	saysWord := func(replied *efrv1.ModelReplied) string {
		if !strings.Contains(strings.ToLower(replied.Text), word) {
			return fmt.Sprintf("the model was to repeat the word %q from the call's result, and said %.200q", word, replied.Text)
		}
		return ""
	}
	prompt(rules.Cautious, "Read the file check.txt with read_file, and tell me the one word in it.")
	if !step("a tool call", func(replied *efrv1.ModelReplied) string {
		if len(replied.Calls) == 0 || !json.Valid([]byte(replied.Calls[0].Input)) {
			return fmt.Sprintf("the model made no well-formed call, and said %.200q; choose one that can use tools", replied.Text)
		}
		for _, call := range replied.Calls {
			h.finish(&efrv1.CallFinished{CallId: call.Id, Outcome: efrv1.Outcome_OUTCOME_OK, Result: word})
		}
		return ""
	}) || !step("a reply to its result", saysWord) {
		return
	}
	prompt(rules.Auto, "Say that word again, with no tool call.")
	step("a second prompt after a change of mode", saysWord)
}
