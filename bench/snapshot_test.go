package bench

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/snapshot"
	"github.com/efr-dev/efr/internal/snapshot/index"
)

// BenchmarkSnapshot sets efr's snapshots beside a shadow git repository on one tree of 100,000 files.
// Each part takes its own medians, so run it with -benchtime 1x.
func BenchmarkSnapshot(b *testing.B) {
	home := rig.NewHome(b)
	large, small := sourceTree(b, home.Path("large"), 100_000), sourceTree(b, home.Path("small"), 10_000)
	shadowGit := func(name string) func() {
		dir := home.Path(name)
		home.Sh("", "git init -q --bare "+dir)
		return func() {
			home.Sh(large, fmt.Sprintf("export GIT_DIR=%s GIT_WORK_TREE=.; git add -A && git write-tree", dir))
		}
	}

	b.Run("store", func(b *testing.B) {
		git := shadowGit(fmt.Sprint("shadow", b.N))
		var store *snapshot.Store
		var turn uint64
		call := func(root string, work func()) {
			turn++
			call, err := store.Begin(b.Context(), snapshot.Request{Turn: turn, Project: root})
			rig.Must(b, err)
			work()
			rig.Must(b, call.End())
		}
		var firsts []time.Duration
		for range 3 {
			if store != nil {
				rig.Must(b, store.Close())
			}
			var err error
			store, err = snapshot.Open(b.TempDir(), index.Options{})
			rig.Must(b, err)
			syscall.Sync() // so that nobody pays for another's writes
			firsts = append(firsts, medianTime(1, func() { call(large, func() {}) }))
		}
		defer store.Close()
		syscall.Sync()
		first, gitFirst := median(firsts), medianTime(1, git)
		call(small, func() {})
		syscall.Sync()

		// efr's time is that of a whole call: both snapshots, the write and the syncs.
		edits := 0
		edit := func(root string) {
			edits++
			home.Write(filepath.Join(root, "d0/d0/f0.go"), strconv.Itoa(edits))
		}
		onLarge, onSmall := medianTimes(201, func() { call(large, func() { edit(large) }) }, func() { call(small, func() { edit(small) }) })
		gitOne := medianTime(9, func() { edit(large); git() })

		b.ReportMetric(first.Seconds(), "first-s")
		b.ReportMetric(gitFirst.Seconds(), "git-first-s")
		b.ReportMetric(first.Seconds()/gitFirst.Seconds(), "first/git")
		b.ReportMetric(onLarge.Seconds()*1e3, "change-ms")
		b.ReportMetric(gitOne.Seconds()*1e3, "git-change-ms")
		b.ReportMetric(onLarge.Seconds()/gitOne.Seconds(), "change/git")
		b.ReportMetric(onLarge.Seconds()/onSmall.Seconds(), "100k/10k")
		b.ReportMetric(0, "ns/op")
	})

	b.Run("efrd", func(b *testing.B) {
		rig.NeedSandbox(b)
		empty := home.Project(fmt.Sprint("empty", b.N), nil)
		home.Sh(large, "git init -q && git add -A && git -c gc.auto=0 commit -qm all --allow-empty && git gc -q && efr project add")
		run := func(dir, line string) func() {
			return func() { home.MustEfr(dir, "run", "--mode", "auto", "--", line) }
		}
		run(large, "true")()
		run(empty, "true")()
		syscall.Sync()
		inLarge, inEmpty := medianTimes(201, run(large, "true"), run(empty, "true"))
		b.ReportMetric(inLarge.Seconds()*1e3, "run-ms")
		b.ReportMetric(inLarge.Seconds()/inEmpty.Seconds(), "100k/empty")

		// The peak includes a file far larger than the memory that is allowed, stored and brought back.
		home.Sh(large, "head -c 300M /dev/urandom > large.bin")
		run(large, "rm -r large.bin d1")()
		home.MustEfr(large, "undo", "--yes")
		b.ReportMetric(statusField(b, statusFile(b, home), "VmHWM")/1024, "peak-MiB")
		b.ReportMetric(0, "ns/op")
	})
}

// sourceTree writes files of a few hundred bytes to 2 kB of made-up code, 50 to a directory.
func sourceTree(b *testing.B, root string, files int) string {
	r := rand.New(rand.NewPCG(1, 1))
	words := []string{"func", "return", "err", "if", "nil", ":=", "for", "range", "name", "path", "(", ")", "{\n\t", "}\n", "state", "index"}
	var text bytes.Buffer
	for i := range files {
		dir := filepath.Join(root, fmt.Sprintf("d%d/d%d", i/2500, i/50%50))
		if i%50 == 0 {
			rig.Must(b, os.MkdirAll(dir, 0o755))
		}
		text.Reset()
		for size := 200 + r.IntN(1800); text.Len() < size; {
			text.WriteString(words[r.IntN(len(words))] + " ")
			if r.IntN(8) == 0 {
				fmt.Fprintf(&text, "v%d ", r.IntN(10_000))
			}
		}
		rig.Must(b, os.WriteFile(filepath.Join(dir, fmt.Sprintf("f%d.go", i%50)), text.Bytes(), 0o644))
	}
	return root
}
