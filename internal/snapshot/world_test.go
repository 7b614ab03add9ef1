package snapshot

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/snapshot/index"
	"github.com/efr-dev/efr/internal/snapshot/journal"
	"github.com/efr-dev/efr/internal/snapshot/snapshottest"
	"github.com/efr-dev/efr/internal/snapshot/undo"
)

// The tests run as an ordinary user, since root can read and write whatever the modes say.
func TestMain(m *testing.M) { rig.Main(m) }

// world is a store and a project in a throwaway home.
type world struct {
	*Store
	t          *testing.T
	home, root string
	options    index.Options
	turn       uint64
	// adjust changes each store that is opened.
	adjust func(*Store)
	// prelude comes before each script.
	prelude string
	// inOrder has undos take the next number, as they do in efrd.
	inOrder bool
}

func newWorld(t *testing.T, setup string) *world {
	t.Helper()
	home, err := os.MkdirTemp("", "efr-snapshot-")
	rig.Must(t, err)
	w := &world{t: t, home: safepath.Resolve(home), adjust: func(*Store) {}}
	w.root, w.options.Home = filepath.Join(w.home, "app"), w.home
	w.options.MaxIgnoredFile = 10 << 20
	rig.Must(t, rig.PrepareHome(w.home))
	rig.Must(t, os.Mkdir(w.root, 0o755))
	t.Cleanup(func() {
		rig.Must(t, w.Close())
		rig.Must(t, rig.RemoveAll(home))
	})
	w.reopen()
	if setup != "" {
		w.sh(setup)
	}
	return w
}

// reopen starts the store anew. Calls that have not ended are left as kill -9 would leave them.
func (w *world) reopen() {
	w.t.Helper()
	if w.Store != nil {
		rig.Must(w.t, w.Close())
	}
	var err error
	w.Store, err = Open(filepath.Join(w.home, "store"), w.options)
	rig.Must(w.t, err)
	rig.Must(w.t, w.ready(w.t.Context()))
	w.adjust(w.Store)
}

func (w *world) set(change func(*index.Options)) {
	change(&w.options)
	w.SetOptions(w.options)
}

// trustWatch makes a small project depend on its watch as a large one does.
func (w *world) trustWatch() *world {
	w.adjust = func(s *Store) { s.SmallTree = 0 }
	w.adjust(w.Store)
	return w
}

// withTools has the scripts use a new git and Jujutsu.
func (w *world) withTools() *world {
	w.t.Helper()
	tools := os.Getenv("EFR_TEST_TOOLS")
	rig.NeedProgram(w.t, filepath.Join(tools, "jj"))
	w.prelude = "PATH=" + tools + ":$PATH; export JJ_USER=u JJ_EMAIL=u@example.org; "
	return w
}

// start runs a script as the user until it prints a line, and returns a function that closes its input and waits for its end.
func (w *world) start(script string) (finish func()) {
	w.t.Helper()
	cmd := w.command(script)
	cmd.Stderr = os.Stderr
	input, inErr := cmd.StdinPipe()
	output, outErr := cmd.StdoutPipe()
	rig.Must(w.t, errors.Join(inErr, outErr, cmd.Start()))
	_, err := bufio.NewReader(output).ReadString('\n')
	rig.Must(w.t, err)
	finish = sync.OnceFunc(func() { rig.Must(w.t, errors.Join(input.Close(), cmd.Wait())) })
	w.t.Cleanup(finish)
	return finish
}

func (w *world) path(rel string) string { return filepath.Join(w.root, rel) }

// command runs a script as the user, in the project if that exists.
func (w *world) command(script string) *exec.Cmd {
	cmd := exec.Command("sh", "-ec", `cd "$0" 2>/dev/null || true; `+w.prelude+script+"\n", w.root)
	cmd.Dir, cmd.Env = w.home, rig.Environ(w.home)
	return cmd
}

// sh runs a script to its end, and returns its output.
func (w *world) sh(script string) string {
	w.t.Helper()
	w.t.Log(script)
	out, err := w.command(script).CombinedOutput()
	if err != nil {
		w.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// request describes the first call of a new turn.
func (w *world) request() Request {
	w.turn++
	return Request{Turn: w.turn, Conversation: "one", Project: w.root}
}

func (w *world) begin(req Request) *Recording {
	w.t.Helper()
	call, err := w.Begin(w.t.Context(), req)
	rig.Must(w.t, err)
	return call
}

func (w *world) call(req Request, script string) {
	w.t.Helper()
	call := w.begin(req)
	w.sh(script)
	rig.Must(w.t, call.End())
}

// run runs a script as a turn of one call.
func (w *world) run(script string) {
	w.t.Helper()
	w.call(w.request(), script)
}

func (w *world) here() Here { return Here{Conversation: "one", Project: w.root} }

// do goes the way of the command: choose, preview, apply.
func (w *world) do(action undo.Action) *undo.Plan {
	w.t.Helper()
	action, err := w.Choose(w.t.Context(), w.here(), action)
	rig.Must(w.t, err)
	preview, err := w.Plan(w.t.Context(), action)
	rig.Must(w.t, err)
	done, err := w.Apply(w.t.Context(), action, preview.Token, w.record(), unguarded)
	rig.Must(w.t, err)
	w.t.Logf("%+v: %+v, but for %+v", done.Action, done.Steps, done.Skipped)
	return done
}

// rewind goes back to before a turn of the conversation.
func (w *world) rewind(turn uint64) *undo.Plan {
	w.t.Helper()
	return w.do(undo.Action{Turn: turn, Rewind: "one"})
}

// record numbers an undo. The tests name turns by small numbers, so it takes none of those, unless
// the order of all turns matters.
func (w *world) record() uint64 {
	if w.inOrder {
		w.turn++
		return w.turn
	}
	return max(w.LastTurn(), 1000) + 1
}

func (w *world) undo() *undo.Plan { w.t.Helper(); return w.do(undo.Action{}) }
func (w *world) redo() *undo.Plan { w.t.Helper(); return w.do(undo.Action{Redo: true}) }

func (w *world) picture() snapshottest.Picture { return snapshottest.Take(w.t, w.root) }

func (w *world) wantPicture(when string, want snapshottest.Picture) {
	w.t.Helper()
	if diff := w.picture().Differences(want); diff != "" {
		w.t.Fatalf("%s:\n%s", when, diff)
	}
}

func (w *world) wantOutput(script, want string) {
	w.t.Helper()
	if got := w.sh(script); strings.Join(strings.Fields(got), " ") != want {
		w.t.Errorf("%s printed %q, want %q", script, got, want)
	}
}

// wantSkipped checks the paths that a plan skips, outside git's directories and build folders, and why.
func (w *world) wantSkipped(plan *undo.Plan, cause undo.Cause, want ...string) {
	w.t.Helper()
	var got []string
	for _, skip := range plan.Skipped {
		if (skip.GitDir == "" || skip.GitDir == skip.Path) && !skip.Rebuildable {
			got = append(got, journal.ShortPath(skip.Path, w.root))
			if skip.Cause != cause {
				w.t.Errorf("skipped %+v, want cause %d", skip, cause)
			}
		}
	}
	if !slices.Equal(got, want) {
		w.t.Errorf("skipped %+v, want %q", plan.Skipped, want)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if (part == "" && err != nil) || (part != "" && (err == nil || !strings.Contains(err.Error(), part))) {
		t.Errorf("got error %v, want %q", err, part)
	}
}

func unguarded([]string) func() { return func() {} }
