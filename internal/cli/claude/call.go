// Package claude translates between Claude Code's PreToolUse hook and efr's tools and rulings.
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
)

const (
	event = "PreToolUse"
	// maxInput is far above what a model writes in one call.
	maxInput = 16 << 20
)

// Call is a tool call of Claude Code as the call of efr's that has the same effects.
type Call struct {
	Tool  string
	Input string
	// Dir is Claude Code's working directory.
	Dir string

	// command is set for a tool that runs a command line, and given is all of that tool's input.
	command string
	given   map[string]json.RawMessage
}

// arguments are the fields of Claude Code's tools that efr reads.
type arguments struct {
	Command, FilePath, NotebookPath, Path, Pattern, URL string
}

type input = map[string]string

// translations give, for each tool of Claude Code's that efr can judge, efr's tool and its input.
// What is written does not change a decision, so an edit's text is a stand-in.
var translations = map[string]func(arguments) (string, input){
	"Bash":         runs,
	"Monitor":      runs,
	"Read":         func(a arguments) (string, input) { return "read_file", input{"path": a.FilePath} },
	"Write":        func(a arguments) (string, input) { return "write_file", input{"path": a.FilePath, "content": ""} },
	"Edit":         func(a arguments) (string, input) { return edits(a.FilePath) },
	"MultiEdit":    func(a arguments) (string, input) { return edits(a.FilePath) },
	"NotebookEdit": func(a arguments) (string, input) { return edits(a.NotebookPath) },
	"WebFetch":     func(a arguments) (string, input) { return "web_fetch", input{"url": a.URL} },
	"Grep":         func(a arguments) (string, input) { return "shell", input{"command": "grep -r . " + operand(a.Path)} },
	"Glob":         func(a arguments) (string, input) { return "shell", input{"command": "find " + operand(globRoot(a))} },
	"LS":           func(a arguments) (string, input) { return "shell", input{"command": "ls " + operand(a.Path)} },
}

func runs(a arguments) (string, input) { return "shell", input{"command": a.Command} }

func edits(file string) (string, input) {
	return "edit", input{"path": file, "old": "old", "new": "new"}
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
		return "~/" + quote("."+file[1:])
	}
	if !path.IsAbs(file) {
		file = "./" + file
	}
	return quote(file)
}

// ReadCall reads the hook's input. It returns nil for a tool of which efr knows nothing, which is
// then left to Claude Code's own permissions.
func ReadCall(r io.Reader) (*Call, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxInput+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxInput {
		return nil, fmt.Errorf("the call is larger than %d MiB; make it in parts", maxInput>>20)
	}
	var hook struct {
		Event string                     `json:"hook_event_name"`
		Dir   string                     `json:"cwd"`
		Tool  string                     `json:"tool_name"`
		Input map[string]json.RawMessage `json:"tool_input"`
	}
	if err := json.Unmarshal(data, &hook); err != nil || hook.Tool == "" {
		return nil, errors.New("standard input is not the JSON of a PreToolUse hook; efr hook claude --print-settings shows how to set the hook up")
	}
	if hook.Event != "" && hook.Event != event {
		return nil, fmt.Errorf("this hook answers %s, not %s; efr hook claude --print-settings shows how to set it up", event, hook.Event)
	}
	translate, known := translations[hook.Tool]
	_, hasCommand := hook.Input["command"]
	if !known || hook.Tool == "Monitor" && !hasCommand { // it then watches a WebSocket
		return nil, nil
	}
	args, err := readArguments(hook.Input)
	if err != nil {
		return nil, fmt.Errorf("the input of %s: %w", hook.Tool, err)
	}
	tool, fields := translate(args)
	encoded, err := json.Marshal(fields)
	call := &Call{Tool: tool, Input: string(encoded), Dir: hook.Dir}
	if hook.Tool == "Bash" || hook.Tool == "Monitor" {
		call.command, call.given = args.Command, hook.Input
	}
	return call, err
}

// readArguments matches names exactly, as Claude Code does. Go's decoder would let "Command" stand in
// for "command", and efr would judge another line than the one that runs.
func readArguments(given map[string]json.RawMessage) (a arguments, err error) {
	for name, into := range map[string]*string{
		"command": &a.Command, "file_path": &a.FilePath, "notebook_path": &a.NotebookPath,
		"path": &a.Path, "pattern": &a.Pattern, "url": &a.URL,
	} {
		if raw, ok := given[name]; ok && json.Unmarshal(raw, into) != nil || strings.ContainsRune(*into, 0) {
			return a, fmt.Errorf("%s is not text", name)
		}
	}
	return a, nil
}

// ModeFor is the mode to decide the call in. Claude Code's own file tools run outside the sandbox and
// see the real /tmp, so auto gives them no more than cautious does.
func (c *Call) ModeFor(mode efrv1.Mode) efrv1.Mode {
	if mode == efrv1.Mode_MODE_AUTO && c.given == nil && c.Tool != "web_fetch" {
		return efrv1.Mode_MODE_CAUTIOUS
	}
	return mode
}
