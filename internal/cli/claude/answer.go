package claude

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

const (
	// BlockingExit is the one exit code at which Claude Code blocks the call. At any other it goes on.
	BlockingExit = 2
	// TimeoutSeconds is how long the printed settings let the hook take.
	TimeoutSeconds = 60
)

// Answer is the hook's output.
type Answer struct {
	Output struct {
		Event    string `json:"hookEventName"`
		Decision string `json:"permissionDecision"`
		Reason   string `json:"permissionDecisionReason"`
		// Input replaces the whole input of the tool.
		Input map[string]json.RawMessage `json:"updatedInput,omitempty"`
	} `json:"hookSpecificOutput"`
}

// Answer turns efr's ruling under settings into the hook's output. efr is the path of that program.
func (c *Call) Answer(ruling *efrv1.Ruling, efr string, settings *efrv1.Settings) Answer {
	// What auto and full allow rests on the sandbox and on a snapshot, which only efr run gives.
	mode := settings.GetMode()
	rewrite := c.given != nil && (mode == efrv1.Mode_MODE_AUTO || mode == efrv1.Mode_MODE_FULL)
	run := append([]string{efr, "run"}, flags(settings)...)

	var answer Answer
	out := &answer.Output
	switch decision := ruling.GetDecision(); {
	case decision == efrv1.Decision_DECISION_ALLOW, decision == efrv1.Decision_DECISION_SANDBOX && (rewrite || c.Tool == "web_fetch"):
		out.Decision = "allow"
	case decision == efrv1.Decision_DECISION_ASK, decision == efrv1.Decision_DECISION_REVIEW:
		out.Decision = "ask"
		run = append(run, "--yes") // the line runs only after the user's yes in Claude Code
	default:
		out.Decision, rewrite = "deny", false
	}
	out.Event = event
	out.Reason = "efr: " + cmp.Or(strings.Join(ruling.GetReasons(), "; "), efrv1.Name(ruling.GetDecision())+" in "+efrv1.Name(mode))
	if rewrite {
		out.Input = maps.Clone(c.given)
		out.Input["command"], _ = json.Marshal(line(append(run, "--", c.command))) // a string cannot fail
	}
	return answer
}

// WriteSettings writes the part of Claude Code's settings.json that sets the hook up.
func WriteSettings(w io.Writer, efr string, settings *efrv1.Settings) error {
	type handler struct {
		Type    string `json:"type"`
		Command string `json:"command"`
		Timeout int    `json:"timeout"`
	}
	type group struct {
		Matcher string    `json:"matcher"`
		Hooks   []handler `json:"hooks"`
	}
	command := line(append([]string{efr, "hook", "claude"}, flags(settings)...))
	hook := group{
		Matcher: strings.Join(slices.Sorted(maps.Keys(translations)), "|"),
		Hooks:   []handler{{Type: "command", Command: command, Timeout: TimeoutSeconds}},
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(map[string]map[string][]group{"hooks": {event: {hook}}})
}

func flags(settings *efrv1.Settings) (words []string) {
	if mode := efrv1.Name(settings.GetMode()); mode != "" {
		words = append(words, "--mode", mode)
	}
	if profile := settings.GetProfile(); profile == efrv1.Profile_PROFILE_PLAN || profile == efrv1.Profile_PROFILE_READONLY {
		words = append(words, "--profile", efrv1.Name(profile))
	}
	return words
}

const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./-"

// quote makes one word for sh, bash and zsh alike.
func quote(word string) string {
	if word != "" && strings.Trim(word, plain) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func line(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = quote(word)
	}
	return strings.Join(quoted, " ")
}
