package snapshot

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/snapshot/index"
	"github.com/efr-dev/efr/internal/snapshot/objects"
	"github.com/efr-dev/efr/internal/snapshot/snapshottest"
	"github.com/efr-dev/efr/internal/snapshot/undo"
)

func TestFullDisk(t *testing.T) {
	w := newWorld(t, "echo 1 | tee a b")
	w.run("true")
	w.set(func(o *index.Options) { o.MinFree = 1 << 60 })
	w.sh("echo mine > b")
	req := w.request()
	_, err := w.Begin(t.Context(), req)
	wantError(t, err, "snapshot.min_free")

	req.BestEffort = true
	call := w.begin(req)
	w.sh("echo 2 | tee a b c")
	wantError(t, call.End(), "too full")
	if skipped := w.undo().Skipped; len(skipped) != 2 || skipped[0].Cause != undo.Lost || skipped[1].Cause != undo.Kept {
		t.Errorf("skipped %+v, want b as lost, and c as what may be its only copy", skipped)
	}
	w.wantOutput("ls; cat a b", "a b c 1 2")
	w.redo()
	w.wantOutput("cat a b c", "2 2 2")

	w.set(func(o *index.Options) { o.MinFree = 0 })
	w.run("rm a b c")
	w.undo()
	w.wantOutput("cat a b c", "2 2 2")
}

func TestJournalThatCannotBeWritten(t *testing.T) {
	for _, restart := range []bool{false, true} {
		w := newWorld(t, "echo 1 > a")
		call := w.begin(w.request())
		w.sh("echo 2 > a; chmod 500 ../store/turns")
		wantError(t, call.End(), "incomplete")
		if restart {
			wantError(t, w.Close(), "permission denied")
			w.Store = nil
			w.sh("chmod 700 ../store/turns")
			w.reopen()
		}
		w.sh("chmod 700 ../store/turns")
		w.undo()
		w.wantOutput("cat a", "1")
	}
}

func TestUnreadableFileIsReportedOnce(t *testing.T) {
	w := newWorld(t, "echo 1 | tee a shut; chmod 0 shut")
	call := w.begin(w.request())
	if len(call.Warnings) != 1 || !strings.Contains(call.Warnings[0], w.path("shut")) {
		t.Errorf("the warnings are %q", call.Warnings)
	}
	rig.Must(t, call.End())
	call = w.begin(w.request())
	w.sh("rm -f a shut")
	rig.Must(t, call.End())
	w.wantSkipped(w.undo(), undo.Lost, "shut")
	w.wantOutput("cat a", "1")
	if len(call.Warnings) > 0 {
		t.Errorf("warned again: %q", call.Warnings)
	}
}

func TestCrashDuringACall(t *testing.T) {
	w := newWorld(t, "mkdir src; echo 1 | tee src/a ../notes")
	before := w.picture()
	req := w.request()
	req.Paths = []string{w.home + "/notes"}
	w.begin(req).heartbeat.stop()
	w.sh("rm -r src; echo 2 | tee new ../notes")
	w.reopen()
	w.wantSkipped(w.undo(), 0)
	w.wantPicture("after the undo", before)
	w.wantOutput("cat ../notes; ls ../store/running", "1 spare")
}

func TestAnEarlierCallsMarkerIsNotResumed(t *testing.T) {
	w := newWorld(t, "echo 1 | tee a b")
	w.run("echo 2 > a")
	w.sh("cd ../store/running; mv spare 7; cd -; echo mine > b") // a rename reached the disk, and the write before it did not
	w.reopen()
	w.undo()
	w.wantOutput("cat a b", "1 mine")
}

func TestChangeLongAfterACrashIsTheUsers(t *testing.T) {
	w := newWorld(t, "echo 1 | tee a b")
	w.begin(w.request()).heartbeat.stop()
	w.sh("rm a; touch -d yesterday ../store/running/*; echo mine > b")
	w.reopen()
	w.wantSkipped(w.undo(), undo.Conflict, "b")
	w.wantOutput("cat a b", "1 mine")
}

func TestCrashThatTookTheIndexDeletesNothing(t *testing.T) {
	w := newWorld(t, "echo 1 > a")
	w.begin(w.request()).heartbeat.stop()
	w.sh("truncate -s 20 ../store/indexes/*")
	w.reopen()
	_, err := w.Choose(t.Context(), w.here(), undo.Action{})
	wantError(t, err, "nothing to undo")
}

func TestWritesThatWereCutShort(t *testing.T) {
	w := newWorld(t, "echo 1 > a")
	w.run("echo 2 > a")
	w.sh("cd ../store; for f in packs/* indexes/* turns/*; do head -c 30 $f > ../start; cat ../start >> $f; done")
	w.reopen()
	w.run("echo 3 > a")
	w.undo()
	w.undo()
	w.reopen()
	w.wantOutput("cat a", "1")
	w.redo()
	w.wantOutput("cat a", "2")
}

// Whichever byte of the store is damaged, a file is either right or left alone.
func TestDamageIsNeverRestored(t *testing.T) {
	w := newWorld(t, "echo one > a; echo two > b")
	w.run("echo changed | tee a b")
	w.sh("cp -a ../store ../sound")
	r, refused := rand.New(rand.NewPCG(1, 3)), 0
	for range 40 {
		rig.Must(t, w.Close())
		w.sh("rm -r ../store; cp -a ../sound ../store; echo changed | tee a b")
		files, err := filepath.Glob(w.home + "/store/*/*")
		rig.Must(t, err)
		file := files[r.IntN(len(files))]
		data, err := os.ReadFile(file)
		rig.Must(t, err)
		data[r.IntN(len(data))] ^= 1 << r.IntN(8)
		rig.Must(t, os.WriteFile(file, data, 0o600))
		w.reopen()
		plan, err := w.Apply(t.Context(), undo.Action{Turn: 1}, nil, w.record(), unguarded)
		if err != nil || len(plan.Skipped) > 0 {
			refused++
			wantError(t, fmt.Errorf("%w %v", err, plan), "damaged")
			w.wantOutput("cat a b", "changed changed")
		} else {
			w.wantOutput("cat a b", "one two")
		}
		// The store goes on working.
		w.turn = 1
		w.sh("echo one > a")
		w.run("rm a")
		w.do(undo.Action{Turn: 2})
		w.wantOutput("cat a", "one")
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

func TestDeletedStoreFailsTheSnapshot(t *testing.T) {
	w := newWorld(t, "echo 1 > a")
	w.run("true")
	w.sh("rm -r ../store")
	_, err := w.Begin(t.Context(), w.request())
	wantError(t, err, "efr daemon restart")
}

func TestNewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	rig.Must(t, os.WriteFile(filepath.Join(dir, versionFile), []byte("3\n"), 0o600))
	_, err := Open(dir, index.Options{})
	wantError(t, err, "format 3, from a newer efr")
}

func (w *world) storeSize() (size int64) {
	packs, err := os.ReadDir(w.Objects.Dir)
	rig.Must(w.t, err)
	for _, pack := range packs {
		info, err := pack.Info()
		rig.Must(w.t, err)
		size += info.Size()
	}
	return size
}

func TestCollection(t *testing.T) {
	const fill = "head -c 600000 /dev/urandom > f"
	w := newWorld(t, fill+"; cp f same; yes some text | head -c 2000000 > text")
	var pictures []snapshottest.Picture
	for range 8 {
		pictures = append(pictures, w.picture())
		w.run(fill)
	}
	if size := w.storeSize(); size > 9*600_000+300_000 {
		t.Errorf("nine contents and some text take %d bytes", size)
	}
	wantTurns := func(want int, size int64) {
		t.Helper()
		rig.Must(t, w.collect(t.Context(), objects.MuchWaste))
		list, err := w.List(t.Context(), w.here(), 100, false)
		if err != nil || len(list) != want || w.storeSize() > size {
			t.Fatalf("%d turns in %d bytes, %v; want %d in %d", len(list), w.storeSize(), err, want, size)
		}
	}
	w.set(func(o *index.Options) { o.MaxSize = 2_000_000 })
	wantTurns(3, 3_400_000)
	w.sh("touch -d '40 days ago' ../store/turns/6")
	wantTurns(2, 3_400_000)
	w.set(func(o *index.Options) { o.MaxSize = 1 })
	wantTurns(1, 2_200_000)
	w.reopen()
	w.undo()
	w.wantPicture("after the collections", pictures[7])
}

func TestCollectionBesideCalls(t *testing.T) {
	w := newWorld(t, "")
	w.set(func(o *index.Options) { o.MaxSize, o.MaxAge = 1, time.Hour })
	// Contents come back that the collector has just found unneeded.
	for i := range 30 {
		w.sh(fmt.Sprintf("seq %d > f", 1000+i%3))
		w.run("rm f")
		w.wantSkipped(w.undo(), 0)
		w.wantOutput("tail -1 f", fmt.Sprint(1000+i%3))
	}
	w.reopen()
	if turns, _ := w.Journals.List(); len(turns) == 30 {
		t.Error("no turn was collected")
	}
}
