// Package claude translates between Claude Code's hooks and efr's tools and rulings.
package claude

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"

	"github.com/efr-dev/efr/internal/claudesettings"
	"github.com/efr-dev/efr/internal/shellquote"
)

const (
	event = "PreToolUse"
	// maxInput is far above what a model writes in one call.
	maxInput = 16 << 20
)

// moments are the hooks that efr takes.
var moments = map[string]efrv1.Moment{
	"UserPromptSubmit": efrv1.Moment_MOMENT_PROMPT, event: efrv1.Moment_MOMENT_CALL,
	"PostToolUse": efrv1.Moment_MOMENT_CALL_ENDED, "PostToolUseFailure": efrv1.Moment_MOMENT_CALL_ENDED,
	"Stop": efrv1.Moment_MOMENT_DONE, "SessionEnd": efrv1.Moment_MOMENT_DONE,
}

// Hook is what Claude Code tells. A tool call comes as the call of efr's that has the same effects.
type Hook struct {
	Request *efrv1.RelayRequest
	// Dir is Claude Code's working directory.
	Dir string

	// command is set for a tool that runs a command line, and given is all of that tool's input.
	command string
	given   map[string]json.RawMessage
	// remark follows the reason of the answer.
	remark string
}

// arguments are the fields of Claude Code's tools that efr reads.
type arguments struct {
	Command, FilePath, NotebookPath, Path, Pattern, URL, Content, Old, New, NewSource string
}

type input = map[string]string

// translations give, for each tool of Claude Code's that efr can judge, efr's tool and its input.
var translations = map[string]func(arguments) (string, input){
	"Bash":    runs,
	"Monitor": runs,
	"Read":    func(a arguments) (string, input) { return "read_file", input{"path": a.FilePath} },
	"Write": func(a arguments) (string, input) {
		return "write_file", input{"path": a.FilePath, "content": a.Content}
	},
	"Edit":         func(a arguments) (string, input) { return edits(a.FilePath, a.Old, a.New) },
	"MultiEdit":    func(a arguments) (string, input) { return edits(a.FilePath, a.Old, a.New) },
	"NotebookEdit": func(a arguments) (string, input) { return edits(a.NotebookPath, "", a.NewSource) },
	"WebFetch":     func(a arguments) (string, input) { return "web_fetch", input{"url": a.URL} },
	"Grep":         func(a arguments) (string, input) { return "shell", input{"command": "grep -r . " + operand(a.Path)} },
	"Glob":         func(a arguments) (string, input) { return "shell", input{"command": "find " + operand(globRoot(a))} },
	"LS":           func(a arguments) (string, input) { return "shell", input{"command": "ls " + operand(a.Path)} },
}

func runs(a arguments) (string, input) { return "shell", input{"command": a.Command} }

func edits(file, before, after string) (string, input) {
	return "edit", input{"path": file, "old": before, "new": after}
}

// globRoot is the directory below which a pattern matches: one that starts with / or .. leaves its path.
func globRoot(a arguments) string {
	fixed := a.Pattern
	if i := strings.IndexAny(fixed, "*?[{"); i >= 0 {
		fixed, _ = path.Split(fixed[:i])
	}
	if path.IsAbs(fixed) || strings.HasPrefix(fixed, "~") {
		return fixed
	}
	return cmp.Or(a.Path, ".") + "/" + fixed
}

// operand spells a path so that it is no option, and so that a leading ~ is the home, as for Claude Code.
func operand(file string) string {
	if file == "~" || strings.HasPrefix(file, "~/") {
		return "~/" + shellquote.Word("."+file[1:])
	}
	if !path.IsAbs(file) {
		file = "./" + file
	}
	return shellquote.Word(file)
}

// Read reads a hook's input. It returns nil for a tool of which efr knows nothing, which is then left to
// Claude Code's own permissions, and for a command that has only gone to the background.
func Read(r io.Reader) (*Hook, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxInput+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxInput {
		return nil, fmt.Errorf("the call is larger than %d MiB; make it in parts", maxInput>>20)
	}
	var told struct {
		Event      string                     `json:"hook_event_name"`
		Session    string                     `json:"session_id"`
		Transcript string                     `json:"transcript_path"`
		Subagent   string                     `json:"agent_id"`
		Prompt     string                     `json:"prompt"`
		PromptID   string                     `json:"prompt_id"`
		Dir        string                     `json:"cwd"`
		Tool       string                     `json:"tool_name"`
		CallID     string                     `json:"tool_use_id"`
		Input      map[string]json.RawMessage `json:"tool_input"`
		Response   json.RawMessage            `json:"tool_response"`
	}
	const advice = "efr hook claude --print-settings shows how to set the hooks up"
	err = json.Unmarshal(data, &told)
	moment, known := moments[cmp.Or(told.Event, event)]
	switch {
	case err != nil, moment == efrv1.Moment_MOMENT_CALL && told.Tool == "":
		return nil, errors.New("standard input is not the JSON of a hook of Claude Code's; " + advice)
	case !known:
		return nil, fmt.Errorf("this command does not answer %s; %s", told.Event, advice)
	}
	hook := &Hook{Dir: told.Dir, Request: &efrv1.RelayRequest{
		Moment: moment, Session: told.Session, Prompt: told.Prompt, PromptId: told.PromptID, CallId: told.CallID, Failed: told.Event == "PostToolUseFailure",
	}}
	if claudesettings.GoesOn(told.Response) {
		return nil, nil // its call ends with the prompt
	}
	if moment != efrv1.Moment_MOMENT_CALL {
		return hook, nil
	}
	hook.Request.Transcript = told.Transcript
	if told.Subagent != "" {
		hook.Request.Transcript = strings.TrimSuffix(told.Transcript, ".jsonl") + "/subagents/agent-" + told.Subagent + ".jsonl"
	}
	return hook.withCall(told.Tool, told.Input)
}

func (h *Hook) withCall(tool string, given map[string]json.RawMessage) (*Hook, error) {
	translate, known := translations[tool]
	if watchesSocket := tool == "Monitor" && given["command"] == nil; !known || watchesSocket {
		return nil, nil
	}
	args, err := readArguments(given)
	if err != nil {
		return nil, fmt.Errorf("the input of %s: %w", tool, err)
	}
	if tool == "Bash" || tool == "Monitor" {
		h.command, h.given, h.Request.Redirectable = args.Command, given, true
	}
	name, fields := translate(args)
	encoded, err := json.Marshal(fields)
	h.Request.Tool, h.Request.Input = name, string(encoded)
	return h, err
}

// readArguments matches names exactly, as Claude Code does. Go's decoder would let "Command" stand in
// for "command", and efr would judge another line than the one that runs.
func readArguments(given map[string]json.RawMessage) (a arguments, err error) {
	for name, into := range map[string]*string{
		"command": &a.Command, "file_path": &a.FilePath, "notebook_path": &a.NotebookPath,
		"path": &a.Path, "pattern": &a.Pattern, "url": &a.URL,
	} {
		if raw, ok := given[name]; (ok && json.Unmarshal(raw, into) != nil) || strings.ContainsRune(*into, 0) {
			return a, fmt.Errorf("%s is not text", name)
		}
	}
	// What is written changes no verdict of the rules. It is for the user's hooks and guardrails.
	for name, into := range map[string]*string{"content": &a.Content, "old_string": &a.Old, "new_string": &a.New, "new_source": &a.NewSource} {
		_ = json.Unmarshal(given[name], into) // Claude Code refuses what is no text
	}
	if edits := given["edits"]; edits != nil {
		a.New = string(edits)
	}
	return a, nil
}
