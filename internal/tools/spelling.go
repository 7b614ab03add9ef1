package tools

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/efr-dev/efr/internal/shellquote"
)

// A spelling is how other agents write the calls of one of efr's tools. Models are trained on those.
type spelling struct {
	names []string
	// fields gives efr's name of a field, or "" for one that has no bearing on what a call does.
	fields map[string]string
}

var spellings = map[string]spelling{
	"shell": {
		[]string{"bash", "sh", "zsh", "exec_command", "shell_command", "run_shell_command", "run_terminal_cmd", "execute_command", "execute_bash"},
		map[string]string{
			"cmd": "command", "cwd": "workdir", "dir_path": "workdir", "directory": "workdir",
			"run_in_background": "background", "is_background": "background", "timeout_seconds": "timeout_s",
			"justification": "", "yield_time_ms": "", "max_output_tokens": "",
		},
	},
	"read_file":  {[]string{"read", "view", "view_file", "view_image"}, nil},
	"write_file": {[]string{"write", "create_file", "write_to_file"}, map[string]string{"file_text": "content", "contents": "content"}},
	"edit": {
		[]string{"edit_file", "str_replace", "replace"},
		map[string]string{
			"old_string": "old", "old_str": "old", "old_text": "old", "oldString": "old", "oldText": "old",
			"new_string": "new", "new_str": "new", "new_text": "new", "newString": "new", "newText": "new",
			"replace_all": "all", "replaceAll": "all", "instruction": "",
		},
	},
	"apply_patch": {[]string{"applypatch"}, map[string]string{"input": "patch", "diff": "patch", "patchText": "patch"}},
	"web_fetch":   {[]string{"webfetch", "fetch"}, map[string]string{"prompt": ""}},
	"jobs":        {nil, map[string]string{"action": "op", "job_id": "id", "chars": "input"}},
	"delegate":    {[]string{"task", "agent"}, map[string]string{"prompt": "task", "subagent_type": ""}},
	"checklist":   {[]string{"todowrite", "todo_write", "update_plan"}, map[string]string{"todos": "items", "plan": "items"}},
}

// sharedFields are spelled so in any of those tools.
var sharedFields = map[string]string{
	"file_path": "path", "filePath": "path", "absolute_path": "path", "target_file": "path", "filename": "path",
	"description": "", "explanation": "",
}

// Respell returns a call in efr's own words, which is what the gate, the hooks and the log then get. A tool
// of the list keeps its name, and an input that could be read in two ways stays as it is, to be refused.
func Respell(available []Tool, name, input string) (_, _ string) {
	if _, isOwn := spellings[name]; !isOwn && Named(available, name) == nil {
		for own, other := range spellings {
			if lower := strings.ToLower(name); lower == own || slices.Contains(other.names, lower) {
				name = own
			}
		}
	}
	var patching struct{ Command []string }
	if name == "shell" && json.Unmarshal([]byte(input), &patching) == nil && len(patching.Command) == 2 && patching.Command[0] == "apply_patch" {
		return "apply_patch", string(plainJSON(map[string]json.RawMessage{"patch": plainJSON(patching.Command[1])}))
	}
	other, known := spellings[name]
	fields, err := objectFields([]byte(input))
	if !known || err != nil {
		return name, input
	}
	respelled, changed := map[string]json.RawMessage{}, false
	for field, value := range fields {
		own, newValue := other.respell(name, field, value)
		if respelled[own] != nil {
			return name, input
		}
		changed = changed || own != field || string(newValue) != string(value)
		if own != "" {
			respelled[own] = newValue
		}
	}
	if changed {
		input = string(plainJSON(respelled))
	}
	return name, input
}

func (s spelling) respell(tool, field string, value json.RawMessage) (string, json.RawMessage) {
	for _, names := range []map[string]string{s.fields, sharedFields} {
		if own, found := names[field]; found {
			field = own
		}
	}
	switch tool + " " + field {
	case "shell timeout", "shell timeout_ms":
		// No command is meant to get less than half a second, so a small timeout is in seconds.
		const leastMilliseconds = 500
		var n float64
		if json.Unmarshal(unquoted(value, reflect.Float64), &n) == nil && (n >= leastMilliseconds || field == "timeout_ms") {
			value = json.RawMessage(strconv.FormatFloat(n/1000, 'f', -1, 64))
		}
		return "timeout_s", value
	case "shell dangerouslyDisableSandbox", "shell with_escalated_permissions", "shell sandbox_permissions":
		if string(value) == "true" || string(value) == `"require_escalated"` {
			return "needs", json.RawMessage(`{"outside":true}`)
		}
		return "", value
	case "shell command":
		var words []string
		if json.Unmarshal(value, &words) == nil && len(words) > 0 {
			value = plainJSON(lineOf(words))
		}
	case "checklist items":
		value = respellItems(value)
	}
	return field, value
}

// lineOf returns the command line for a program and its arguments. Of ["bash", "-lc", LINE] it is LINE.
func lineOf(words []string) string {
	isShell := slices.Contains([]string{"bash", "sh", "zsh"}, filepath.Base(words[0]))
	if isShell && len(words) == 3 && (words[1] == "-c" || words[1] == "-lc") {
		return words[2]
	}
	return shellquote.Join(words)
}

func respellItems(value json.RawMessage) json.RawMessage {
	var items []struct{ Content, Step, Status string }
	if json.Unmarshal(value, &items) != nil || len(items) == 0 || items[0].Status == "" {
		return value
	}
	states := map[string]string{"pending": "todo", "in_progress": "doing", "completed": "done"}
	var own []map[string]string
	for _, item := range items {
		own = append(own, map[string]string{"text": item.Content + item.Step, "state": states[item.Status]})
	}
	return plainJSON(own)
}

// plainJSON leaves <, > and & as they are, since a guardrail's pattern looks for those.
func plainJSON[T string | []map[string]string | map[string]json.RawMessage](value T) json.RawMessage {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // these types always encode
	return json.RawMessage(strings.TrimSpace(text.String()))
}
