package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/efr-dev/efr/e2e/rig"
)

// BenchmarkUndo sets the commands of undo in a project of a million files, or of EFR_BENCH_FILES, beside the same
// commands in one of a thousand. It takes its own medians, so run it with -benchtime 1x.
func BenchmarkUndo(b *testing.B) {
	files := 1_000_000
	if n, err := strconv.Atoi(os.Getenv("EFR_BENCH_FILES")); err == nil {
		files = n
	}
	home := rig.NewHome(b)
	home.Config("[permissions]\nallow_full = true\nmode = \"full\"\n")
	efr := func(dir string, args ...string) func() { return func() { home.MustEfr(dir, args...) } }
	edits := 0
	edit := func(dir string) {
		edits++
		home.MustEfr(dir, "run", "--", fmt.Sprintf("echo %d >file", edits))
	}
	large, small := home.Path("large"), home.Path("small")
	for dir, count := range map[string]int{large: files, small: 1000} {
		tinyFiles(b, filepath.Join(dir, "folder"), count)
		home.MustEfr(dir, "project", "add")
		edit(dir)
	}
	syscall.Sync()

	// Each round is two turns and their undos: of a rename of the whole folder, and of one of a file.
	times := map[string][]time.Duration{}
	note := func(name string, f func()) { times[name] = append(times[name], timed(f)) }
	for range 15 {
		for _, what := range []string{"folder", "file"} {
			note("mv-"+what, efr(large, "run", "--", "mv "+what+" renamed"))
			note("undo-mv-"+what, efr(large, "undo", "--yes"))
		}
	}
	ratio := func(name, first, second string) {
		b.ReportMetric(median(times[first]).Seconds()*1e3, name+"-ms")
		b.ReportMetric(median(times[first]).Seconds()/median(times[second]).Seconds(), name+"-ratio")
	}
	ratio("rename", "mv-folder", "mv-file")
	ratio("undo-rename", "undo-mv-folder", "undo-mv-file")

	// The earlier turns are as many in both, but in the large project one has changed many files.
	for range 15 {
		for _, line := range []string{"mv folder renamed", "mv file renamed"} {
			efr(small, "run", "--", line)()
			efr(small, "undo", "--yes")()
		}
	}
	efr(large, "run", "--", "rm -r folder/d0")()
	commands := [][]string{{"diff"}, {"undo", "--dry-run"}, {"undo", "--list"}, {"undo", "--yes"}}
	names := []string{"diff", "preview", "list", "undo"}
	for range 21 {
		for _, dir := range []string{large, small} {
			edit(dir)
			for i, args := range commands {
				note(names[i]+dir, efr(dir, args...))
			}
		}
	}
	for _, name := range names {
		ratio(name, name+large, name+small)
	}
	b.ReportMetric(statusField(b, statusFile(b, home), "VmHWM")/1024, "peak-MiB")
	b.ReportMetric(0, "ns/op")
}

// tinyFiles writes files that all differ, 100 to a directory and 10,000 to each directory above those.
func tinyFiles(b *testing.B, root string, files int) {
	for i := range files {
		dir := filepath.Join(root, fmt.Sprintf("d%d/d%d", i/10_000, i/100%100))
		if i%100 == 0 {
			rig.Must(b, os.MkdirAll(dir, 0o755))
		}
		rig.Must(b, os.WriteFile(filepath.Join(dir, fmt.Sprintf("f%d.txt", i%100)), []byte(strconv.Itoa(i)), 0o644))
	}
}
