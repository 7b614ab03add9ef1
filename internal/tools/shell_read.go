package tools

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/efr-dev/efr/internal/cmdline"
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
	// inside and outside are the states in which the line has been read.
	inside, outside *shell.State
}

// read finds the line's effects. In auto a line can mean one thing in the sandbox and another outside,
// where the variables, the functions and /tmp differ. One that is to leave is read both ways.
func (l *shellLine) read() (err error) {
	if l.scope.Policy.Mode == rules.Auto {
		if l.inside, l.effects, err = l.readIn(true); err != nil {
			return err
		}
		if rules.Decide(l.scope.Policy, l.effects).Placement == rules.InSandbox {
			return nil
		}
	}
	var effects []rules.Effect
	l.outside, effects, err = l.readIn(false)
	l.effects = append(l.effects, l.unjudged(effects)...)
	return err
}

func (l *shellLine) readIn(sandboxed bool) (*shell.State, []rules.Effect, error) {
	scope := l.scope
	state := scope.Shell.State(shell.Start{
		Dir: scope.nearestDir(scope.Dir, sandboxed), Env: scope.Env, Sandboxed: sandboxed, Fresh: l.streams != nil,
		Attended: l.streams != nil && l.streams.Terminal != nil && l.streams.Terminal.Raw,
	})
	if scope.Policy.Mode == rules.Auto && !sandboxed {
		state.Env = spawn.In(scope.Policy.Places).SearchPaths(state.Env)
	}
	view := scope.view(sandboxed)
	view.Dir, view.Env, view.Functions = state.Dir, state.Env, slices.Sorted(maps.Keys(state.Functions))
	asked, err := cmdline.Needs(l.needs, view)
	if err != nil {
		return nil, nil, fmt.Errorf("needs: %w", err)
	}
	return &state, append(cmdline.Read(l.Command, view), asked...), nil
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
	state := l.outside
	if sandboxed {
		state = l.inside
	}
	if state == nil {
		// The gate knew more than read did, and places the line elsewhere.
		var effects []rules.Effect
		var err error
		if state, effects, err = l.readIn(sandboxed); err != nil {
			return shell.State{}, err
		}
		if more := l.unjudged(effects); len(more) > 0 {
			return shell.State{}, fmt.Errorf("not run: where it was to run, the line would also %s; spell out its paths and variables", more[0])
		}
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
	view := cmdline.Context{Dir: "/", Places: s.Policy.Places, Daemon: os.Getpid()}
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
