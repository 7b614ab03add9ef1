package claude

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/claudesettings"
	"github.com/efr-dev/efr/internal/shellquote"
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

// Answer turns efr's decision into the hook's output. efr is the path of that program.
func (h *Hook) Answer(decided *efrv1.RelayResponse, efr string) Answer {
	var answer Answer
	out := &answer.Output
	out.Event, out.Reason = event, "efr: "+cmp.Or(strings.Join(decided.GetReasons(), "; "), "allowed in "+efrv1.Name(decided.GetSettings().GetMode()))+h.remark
	run := append([]string{"exec", efr, "run"}, flags(decided.GetSettings())...)
	switch decided.GetDecision() {
	case efrv1.Decision_DECISION_ALLOW:
		out.Decision = "allow"
	case efrv1.Decision_DECISION_ASK:
		out.Decision, run = "ask", append(run, "--yes") // the line runs only after the user's yes in Claude Code
	default:
		out.Decision = "deny"
		return answer
	}
	if ticket := decided.GetTicket(); ticket != "" && h.given != nil {
		// Claude Code holds its own rules against the new command. So the line stands there a second time,
		// where they see it, and where no shell gets to after the exec.
		out.Input = maps.Clone(h.given)
		out.Input["command"], _ = json.Marshal(shellquote.Join(append(run, "--ticket", ticket, "--", h.command)) + "\n" + h.command) // a string cannot fail
	}
	return answer
}

// WriteSettings writes the part of Claude Code's settings.json that sets the hook up.
func WriteSettings(w io.Writer, efr string, settings *efrv1.Settings, own claudesettings.Sandbox) error {
	type handler struct {
		Type    string `json:"type"`
		Command string `json:"command"`
		Timeout int    `json:"timeout"`
	}
	type group struct {
		Matcher string    `json:"matcher,omitempty"`
		Hooks   []handler `json:"hooks"`
	}
	command := shellquote.Join(append([]string{efr, "hook", "claude"}, flags(settings)...))
	hooks := map[string][]group{}
	for name, moment := range moments {
		hook := group{Hooks: []handler{{Type: "command", Command: command, Timeout: TimeoutSeconds}}}
		if moment == efrv1.Moment_MOMENT_CALL || moment == efrv1.Moment_MOMENT_CALL_ENDED {
			hook.Matcher = strings.Join(slices.Sorted(maps.Keys(translations)), "|")
		}
		hooks[name] = []group{hook}
	}
	added := struct {
		Hooks   map[string][]group `json:"hooks"`
		Sandbox json.RawMessage    `json:"sandbox,omitempty"`
	}{Hooks: hooks}
	if own.Enabled && settings.GetMode() == efrv1.Mode_MODE_AUTO && !own.DeniesAnything() {
		added.Sandbox = json.RawMessage(`{"enabled":true,"network":{"allowAllUnixSockets":true}}`)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(added)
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
