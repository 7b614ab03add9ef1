package shell

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox"
	"github.com/efr-dev/efr/internal/sandbox/view"
)

// Session is the hidden shell of one conversation. It is safe for concurrent use.
type Session struct {
	manager      *Manager
	conversation string
	scratch      string
	preview      bool

	mu  sync.Mutex
	dir string
	// user holds what unconfined calls changed, and sandboxed what all calls changed.
	user, sandboxed record
	// past holds their earlier states, for a rewind.
	past []pastRecord
	// terminalEnv is the terminal's environment at the last prompt.
	terminalEnv variables
	tmp         string
	// spills are the files that hold long outputs, oldest first.
	spills []string
}

// Follow is told of each prompt. The hidden shell goes to the terminal's directory, so that no cd of the agent's
// chooses where a later turn runs. It changes the variables that the terminal has changed, and keeps the others.
func (s *Session) Follow(dir string, env []string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dir = dir
	now := parseVariables(env)
	for name := range differences(s.terminalEnv, now) {
		delete(s.user.variables, name)
		delete(s.sandboxed.variables, name)
	}
	s.terminalEnv = now
	return s.makeScratch()
}

func (s *Session) makeScratch() error {
	if s.preview {
		return nil
	}
	if err := os.MkdirAll(s.scratch, 0o700); err != nil {
		return fmt.Errorf("make $SCRATCH: %w", err)
	}
	return nil
}

// Dir is where the next call starts. It may have been deleted since.
func (s *Session) Dir() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dir
}

// Chdir moves the shell, such as back to where a paused call was decided.
func (s *Session) Chdir(dir string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dir = dir
}

// Scratch is the conversation's $SCRATCH.
func (s *Session) Scratch() string { return s.scratch }

// Tmp is the host directory that sandboxed calls see as /tmp, with its links resolved.
func (s *Session) Tmp() string {
	if s.preview {
		// Nothing lies there, as in the /tmp of a new conversation.
		return filepath.Join(s.manager.options.Paths.Sandbox(), "no-tmp")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tmp == "" {
		tmp := s.Box().Tmp()
		resolved, err := filepath.EvalSymlinks(tmp)
		if err != nil {
			return tmp // whoever opens it reports why it cannot be used
		}
		s.tmp = resolved
	}
	return s.tmp
}

// Box is the conversation's sandbox. It is closed when no call of the session has used it for a while.
func (s *Session) Box() *sandbox.Box { return s.manager.options.Sandbox.Box(s.conversation) }

// State is what a call's shell starts from.
type State struct {
	Dir string
	// Env holds NAME=value pairs.
	Env []string
	// Functions maps names to bodies.
	Functions map[string]string
}

// Start says which state a call is to have.
type Start struct {
	Dir string
	// Env is the environment of the user's terminal.
	Env []string
	// Sandboxed says that the call is confined, by the sandbox or by Landlock alone.
	Sandboxed bool
	// Fresh leaves out what earlier calls changed.
	Fresh bool
	// Attended says that a person sits at the call's terminal, so pagers and editors may run.
	Attended bool
}

// State returns the terminal's environment with the changes of earlier calls. What a confined call
// set is only in the state of a confined one. The sandbox puts stand-ins in the place of the terminal's secrets.
func (s *Session) State(start Start) State {
	env := parseVariables(start.Env)
	if start.Sandboxed {
		env["TMPDIR"] = "/tmp"
	}
	if !start.Attended {
		maps.Copy(env, unattended)
	}
	state := State{Dir: start.Dir}
	if !start.Fresh {
		env["TERM"] = "dumb"
		s.mu.Lock()
		changes := s.user
		if start.Sandboxed {
			changes = s.sandboxed
		}
		changes.applyTo(env)
		state.Functions = maps.Clone(changes.functions)
		s.mu.Unlock()
	}
	maps.DeleteFunc(env, func(name, _ string) bool { return changesMeaning(name) })
	env["SCRATCH"], env["PWD"] = s.scratch, start.Dir
	state.Env = env.list()
	return state
}

// Diverged reports whether a confined call has set something, so that a line can mean more there than outside.
func (s *Session) Diverged() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !maps.Equal(s.user.variables, s.sandboxed.variables) || !maps.Equal(s.user.functions, s.sandboxed.functions)
}

// remember records what a call changed between two states.
func (s *Session) remember(before, after State, placement rules.Placement) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.keepPast()()
	if after.Dir != before.Dir {
		s.dir = after.Dir
	}
	inside := placement != rules.AsUser
	for name, value := range differences(parseVariables(before.Env), parseVariables(after.Env)) {
		if isVolatile(name) {
			continue
		}
		if !inside {
			s.user.variables[name] = value
		}
		if !inside && view.SecretValue(name, value.text) {
			value.text, value.set = "", false
		}
		s.sandboxed.variables[name] = value
	}
	for name, body := range differences(before.Functions, after.Functions) {
		if !inside {
			s.user.define(name, body)
		}
		s.sandboxed.define(name, body)
	}
}
