package snapshot

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/snapshot/objects"
	"github.com/efr-dev/efr/internal/snapshot/snapshottest"
	"github.com/efr-dev/efr/internal/snapshot/undo"
)

// shuffle makes random changes in a project, most of them renames among few names. Those that make no sense
// at their turn fail, which does no harm.
func (w *world) shuffle(r *rand.Rand, changes int) {
	path := func() string {
		parts := []string{w.root}
		for range 1 + r.IntN(2)*r.IntN(3) {
			parts = append(parts, []string{"a", "b", "c", ".s"}[r.IntN(4)])
		}
		return filepath.Join(parts...)
	}
	for range changes {
		from, to := path(), path()
		var err error
		var what string
		switch r.IntN(12) {
		case 0, 1, 2:
			_ = os.MkdirAll(filepath.Dir(to), 0o755)
			what, err = "write", os.WriteFile(to, fmt.Append(nil, r.IntN(1000)), 0o644)
		case 3:
			what, err = "mkdir", os.MkdirAll(to, 0o755)
		case 4:
			what, err = "rm", os.RemoveAll(to)
		case 5:
			what, err = "chmod", os.Chmod(to, []os.FileMode{0o700, 0o750}[r.IntN(2)])
		case 6:
			what, err = "swap "+from, unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_EXCHANGE)
		default:
			what, err = "mv "+from, unix.Rename(from, to)
		}
		if err == nil {
			w.t.Log(what, to)
		}
	}
}

// TestRandomRenamesComeBack goes to and fro between the states that some turns left, by undo, redo and rewind.
func TestRandomRenamesComeBack(t *testing.T) {
	t.Parallel()
	for seed := range uint64(seeds(30)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			const turns = 3
			r := rand.New(rand.NewPCG(seed, 5))
			w := newWorld(t, "").trustWatch()
			w.inOrder, w.WalkOnly = true, seed%5 == 4
			w.shuffle(r, 30)
			pictures := []snapshottest.Picture{w.picture()}
			t.Log("the start:", slices.Sorted(maps.Keys(pictures[0])))
			for range turns {
				request := w.request()
				for range 1 + r.IntN(4) {
					call := w.begin(request)
					rig.Must(t, os.WriteFile(w.path("turn"), fmt.Append(nil, request.Turn), 0o644))
					w.shuffle(r, 1+r.IntN(8))
					rig.Must(t, call.End())
					t.Log("end of a call of turn", request.Turn)
				}
				pictures = append(pictures, w.picture())
			}
			if seed%2 == 1 {
				w.reopen()
				rig.Must(t, w.collect(t.Context(), objects.AnyWaste))
			}
			for step, at := 0, turns; step < 8; step++ {
				switch back := at == turns || (at > 0 && r.IntN(3) > 0); {
				case back && r.IntN(3) == 0:
					to := r.IntN(at)
					plan := w.rewind(uint64(to + 1))
					w.wantSkipped(plan, 0)
					w.wantPicture(fmt.Sprint("rewound to after turn ", to), pictures[to])
					w.wantSkipped(w.rewind(plan.RecordedAs), 0)
				case back:
					w.wantSkipped(w.do(undo.Action{Turn: uint64(at)}), 0)
					at--
				default:
					at++
					w.wantSkipped(w.do(undo.Action{Turn: uint64(at), Redo: true}), 0)
				}
				w.wantPicture(fmt.Sprintf("step %d, after turn %d", step, at), pictures[at])
			}
		})
	}
}
