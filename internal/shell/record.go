package shell

import (
	"iter"
	"regexp"
	"slices"
	"strings"
)

// record holds what calls changed on top of the terminal's environment.
type record struct {
	variables map[string]value
	functions map[string]string
}

// value is a text, or the absence of one.
type value struct {
	text string
	set  bool
}

func newRecord() record { return record{map[string]value{}, map[string]string{}} }

func (r record) applyTo(env variables) {
	for name, v := range r.variables {
		if v.set {
			env[name] = v.text
		} else {
			delete(env, name)
		}
	}
}

func (r record) define(name string, body value) {
	if body.set {
		r.functions[name] = body.text
	} else {
		delete(r.functions, name)
	}
}

// differences yields each name whose value is another in after than in before.
func differences(before, after map[string]string) iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		for name, text := range after {
			if old, had := before[name]; (!had || old != text) && !yield(name, value{text, true}) {
				return
			}
		}
		for name := range before {
			if _, has := after[name]; !has && !yield(name, value{}) {
				return
			}
		}
	}
}

// variables is an environment by name.
type variables map[string]string

func parseVariables(env []string) variables {
	v := make(variables, len(env))
	for _, entry := range env {
		if name, text, ok := strings.Cut(entry, "="); ok && name != "" {
			v[name] = text
		}
	}
	return v
}

func (v variables) list() []string {
	env := make([]string, 0, len(v))
	for name, text := range v {
		env = append(env, name+"="+text)
	}
	slices.Sort(env)
	return env
}

// unattended keeps tools from waiting for a person. Git takes the message that it proposes, so a merge
// or a rebase goes on; any other editor fails.
var unattended = variables{
	"PAGER": "cat", "GIT_PAGER": "cat", "MANPAGER": "cat", "SYSTEMD_PAGER": "cat", "GH_PAGER": "cat",
	"AWS_PAGER": "", "LESS": "-dEX", "MORE": "-e",
	"EDITOR": "false", "VISUAL": "false", "GIT_EDITOR": "true", "GIT_SEQUENCE_EDITOR": "true",
}

// changesMeaning reports whether a variable would make `cd` or `bash -c` do other than the line says.
func changesMeaning(name string) bool {
	return name == "CDPATH" || name == "BASH_ENV" || strings.HasPrefix(name, "BASH_FUNC_")
}

// isVolatile reports whether a variable is one that a shell sets by itself, or cannot hand back.
func isVolatile(name string) bool {
	return slices.Contains([]string{"_", "PWD", "OLDPWD", "SHLVL", "LINES", "COLUMNS"}, name) || !variableName.MatchString(name)
}

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	functionName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_:.-]*$`)
	// zsh runs these functions although no line names them, and the last ones start the line itself.
	hookName = regexp.MustCompile(`^(TRAP.*|chpwd|precmd|preexec|periodic|zshexit|zshaddhistory|zsh_directory_name|` +
		`command_not_found_handler|builtin|zsh|_efr_.*)$`)
)

// lasts reports whether a function is kept for later calls.
func lasts(name string) bool { return functionName.MatchString(name) && !hookName.MatchString(name) }
