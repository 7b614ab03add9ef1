package spawn

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

// SystemPath is a PATH of the system's own programs.
const SystemPath = "PATH=/usr/bin:/bin"

// Env returns an environment in which nothing points to a writable place: no activated venv, no
// NODE_OPTIONS=--require of a project's file, no config file of the project's.
func (t Trust) Env(env []string) []string {
	return slices.DeleteFunc(t.SearchPaths(env), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return name != "HOME" && t.mentionedIn(value)
	})
}

// SearchPaths takes the writable places out of the variables through which programs and libraries are
// found, and keeps all others. It is for a line that the user approved, in which $BUILD/x must not
// come to mean /x.
func (t Trust) SearchPaths(env []string) []string {
	var kept []string
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		switch {
		case name == "PATH":
		case !loadsCode(name):
			kept = append(kept, entry)
		default:
			if dirs := t.trustedIn(value); len(dirs) > 0 {
				kept = append(kept, name+"="+strings.Join(dirs, ":"))
			}
		}
	}
	return append(kept, t.path(env))
}

// loadsCode names the search paths of the dynamic loader, of the shell and of interpreters.
func loadsCode(variable string) bool {
	return slices.Contains([]string{
		"LD_LIBRARY_PATH", "LD_PRELOAD", "LD_AUDIT", "GCONV_PATH", "FPATH", "BASH_ENV", "GIT_EXEC_PATH",
		"PYTHONPATH", "NODE_PATH", "PERL5LIB", "RUBYLIB", "CLASSPATH",
	}, variable)
}

// path is env's PATH entry without the writable directories.
func (t Trust) path(env []string) string {
	path, _ := rules.LookupEnv(env, "PATH")
	dirs := t.trustedIn(path)
	if len(dirs) == 0 {
		return SystemPath // an empty PATH would mean the current directory
	}
	return "PATH=" + strings.Join(dirs, ":")
}

func (t Trust) trustedIn(list string) []string {
	return slices.DeleteFunc(filepath.SplitList(list), t.Writable)
}

// mentionedIn reports whether a variable's value names a writable place, alone or among other words.
func (t Trust) mentionedIn(value string) bool {
	spelledOut := func(root string) bool {
		return strings.HasSuffix(value, root) || strings.Contains(value, root+"/") ||
			strings.Contains(value, root+":") || strings.Contains(value, root+" ")
	}
	if slices.ContainsFunc(t.writable, spelledOut) {
		return true
	}
	words := strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(` :="'`, r) })
	return slices.ContainsFunc(words, func(word string) bool { return filepath.IsAbs(word) && t.Writable(word) })
}
