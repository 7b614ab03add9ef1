package tools

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/efr-dev/efr/internal/cmdline"
	"github.com/efr-dev/efr/internal/cmdline/machine"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/shell"
	"github.com/efr-dev/efr/internal/spawn"
)

// shellLine is one call of the shell tool.
type shellLine struct {
	ShellInput
	needs   rules.Grant
	scope   *Scope
	streams *shell.Streams

	effects []rules.Effect
	// inside, landlocked and outside are the states in which the line has been read, one for each placement.
	inside, landlocked, outside *shell.State
}

// read returns those effects of the line, in the sandbox or outside it, that no earlier reading has found.
// It can mean another thing in each, since the variables, the functions and /tmp differ.
func (l *shellLine) read(sandboxed bool) ([]rules.Effect, error) {
	scope := l.scope
	start := shell.Start{
		Dir: scope.nearestDir(scope.Dir, sandboxed), Env: scope.Env, Sandboxed: true, Fresh: l.streams != nil,
		Attended: l.streams != nil && l.streams.Terminal != nil && l.streams.Terminal.Raw,
	}
	confined := scope.Shell.State(start)
	if sandboxed {
		l.inside = &confined
		return l.readIn(confined, true)
	}
	start.Sandboxed = false
	outside := scope.Shell.State(start)
	if scope.Policy.Mode == rules.Auto {
		outside.Env = spawn.In(scope.Policy.Places).SearchPaths(outside.Env)
		confined.Env = spawn.In(scope.Policy.Places).SearchPaths(confined.Env)
	}
	l.landlocked, l.outside = &confined, &outside
	effects, err := l.readIn(outside, false)
	if err != nil || start.Fresh || !scope.Shell.Diverged() || rules.RunsUnread(effects) {
		return effects, err
	}
	// A line that is held to reading is a confined one, and starts from what those have set.
	more, err := l.readIn(confined, false)
	return append(effects, more...), err
}

func (l *shellLine) readIn(state shell.State, sandboxed bool) ([]rules.Effect, error) {
	scope := l.scope
	view := scope.view(sandboxed)
	view.Dir, view.Env, view.Functions = state.Dir, state.Env, slices.Sorted(maps.Keys(state.Functions))
	asked, err := cmdline.Needs(l.needs, view)
	if err != nil {
		return nil, fmt.Errorf("needs: %w", err)
	}
	effects := append(cmdline.Read(l.Command, view), asked...)
	switch words := rules.LiteralWords(l.Command, scope.Policy.Places.Home); {
	case scope.Policy.Mode == rules.Auto:
		spawn.MarkPlain(l.Command, scope.Policy.Places, effects)
		spawn.MarkConfirmed(l.Command, scope.Policy.Places, spawn.Shell{Dir: view.Dir, Env: view.Env, Functions: view.Functions}, effects)
	case len(words) > 0 && (words[0] == "export" || words[0] == "unset") && !slices.Contains(view.Functions, words[0]):
		for i := range effects {
			effects[i].OnlySets = true
		}
	}
	effects = l.unjudged(effects)
	l.effects = append(l.effects, effects...)
	return effects, nil
}

// plainState is what a [rules.PlainCommand] starts from: the terminal's variables, less all that lead to
// a place that a call can write.
func (s *Scope) plainState(dir string) shell.State {
	return s.Shell.State(shell.Start{Dir: dir, Env: spawn.In(s.Policy.Places).Env(s.Env), Sandboxed: true, Fresh: true})
}

// unjudged returns those of the effects that the call does not have yet.
func (l *shellLine) unjudged(effects []rules.Effect) []rules.Effect {
	known := map[string][]rules.Effect{}
	for _, effect := range l.effects {
		known[effect.String()] = append(known[effect.String()], effect)
	}
	return slices.DeleteFunc(effects, func(effect rules.Effect) bool {
		return slices.ContainsFunc(known[effect.String()], func(other rules.Effect) bool { return reflect.DeepEqual(effect, other) })
	})
}

// stateFor returns the state in which the line was judged for a placement. Its error says why the line
// must not run there.
func (l *shellLine) stateFor(placement rules.Placement) (shell.State, error) {
	sandboxed := placement == rules.InSandbox
	state := map[rules.Placement]*shell.State{rules.InSandbox: l.inside, rules.Landlocked: l.landlocked, rules.AsUser: l.outside}[placement]
	if state == nil {
		return shell.State{}, errors.New("not run: the line was not read for the place where it was to run")
	}
	switch dir := l.scope.Dir; {
	case state.Dir == dir:
	case !sandboxed && l.inside != nil && l.inside.Dir == dir:
		return shell.State{}, fmt.Errorf("not run: the line must run outside the sandbox, and %s exists only inside it; "+
			"work in $SCRATCH or the project", dir)
	case slices.ContainsFunc(l.effects, func(e rules.Effect) bool { return e.Kind == rules.Delete }):
		// `rm -rf *` was not meant for the directory above.
		if l.streams == nil {
			l.scope.Shell.Chdir(state.Dir)
		}
		return shell.State{}, fmt.Errorf("not run: the line deletes, and its directory %s is not there; the nearest one is %s", dir, state.Dir)
	}
	return *state, nil
}

// view is how the disk looks to a call in the sandbox, or outside it.
func (s *Scope) view(sandboxed bool) cmdline.Context {
	view := cmdline.Context{Dir: "/", Places: s.Policy.Places, Machine: machine.New(s.Policy.Places), Daemon: os.Getpid()}
	if sandboxed {
		view.Tmp = s.Shell.Tmp()
	}
	return view
}

// nearestDir returns dir, or if a call cannot enter that, the nearest directory above that it can.
func (s *Scope) nearestDir(dir string, sandboxed bool) string {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		// The final dot makes stat fail on a file, and on a directory that may not be searched.
		if path, err := cmdline.Resolve(dir, true, s.view(sandboxed)); err == nil {
			if _, err := os.Stat(path.OnHost + "/."); err == nil {
				return dir
			}
		}
	}
	return "/"
}
