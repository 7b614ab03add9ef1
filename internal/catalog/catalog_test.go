package catalog

import (
	"regexp"
	"slices"
	"testing"
)

func TestEachProgramHasOneEntry(t *testing.T) {
	seen := map[string]bool{}
	for _, tool := range Tools {
		for _, program := range tool.Programs {
			if seen[program] {
				t.Errorf("%s has two entries", program)
			}
			seen[program] = true
		}
	}
}

// A path in another spelling would name nothing, and a secret there would not be hidden.
func TestPathsAreWellSpelled(t *testing.T) {
	path := regexp.MustCompile(`^(~|\$\w+|)(/[\w.-]+)*(/\*)?$`)
	shared := regexp.MustCompile(`^\$XDG_(CACHE|DATA|STATE)_HOME/\w`)
	for _, tool := range Tools {
		for _, name := range slices.Concat(tool.AllSecrets(), tool.AllSettings(), tool.Protected, tool.Installs) {
			if !path.MatchString(name) {
				t.Errorf("%s: %q is no path", tool.Programs[0], name)
			}
		}
		for _, name := range tool.SharedCaches {
			if !shared.MatchString(name) {
				t.Errorf("%s: %q lies in no shared directory", tool.Programs[0], name)
			}
		}
	}
}

func TestEachLoginHasACommandThatAsksForIt(t *testing.T) {
	for _, tool := range Tools {
		if tool.Login != nil && (tool.Commands == nil || len(tool.Commands.Forms) == 0) {
			t.Errorf("no command of %s would be given its login", tool.Programs[0])
		}
	}
}
