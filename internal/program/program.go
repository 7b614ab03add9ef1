// Package program runs the programs that the user's config names: hooks, guardrails, tools and servers.
//
//	output, err := host.Run(ctx, []string{"my-policy"}, input, program.Limits{Time: time.Second, Bytes: 4096})
//
// They are started as calls are, so their whole tree ends with them and none of it can answer a
// question at efrd's socket. They are trusted to run, not to behave: time and output are bounded.
package program

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox"
)

// Host starts programs as the user, outside the sandbox. They start in the home directory and with a
// [SafePath], since interpreters load code from both, and a sandboxed call may have written the project.
type Host struct {
	Box    *sandbox.Box
	Places *rules.Places
	// Env is the environment of the user's terminal.
	Env []string
}

// Start starts a command with files as its standard streams. It is killed when ctx ends.
func (h Host) Start(ctx context.Context, command []string, files []*os.File) (*sandbox.Process, error) {
	env := append(SafePath(h.Env, h.Places), "PWD="+h.Places.Home)
	argv, err := Find(command, env, h.Places)
	if err != nil {
		return nil, err
	}
	return h.Box.Start(ctx,
		sandbox.Command{Argv: argv, Env: env, Dir: h.Places.Home, Files: files},
		sandbox.Confinement{Placement: rules.AsUser})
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
		_, err := exec.LookPath(argv[0])
		return argv, err
	}
	path, _ := rules.LookupEnv(env, "PATH")
	for _, dir := range filepath.SplitList(path) {
		if file, err := exec.LookPath(filepath.Join(dir, argv[0])); err == nil && filepath.IsAbs(dir) {
			argv[0] = file
			return argv, nil
		}
	}
	return nil, fmt.Errorf("%s is not on PATH, or only where the agent can write; install it or give its full path in config.toml", argv[0])
}

// SafePath returns env with only those entries of PATH that no sandboxed call can have written.
func SafePath(env []string, places *rules.Places) []string {
	path, _ := rules.LookupEnv(env, "PATH")
	dirs := slices.DeleteFunc(filepath.SplitList(path), func(dir string) bool {
		target, err := filepath.EvalSymlinks(dir)
		return err != nil || !filepath.IsAbs(dir) || agentWrites(target, places) || agentWrites(filepath.Clean(dir), places)
	})
	if len(dirs) == 0 {
		dirs = []string{"/usr/bin", "/bin"} // an empty PATH would mean the current directory
	}
	env = slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return strings.HasPrefix(entry, "PATH=") })
	return append(env, "PATH="+strings.Join(dirs, ":"))
}

// agentWrites counts every project, as an earlier turn may have run in any. One that holds the home
// does not count: auto never runs in it.
func agentWrites(dir string, places *rules.Places) bool {
	return slices.ContainsFunc(slices.Concat(places.Writable(), places.Projects), func(root string) bool {
		return rules.Within(dir, root) && !rules.Within(places.Home, root)
	})
}
