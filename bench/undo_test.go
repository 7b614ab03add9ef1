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

// BenchmarkUndo sets the commands of undo in a project of a million files beside the same commands in one of a
// thousand. It takes its own medians, so run it with -benchtime 1x.
func BenchmarkUndo(b *testing.B) {
	rig.NeedSandbox(b)
	home := rig.NewHome(b)
	home.Config("[permissions]\nallow_full = true\nmode = \"full\"\n")
	large, small := home.Path("large"), home.Path("small")
	millionFiles(b, filepath.Join(large, "folder"))
	tinyFiles(b, filepath.Join(small, "folder"), 1000)

	times := map[string][]time.Duration{}
	measure := func(name, dir string, args ...string) {
		times[name] = append(times[name], timed(func() { home.MustEfr(dir, args...) }))
	}
	report := func(name, baseline string) {
		b.ReportMetric(medianMs(times[name]), name+"-ms")
		b.ReportMetric(medianMs(times[name])/medianMs(times[baseline]), name+"-ratio")
	}
	edits := 0
	edit := func(dir string) {
		edits++
		home.MustEfr(dir, "run", "--", fmt.Sprintf("echo %d >file", edits))
	}
	b.ReportMetric(timed(func() {
		for _, dir := range []string{large, small} {
			home.MustEfr(dir, "project", "add")
			edit(dir)
		}
	}).Seconds(), "first-s")
	syscall.Sync()

	// Both projects get the same number of turns.
	for _, mode := range []string{"full", "auto"} {
		for range 11 {
			for _, what := range []string{"folder", "file"} {
				for _, dir := range []string{large, small} {
					name := fmt.Sprintf("%s-%s-%s", mode, filepath.Base(dir), what)
					measure("mv-"+name, dir, "run", "--mode", mode, "--", "mv "+what+" renamed")
					measure("undo-mv-"+name, dir, "undo", "--yes")
				}
			}
		}
		report("mv-"+mode+"-large-folder", "mv-"+mode+"-large-file")
		report("undo-mv-"+mode+"-large-folder", "undo-mv-"+mode+"-large-file")
	}

	// An earlier turn has changed 10,000 files.
	home.MustEfr(large, "run", "--", "cp -r folder/d0 copy")
	syscall.Sync()
	commands := []struct {
		name string
		args []string
	}{{"diff", []string{"diff"}}, {"preview", []string{"undo", "--dry-run"}}, {"list", []string{"undo", "--list"}}, {"undo", []string{"undo", "--yes"}}}
	for range 21 {
		for dir, suffix := range map[string]string{large: "", small: "-small"} {
			edit(dir)
			for _, command := range commands {
				measure(command.name+suffix, dir, command.args...)
			}
		}
	}
	for _, command := range commands {
		report(command.name, command.name+"-small")
	}
	b.ReportMetric(statusField(b, statusFile(b, home), "VmHWM")/1024, "peak-MiB")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkLargeTurn takes efrd's peak memory before and after a turn that changes each of 100,000 files, and
// after its undo. Run it with -benchtime 1x.
func BenchmarkLargeTurn(b *testing.B) {
	for name, line := range map[string]string{"delete": "rm -r folder", "edit": "find folder -type f -exec truncate -s +1 {} +"} {
		b.Run(name, func(b *testing.B) {
			home := rig.NewHome(b)
			home.Config("[permissions]\nallow_full = true\nmode = \"full\"\n")
			project := home.Path("project")
			tinyFiles(b, filepath.Join(project, "folder"), 100_000)
			peakAfter := func(metric string, args ...string) {
				home.MustEfr(project, args...)
				b.ReportMetric(statusField(b, statusFile(b, home), "VmHWM")/1024, metric+"-MiB")
			}
			peakAfter("idle", "status")
			home.MustEfr(project, "project", "add")
			peakAfter("snapshot", "run", "--", "touch file")
			peakAfter("turn", "run", "--", line)
			peakAfter("undo", "undo", "--yes")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// millionFiles fills a folder, which takes minutes. If EFR_BENCH_TREE names a path on the same disk, the folder is
// kept there between runs.
func millionFiles(b *testing.B, folder string) {
	kept := os.Getenv("EFR_BENCH_TREE")
	rig.Must(b, os.MkdirAll(filepath.Dir(folder), 0o755))
	if kept == "" || os.Rename(kept, folder) != nil {
		tinyFiles(b, folder, 1_000_000)
	}
	if kept != "" {
		b.Cleanup(func() { rig.Must(b, os.Rename(folder, kept)) })
	}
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
