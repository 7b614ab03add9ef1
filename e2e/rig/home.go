package rig

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/model"
)

// Home is a throwaway home with its own efrd, which the first command starts.
type Home struct {
	Dir string
	// Env is the environment of every command. A later entry wins, so append to change it.
	Env []string
	t   testing.TB
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// NewHome makes a home that is removed, with its daemon, when the test ends.
func NewHome(t testing.TB) *Home {
	t.Helper()
	return NewHomeIn(t, TempRoot, "home")
}

// NewHomeIn is [NewHome] with a given name, in a new folder below parent.
func NewHomeIn(t testing.TB, parent, name string) *Home {
	t.Helper()
	root, err := os.MkdirTemp(parent, "efr-")
	Must(t, err)
	h := &Home{Dir: filepath.Join(root, name), t: t}
	h.Env = Environ(h.Dir)
	Must(t, PrepareHome(h.Dir))
	t.Cleanup(func() {
		if err := errors.Join(StopDaemon(h.Env), RemoveAll(root)); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			t.Logf("the home was %s", h.Dir)
		}
	})
	t.Cleanup(func() {
		if log, err := os.ReadFile(h.Path(".local/state/efr/efrd.log")); err == nil && t.Failed() {
			t.Logf("efrd.log:\n%s", log)
		}
	})
	return h
}

// personal matches the variables that would tie a test to the files, keys, services and terminal of
// whoever runs it. The rest stay, since package managers may need them to reach their registries.
var personal = regexp.MustCompile(`^(XDG_|EFR_|OPENAI_|ANTHROPIC_|OLLAMA_|TMUX|KITTY_|WEZTERM_|LC_|SSH_|DBUS_|PYENV_|` +
	`CLAUDE_|CODEX_|GH_|GITHUB_TOKEN|GNUPGHOME|GIT_(DIR|WORK_TREE|INDEX_FILE|CONFIG|AUTHOR|COMMITTER)|` +
	`(SHELL|TERM|COLORTERM|NO_COLOR|COLUMNS|LINES|LANG|LANGUAGE|EDITOR|VISUAL|BROWSER|DISPLAY|WAYLAND_DISPLAY|` +
	`HOME|PATH|PWD|OLDPWD|TMPDIR|ZDOTDIR|GOCACHE|GOMODCACHE|GOPATH|GOENV|CARGO_HOME|VIRTUAL_ENV|MAKEFLAGS|MAKELEVEL|MFLAGS)=)`)

// Environ is the environment of a terminal in a throwaway home, with efr's programs on PATH. Without
// SHELL, tmux would start the account's login shell, and that of nobody is nologin.
func Environ(home string) []string {
	path := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		_, err := os.Stat(dir)
		return err != nil
	})
	inherited := slices.DeleteFunc(model.WithoutKeys(&config.Config{}, os.Environ()), personal.MatchString)
	return append(inherited,
		"HOME="+home, "PATH="+Bin("")+":"+strings.Join(path, ":"), "EFR_TERMINAL=test",
		"SHELL=/bin/sh", "TERM=xterm-256color", "LANG=C.UTF-8")
}

// PrepareHome gives a home the little that tests take for granted, where it has none: a git identity, and
// a go that starts no telemetry process, which would write to the home while that is being removed.
func PrepareHome(home string) error {
	for name, text := range map[string]string{
		".gitconfig":                "[user]\n\tname = Test\n\temail = test@example.org\n[init]\n\tdefaultBranch = main\n",
		".config/go/telemetry/mode": "off",
	} {
		file := filepath.Join(home, name)
		_, err := os.Stat(file)
		if errors.Is(err, fs.ErrNotExist) {
			err = errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(text), 0o644))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// StopDaemon stops the daemon of an environment, if one runs.
func StopDaemon(env []string) error {
	if _, err := os.Stat(Bin("efr")); err != nil {
		return err
	}
	cmd := exec.Command(Bin("efr"), "daemon", "stop")
	cmd.Env = env
	if out, err := cmd.CombinedOutput(); err != nil {
		return errors.Join(err, errors.New(string(out)))
	}
	return nil
}

// Path joins names to the home.
func (h *Home) Path(names ...string) string {
	return filepath.Join(append([]string{h.Dir}, names...)...)
}

func (h *Home) abs(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return h.Path(path)
}

// Write writes a file, with its folders. A relative path starts at the home. A script is executable.
func (h *Home) Write(path, text string) {
	h.t.Helper()
	mode := fs.FileMode(0o644)
	if strings.HasPrefix(text, "#!") {
		mode = 0o755
	}
	Must(h.t, os.MkdirAll(filepath.Dir(h.abs(path)), 0o755))
	Must(h.t, os.WriteFile(h.abs(path), []byte(text), mode))
}

// Read returns a file's text. A relative path starts at the home.
func (h *Home) Read(path string) string {
	h.t.Helper()
	data, err := os.ReadFile(h.abs(path))
	Must(h.t, err)
	return string(data)
}

// Exists reports whether anything is at a path. A relative path starts at the home.
func (h *Home) Exists(path string) bool {
	_, err := os.Lstat(h.abs(path))
	return err == nil
}

// Config replaces config.toml.
func (h *Home) Config(text string) {
	h.t.Helper()
	h.Write(".config/efr/config.toml", text)
}

// Project makes a git repository with the files committed, registers it, and returns its root.
func (h *Home) Project(name string, files map[string]string) string {
	h.t.Helper()
	root := h.abs(name)
	Must(h.t, os.MkdirAll(root, 0o755))
	for file, text := range files {
		h.Write(filepath.Join(root, file), text)
	}
	h.Sh(root, "git init -q && git add -A && git commit -qm init --allow-empty && efr project add")
	return root
}

// Command prepares a command in the home's environment. A relative dir starts at the home.
func (h *Home) Command(dir, program string, args ...string) *exec.Cmd {
	if program == "efr" || program == "efrd" {
		program = Bin(program)
	}
	cmd := exec.Command(program, args...)
	cmd.Dir = h.abs(dir)
	cmd.Env = append(slices.Clone(h.Env), "PWD="+cmd.Dir)
	return cmd
}

// Run runs a prepared command to its end.
func (h *Home) Run(cmd *exec.Cmd) Result {
	h.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	var exit *exec.ExitError
	if err := cmd.Run(); err != nil && !errors.As(err, &exit) {
		h.t.Errorf("%s: %v", cmd, err)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// Efr runs efr with no terminal, whatever its exit code.
func (h *Home) Efr(dir string, args ...string) Result {
	h.t.Helper()
	return h.Run(h.Command(dir, "efr", args...))
}

// MustEfr runs efr, ends the test unless it succeeds, and returns its standard output.
func (h *Home) MustEfr(dir string, args ...string) string {
	h.t.Helper()
	return h.succeed(h.Command(dir, "efr", args...))
}

// Sh runs a script as the user, ends the test unless it succeeds, and returns its standard output.
func (h *Home) Sh(dir, script string) string {
	h.t.Helper()
	return h.succeed(h.Command(dir, "sh", "-ec", script))
}

func (h *Home) succeed(cmd *exec.Cmd) string {
	h.t.Helper()
	got := h.Run(cmd)
	if got.Code != 0 {
		h.t.Fatalf("%q: exit code %d\n%s%s", cmd.Args, got.Code, got.Stdout, got.Stderr)
	}
	return got.Stdout
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits for something to become true. Its limit only ends a test that would hang.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for limit := time.Now().Add(patience()); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
