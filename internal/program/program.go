// Package program runs the programs that the user's config names: hooks, guardrails, tools and servers.
//
//	output, err := host.Run(ctx, []string{"my-policy"}, input, program.Limits{Time: time.Second, Bytes: 4096})
//
// They are started as calls are, so their whole tree ends with them and none of it can answer a
// question at efrd's socket. They are trusted to run, not to behave: time and output are bounded.
package program

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/catalog"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox"
	"github.com/efr-dev/efr/internal/spawn"
)

// Host starts programs as the user, outside the sandbox. They start in the home directory and with
// [spawn.Trust.Env], since interpreters load code from both, and a sandboxed call may have written the project.
type Host struct {
	Box    *sandbox.Box
	Places *rules.Places
	// Env is the environment of the user's terminal.
	Env []string
}

// Start starts a command with files as its standard streams. It is killed when ctx ends.
func (h Host) Start(ctx context.Context, command []string, files []*os.File) (*sandbox.Process, error) {
	return h.StartFor(ctx, "", command, files)
}

// launchers take packages, settings or code from the directory that they start in.
var launchers = append(strings.Fields("env sh bash zsh"), catalog.Collect(func(t catalog.Tool) []string {
	if !t.LoadsFromDir {
		return nil
	}
	return t.Programs
})...)

// StartFor is [Host.Start] in a project, if there is one. A command that could load code from there starts
// at home all the same, and each of its words that names a folder of the project's is spelled out.
func (h Host) StartFor(ctx context.Context, project string, command []string, files []*os.File) (*sandbox.Process, error) {
	argv, err := Find(command, h.Env, h.Places)
	if err != nil {
		return nil, err
	}
	dir, env := cmp.Or(project, h.Places.Home), spawn.In(h.Places).Env(h.Env)
	namesFile := func(word string) bool {
		return filepath.IsLocal(word) && (isFile(filepath.Join(dir, word)) || isFile(filepath.Join(h.Places.Home, word)))
	}
	switch {
	case project == "":
	case slices.Contains(launchers, filepath.Base(argv[0])), slices.ContainsFunc(argv[1:], namesFile):
		dir = h.Places.Home
		for i, word := range argv {
			if path := filepath.Join(project, word); (word == "." || strings.HasPrefix(word, "./")) && !namesFile(word) {
				argv[i] = path
			}
		}
	default:
		env = append(env, "PYTHONSAFEPATH=1") // or python -m would import from the project
	}
	return h.Box.Start(ctx,
		sandbox.Command{Argv: argv, Env: append(env, "PWD="+dir), Dir: dir, Files: files},
		sandbox.Confinement{Placement: rules.AsUser})
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

// Run gives a command its input and waits for its end.
func (h Host) Run(ctx context.Context, command []string, input []byte, limits Limits) (Output, error) {
	return Capture(ctx, input, limits, func(ctx context.Context, files []*os.File) (*sandbox.Process, error) {
		return h.Start(ctx, command, files)
	})
}

// Find returns a command with its program's absolute path first, and "~/" expanded in every word.
func Find(command, env []string, places *rules.Places) ([]string, error) {
	argv := slices.Clone(command)
	for i, word := range argv {
		if strings.HasPrefix(word, "~/") || strings.HasPrefix(word, "$HOME/") {
			argv[i] = places.Expand(word)
		}
	}
	if filepath.IsAbs(argv[0]) {
		_, err := spawn.Protected(argv[0])
		return argv, err
	}
	found, err := spawn.In(places).Find(argv[0], env)
	if err != nil {
		return nil, fmt.Errorf("%w; install it or give its full path in config.toml", err)
	}
	argv[0] = found.Path()
	return argv, nil
}
