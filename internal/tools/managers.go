package tools

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/catalog"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/shell"
)

// shellFunctions are the version managers that live as functions in the user's shell.
var shellFunctions = catalog.Collect(func(t catalog.Tool) []string {
	if t.ShellFunction == "" {
		return nil
	}
	return t.Programs
})

var nodePrograms = []string{"node", "npm", "npx", "pnpm", "yarn", "corepack"}

// missedFunction matches what zsh and bash say of an unknown name, in any language, and what the managers'
// programs say when they are asked for what only their function can do.
var missedFunction = regexp.MustCompile(`(?m)^zsh:.*: (\w+)$|: (\w+): command not found|` +
	`'(conda|mamba|micromamba) (?:shell )?(?:init|activate)\b|'(mamba|micromamba)' is running as a subprocess|^(pyenv|rbenv): shell integration not enabled`)

// managerNotes say where a line has missed a version manager that only the user's own shell has loaded.
func (l *shellLine) managerNotes(output string, placement rules.Placement) []string {
	runs := func(programs ...string) bool {
		return slices.ContainsFunc(l.effects, func(e rules.Effect) bool { return e.Command != nil && slices.Contains(programs, e.Command.Program) })
	}
	if !runs(slices.Concat(nodePrograms, shellFunctions)...) {
		return nil
	}
	for _, found := range missedFunction.FindAllStringSubmatch(output, 8) {
		if name := cmp.Or(found[1:]...); slices.Contains(shellFunctions, name) && runs(name) {
			note := "%s is a function of the user's shell, and this shell is not theirs; load it here with: %s"
			if l.streams != nil { // nothing lasts from one efr run to the next
				note = "%s is a function of your own shell, which efr run does not use; start the command line with: %s;"
			}
			return []string{fmt.Sprintf(note, name, catalog.Named(name).ShellFunction)}
		}
	}
	if l.streams != nil || !runs(nodePrograms...) || runs("nvm") {
		return nil
	}
	after := l.scope.Shell.State(shell.Start{Dir: l.scope.Dir, Env: l.scope.Env, Sandboxed: placement == rules.InSandbox})
	if note := UnloadedNVM(after.Env, l.scope.Paths.Home); note != "" {
		return []string{note}
	}
	return nil
}

// UnloadedNVM warns where the user has a Node of nvm's that PATH does not lead to, as when their shell loads
// nvm only at its first use. It returns "" otherwise.
func UnloadedNVM(env []string, home string) string {
	dir, _ := rules.LookupEnv(env, "NVM_DIR")
	dir = cmp.Or(dir, filepath.Join(home, ".nvm"))
	path, _ := rules.LookupEnv(env, "PATH")
	if strings.Contains(path, filepath.Join(dir, "versions")) {
		return ""
	}
	if installed, _ := os.ReadDir(filepath.Join(dir, "versions", "node")); len(installed) == 0 {
		return ""
	}
	return "the user has Node from nvm, which is not loaded here, so node may be another one; load it with: " + catalog.Named("nvm").ShellFunction
}
