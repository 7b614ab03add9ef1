package hooks

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/redact"
	"github.com/efr-dev/efr/internal/rules"
)

// Subject is what crosses a boundary. It is also what a guardrail's command reads.
type Subject struct {
	Stage config.Stage `json:"stage"`
	// Tool and Input, which is JSON, are set at the stages tool and result.
	Tool  string          `json:"tool,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`
	// Text is the prompt, the answer or the result. At the stage tool it is filled in from Input.
	Text string `json:"text"`
}

// Outcome is what a guardrail made of a subject: [Pass], [Hide], or its on_fail.
type Outcome string

// The outcomes.
const (
	Pass  Outcome = "pass"
	Hide  Outcome = "hide"
	Block         = Outcome(config.Block)
	Warn          = Outcome(config.Warn)
	Flag          = Outcome(config.Flag)
)

// Verdict is one guardrail's finding. Its reason never quotes the subject, which may be blocked.
type Verdict struct {
	Name    string
	Stage   config.Stage
	Outcome Outcome
	Reason  string
}

// String is a sentence for the user or the model, such as "guardrail no_email blocked the output: …".
func (v Verdict) String() string {
	verb := map[Outcome]string{Pass: "passed", Hide: "hid part of", Block: "blocked", Warn: "warns about", Flag: "flagged"}
	noun := map[config.Stage]string{
		config.StageInput: "input", config.StageOutput: "output", config.StageTool: "call", config.StageResult: "result",
	}
	return strings.TrimSuffix(fmt.Sprintf("guardrail %s %s the %s: %s", v.Name, verb[v.Outcome], noun[v.Stage], v.Reason), ": ")
}

// Verdicts are the findings on one subject.
type Verdicts []Verdict

// Blocked returns the verdict that stops the subject, if one does.
func (vs Verdicts) Blocked() (Verdict, bool) {
	if i := slices.IndexFunc(vs, func(v Verdict) bool { return v.Outcome == Block }); i >= 0 {
		return vs[i], true
	}
	return Verdict{}, false
}

// CanBlock reports whether a guardrail may block at a stage. Such text must not be streamed before
// [Guard.Check] has seen all of it.
func (g Guard) CanBlock(stage config.Stage, tool string) bool {
	return slices.ContainsFunc(g.Config.Guardrails, func(r config.Guardrail) bool {
		return r.Stage == stage && r.OnFail == config.Block && r.Tools.Admits(tool)
	})
}

// Check runs every guardrail of the subject's stage, in order.
func (g Guard) Check(ctx context.Context, subject Subject) (verdicts Verdicts) {
	var texts []string
	for _, rail := range g.Config.Guardrails {
		if rail.Stage != subject.Stage || !rail.Tools.Admits(subject.Tool) {
			continue
		}
		if texts == nil {
			texts = subject.spellings()
		}
		verdict := Verdict{Name: rail.Name, Stage: rail.Stage, Outcome: Pass}
		if rail.Regexp == nil {
			verdict.Reason = g.objection(ctx, rail, subject)
		} else if slices.ContainsFunc(texts, rail.Regexp.MatchString) {
			verdict.Reason = "it matches the guardrail's pattern"
		}
		if verdict.Reason != "" {
			verdict.Outcome = Outcome(rail.OnFail)
		}
		verdicts = append(verdicts, verdict)
	}
	return verdicts
}

// spellings completes the subject and returns the texts that a pattern is tried on. For a call these
// are its JSON and each string in it, so that no choice of escapes gets past a pattern.
func (s *Subject) spellings() []string {
	if s.Stage == config.StageTool {
		s.Text = string(s.Input)
	}
	if !json.Valid(s.Input) {
		s.Input = nil
	}
	texts := []string{s.Text}
	if s.Stage != config.StageTool {
		return texts
	}
	tokens := json.NewDecoder(bytes.NewReader(s.Input))
	tokens.UseNumber()
	for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
		if text, ok := token.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// objection returns why a guardrail's command trips, or "". What the command printed is passed on only
// as the reason of a proper answer: a tool such as grep prints the very text that is to be blocked.
func (g Guard) objection(ctx context.Context, rail config.Guardrail, subject Subject) string {
	output, err := g.run(ctx, rail.Command, rail.Timeout, subject)
	if err != nil {
		return "its command failed: " + err.Error()
	}
	answer, err := parseAnswer(output.Stdout)
	switch {
	case err == nil && answer.Decision != rules.Allow:
		return cmp.Or(answer.Reason, "its command says "+answer.Decision.String())
	case output.Code != 0:
		return fmt.Sprintf("its command exited with status %d", output.Code)
	case err != nil && len(bytes.TrimSpace(output.Stdout)) > 0:
		return "its command failed: " + err.Error()
	}
	return ""
}

// HideKeys is the guardrail that ships switched on: it hides known key and token formats in a tool's
// result. It gives a verdict only when it hid something.
func (g Guard) HideKeys(result string) (string, Verdicts) {
	if !g.Config.Permissions.HideKeys {
		return result, nil
	}
	hidden, kinds := redact.Keys(result)
	if len(kinds) == 0 {
		return result, nil
	}
	return hidden, Verdicts{{"hide_keys", config.StageResult, Hide, strings.Join(kinds, ", ")}}
}
