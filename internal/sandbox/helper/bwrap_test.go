package helper

import (
	"fmt"
	"strings"
	"testing"
)

func FuzzTheStandInNeverMakesWritableWhatNoBindNames(f *testing.F) {
	f.Add("--ro-bind / / --bind /app /app --perms 000 --tmpfs /app/keys --argv0 x -- sh")
	f.Fuzz(func(t *testing.T, line string) {
		nested, err := readBwrapLine(strings.Fields(line))
		if err == nil && len(nested.command) == 0 {
			t.Errorf("%q has no command", line)
		}
		if binds := strings.Count(line, "--bind") + strings.Count(line, "--dev-bind"); len(nested.writable) > binds {
			t.Errorf("%q makes %v writable", line, nested.writable)
		}
	})
}

func TestTheStandInReadsALineOfBubblewrapsOrRefusesIt(t *testing.T) {
	for line, want := range map[string]string{
		"--unshare-user --unshare-net --ro-bind / / /bin/true":                             "{[/] [] [] true   [/bin/true]}",
		"--ro-bind / / --bind /app /app --dev /dev --argv0 inner -- sh -c --bind":          "{[/ /dev] [/app] [] false  inner [sh -c --bind]}",
		"--perms 000 --tmpfs /app/keys --tmpfs /app/.aws --ro-bind /dev/null /app/k -- sh": "{[] [] [/app/keys /app/k] false   [sh]}",
		"--bind /app /srv -- sh": "/app cannot be shown at /srv",
		"--seccomp 3 -- sh":      "--seccomp cannot be had",
		"--ro-bind /":            "--ro-bind cannot be had",
		"--ro-bind / / --":       "no command",
	} {
		nested, err := readBwrapLine(strings.Fields(line))
		got := fmt.Sprint(nested)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}
