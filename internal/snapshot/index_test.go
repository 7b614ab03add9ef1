package snapshot

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/index"
	"github.com/efr-dev/efr/internal/snapshot/snapshottest"
)

// seeds is how many seeds a property test tries. EFR_TEST_SEEDS asks for a longer search.
func seeds(usual int) int {
	if n, err := strconv.Atoi(os.Getenv("EFR_TEST_SEEDS")); err == nil {
		return n
	}
	return usual
}

// saved captures the project and returns its snapshot.
func saved(t *testing.T, s *Store, root string) map[string]string {
	t.Helper()
	ix := s.acquire(root, false)
	defer s.release(ix)
	states := map[string]string{}
	rig.Must(t, ix.Snapshot(t.Context(), index.StopWhenFull, func(error) {
		for records := range ix.SavedRecords {
			for _, r := range records {
				states[r.Path] = fmt.Sprintf("%o %d %x", r.State.Mode, r.State.Omit, r.State.ID[:6])
			}
		}
	}))
	return states
}

// wantSameAsWalk compares the watched index with that of a new store that only walks.
func (w *world) wantSameAsWalk(when string) {
	w.t.Helper()
	walker, err := Open(w.t.TempDir(), w.options)
	rig.Must(w.t, err)
	defer walker.Close()
	walker.WalkOnly = true
	got, want := snapshottest.Picture(saved(w.t, w.Store, w.root)), snapshottest.Picture(saved(w.t, walker, w.root))
	if diff := got.Differences(want); diff != "" {
		w.t.Fatalf("after %s the watch and the walk differ:\n%s", when, diff)
	}
}

func TestWatchAgreesWithWalk(t *testing.T) {
	for seed := range uint64(seeds(9)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 2))
			w := newWorld(t, "mkdir ../away").trustWatch()
			if seed%3 == 2 {
				w.MaxWatches = 3
			}
			for range 10 {
				extra := []string{"true", "ln -f a b/c", "ln -f c/a b", "mv -T a ../away/a", "mv -T ../away/a b", "echo x > ../away/a/b"}
				line := extra[r.IntN(len(extra))] + " 2>/dev/null || true; " + snapshottest.RandomLine(r, 1+r.IntN(12))
				w.sh(line)
				found, err := w.Notable(t.Context(), w.root, "b", func(rel string) bool { return strings.HasSuffix(rel, "b") })
				rig.Must(t, err)
				want := slices.DeleteFunc(slices.Sorted(maps.Keys(w.picture())), func(rel string) bool { return !strings.HasSuffix(rel, "b") })
				if !slices.EqualFunc(found, want, func(f index.Found, rel string) bool { return f.Rel == rel }) {
					t.Fatalf("after %s Notable = %v, want %q", line, found, want)
				}
				if r.IntN(3) > 0 {
					w.wantSameAsWalk(line)
				}
			}
		})
	}
}

func TestWatchThatOverflows(t *testing.T) {
	w := newWorld(t, "echo 1 | tee a b last").trustWatch()
	call := w.begin(w.request())
	watcher := w.indexes[w.root].Watcher
	watcher.Mu.Lock()
	limit, err := strconv.Atoi(strings.TrimSpace(w.sh("cat /proc/sys/fs/inotify/max_queued_events")))
	rig.Must(t, err)
	for i := range limit + 1 {
		rig.Must(t, os.Chmod(w.path([]string{"a", "b"}[i%2]), 0o644))
	}
	w.sh("echo 2 > last")
	watcher.Mu.Unlock()
	rig.Must(t, call.End())
	w.undo()
	w.wantOutput("cat last", "1")
}

func TestWriteThroughMmap(t *testing.T) {
	w := newWorld(t, "echo aaa > f").trustWatch()
	fd, err := unix.Open(w.path("f"), unix.O_RDWR|unix.O_CLOEXEC, 0)
	rig.Must(t, err)
	data, err := unix.Mmap(fd, 0, 4, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	rig.Must(t, err)
	disk.CloseFD(fd)
	data[0] = 'b' // from here on the page is dirty, and further writes leave the file's times alone
	call := w.begin(w.request())
	data[1] = 'c'
	rig.Must(t, unix.Munmap(data))
	rig.Must(t, call.End())
	w.undo()
	w.wantOutput("cat f", "baa")
}

func TestWriteThroughALinkOutside(t *testing.T) {
	w := newWorld(t, "echo 1 | tee known later mine; ln known ../known").trustWatch()
	w.run("echo 2 > ../known; ln later ../later; echo 2 > ../later")
	// The second had no event, so only the audit before an undo finds it. It must not take the user's for the turn's.
	rig.Eventually(t, "the clock to move on", func() bool { return disk.CoarseNow() > w.indexes[w.root].Retired[0].(*Recording).ended })
	w.sh("ln mine ../mine; echo 2 > ../mine")
	w.undo()
	w.wantOutput("cat known later mine", "1 1 2")
}

func TestCallThatChangesNothingWritesNothing(t *testing.T) {
	w := newWorld(t, snapshottest.Repository).trustWatch()
	w.run("true")
	store := filepath.Join(w.home, "store")
	w.sh("rm ../store/running/spare") // each call writes its marker there
	before := snapshottest.Take(t, store)
	w.run("cat README.md")
	w.sh("rm ../store/running/spare")
	if diff := snapshottest.Take(t, store).Differences(before); diff != "" || !w.Objects.Unsynced {
		t.Errorf("the store was synced or changed:\n%s", diff)
	}
}

func TestPathsPastPathMax(t *testing.T) {
	const down = `d=$(printf %0200d 0); for i in $(seq 25); do mkdir -p $d; cd -P $d; done; `
	w := newWorld(t, down+"echo deep > f")
	w.run("rm -rf 0*")
	w.undo()
	w.wantOutput(down+"cat f", "deep")
}

func TestOnlySoManyProjectsStayWatched(t *testing.T) {
	w := newWorld(t, "echo 1 > a")
	w.run("echo 2 > a")
	for i := range 2 * maxLive {
		w.call(Request{Turn: 100, Project: filepath.Join(w.home, strconv.Itoa(i))}, "true")
	}
	if _, live := w.indexes[w.root]; live || len(w.indexes) != maxLive {
		t.Errorf("%d projects are live, the first: %v", len(w.indexes), live)
	}
	w.run("echo 3 > a")
	w.undo()
	w.wantOutput("cat a", "2")
}

func TestHomeAsProjectLeavesOutEfrAndSecrets(t *testing.T) {
	w := newWorld(t, "rm -r ../.config; mkdir ../.ssh; echo CANARY | tee ../.ssh/key ../.netrc")
	w.root = w.home
	w.set(func(o *index.Options) { o.Exclude = []string{w.path(".ssh"), w.path(".netrc")} })
	w.run("echo 1 | tee notes .ssh/new .netrc")
	want := []string{"", ".gitconfig", ".netrc", ".ssh", "app", "notes", "store"}
	if got := saved(t, w.Store, w.root); !slices.Equal(slices.Sorted(maps.Keys(got)), want) || !strings.HasSuffix(got[".netrc"], " 000000000000") {
		t.Errorf("the snapshot holds %v", got)
	}
	if plan := w.undo(); len(plan.Steps) != 1 || len(plan.Skipped) != 0 {
		t.Errorf("the undo did %+v and skipped %+v", plan.Steps, plan.Skipped)
	}
	wantError(t, w.Revertible(t.Context(), w.root, w.path(".ssh/key")), "left out")
}

func TestNotable(t *testing.T) {
	w := newWorld(t, `git init -q; mkdir -p sub node_modules venv; echo node_modules > .gitignore; git config core.fsmonitor "touch $HOME/ran"
		echo x | tee .env sub/.env node_modules/.env; ln -s .env venv/.env; git -c core.fsmonitor= add sub`)
	w.set(func(o *index.Options) { o.Disabled = true })
	want := []index.Found{{Rel: ".env"}, {Rel: "sub/.env", Tracked: true}, {Rel: "venv/.env", Link: true}}
	check := func(when string) {
		t.Helper()
		got, err := w.Notable(t.Context(), w.root, "env", func(rel string) bool { return filepath.Base(rel) == ".env" })
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: Notable = %v, %v; want %v", when, got, err, want)
		}
	}
	check("at first")
	w.wantOutput("ls ..", "app store")
	w.sh("git config --unset core.fsmonitor; git add .env")
	want[0].Tracked = true
	check("after git add")
	w.sh("chmod 311 venv")
	want[2] = index.Found{Rel: "venv", Dir: true, Unreadable: true}
	want = append(want, index.Found{Rel: "venv/.env", Link: true})
	check("with a folder that cannot be listed")
	w.sh("touch venv/new; chmod 755 venv; mv sub venv; rm venv/.env")
	want = []index.Found{want[0], {Rel: "venv/sub/.env"}}
	check("after a move into it")
}

func TestRevertible(t *testing.T) {
	w := newWorld(t, `git init -q; mkdir -p src data node_modules/p target build venv ../out/in ../keys shut
		printf 'data\nnode_modules\nbuild\n' > .gitignore; echo '*' > venv/.gitignore; touch venv/pyvenv.cfg src/a ../out/in/a ../keys/k shut/x
		truncate -s 2K data/big data/tracked node_modules/p/big build/big src/medium; git add -f data/tracked
		truncate -s 9K huge target/huge venv/huge ../out/huge; chmod 0 shut/x`)
	w.set(func(o *index.Options) {
		o.MaxIgnoredFile, o.MaxUntrackedFile, o.Exclude = 1<<10, 8<<10, []string{w.home + "/keys"}
	})
	for rel, want := range map[string]string{
		"src": "", "missing": "", "data/tracked": "", "node_modules": "", "node_modules/p/big": "", "venv": "venv/huge is too large", "build": "build/big is too large", ".git": "",
		"data": "data/big is too large", "data/big": "too large", "huge": "too large", "target": "too large", ".": "too large",
		"shut":      "shut/x cannot be read",
		"../out/in": "", "../out": "too large", "../keys/k": "left out", "..": "left out",
	} {
		t.Run(rel, func(t *testing.T) { wantError(t, w.Revertible(t.Context(), w.root, w.path(rel)), want) })
	}
	wantError(t, w.Revertible(t.Context(), w.root, "/usr"), "cannot write in /")
	w.sh("git add -f data/big")
	wantError(t, w.Revertible(t.Context(), w.root, w.path("data")), "")
	w.set(func(o *index.Options) { o.Disabled = true })
	wantError(t, w.Revertible(t.Context(), w.root, w.path("src")), "switched off")
}
