// Package spawn is the only place where efrd finds and starts a program.
//
//	git, err := spawn.In(places).Command(ctx, env, "git", "config", "--list")
//	listing, err := git.Output()
//
// What efrd starts runs with all of the user's rights, so no sandboxed call may have a say in it: not
// through the program's file, its interpreter, a directory on PATH, a variable or the working directory.
// The package cannot know which further files a program reads. A caller that sets Dir to a project must
// know that the program runs nothing from there.
package spawn

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Cmd is a program that is ready to start.
type Cmd = exec.Cmd

// ExitError says that a program ran and failed.
type ExitError = exec.ExitError

// Program is an executable that may run unconfined. Only this package makes one.
type Program struct{ path string }

// Path is where the program lies.
func (p Program) Path() string { return p.path }

// Command prepares the program, in / and with no environment. It is killed when ctx ends.
func (p Program) Command(ctx context.Context, args ...string) *Cmd {
	cmd := exec.CommandContext(ctx, p.path, args...)
	cmd.Dir, cmd.Env = "/", []string{} // nil would hand on efrd's own
	return cmd
}

// Command finds a program on env's PATH, and prepares it with what [Trust.Env] leaves of env.
func (t Trust) Command(ctx context.Context, env []string, name string, args ...string) (*Cmd, error) {
	program, err := t.Find(name, env)
	if err != nil {
		return nil, err
	}
	cmd := program.Command(ctx, args...)
	cmd.Env = t.Env(env)
	return cmd, nil
}

// Find returns the first program of a name on env's PATH that no sandboxed call can have written. An
// absolute name is held to the same.
func (t Trust) Find(name string, env []string) (Program, error) {
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		candidates = nil
		for _, dir := range filepath.SplitList(strings.TrimPrefix(t.path(env), "PATH=")) {
			candidates = append(candidates, dir+"/"+name)
		}
	}
	for _, file := range candidates {
		if _, err := exec.LookPath(file); err == nil && !t.Writable(file) && !t.interpreterIsWritable(file) {
			return Program{file}, nil
		}
	}
	return Program{}, fmt.Errorf("%s is not on PATH, or only where the agent can write", name)
}

// interpreterIsWritable reports whether a script starts with a line such as #!/project/.venv/bin/python.
func (t Trust) interpreterIsWritable(script string) bool {
	const longestLine = 256 // the kernel reads no more
	file, err := os.Open(script)
	if err != nil {
		return false // no interpreter could read it either
	}
	defer file.Close()
	line, _ := bufio.NewReader(io.LimitReader(file, longestLine)).ReadString('\n')
	words, isScript := strings.CutPrefix(line, "#!")
	return isScript && slices.ContainsFunc(strings.Fields(words), func(word string) bool {
		return strings.Contains(word, "/") && t.Writable(word)
	})
}

// Protected returns a program that the table of places keeps from being written wherever it lies: one
// of efr's own, or one that the config names by its full path.
func Protected(path string) (Program, error) {
	if !filepath.IsAbs(path) {
		return Program{}, fmt.Errorf("%s is no full path", path)
	}
	if _, err := exec.LookPath(path); err != nil {
		return Program{}, err
	}
	return Program{path}, nil
}
