package cmdline_test

import (
	"cmp"
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/cmdline"
	"github.com/efr-dev/efr/internal/rules"
)

var trace = flag.Bool("strace", false, "run the corpus's lines that cautious allows, under strace; takes minutes")

// The system calls that change a file, by which of their paths are changed.
const (
	changesAll  = "creat|mkdir|mkdirat|rmdir|unlink|unlinkat|rename|renameat|renameat2|chmod|fchmodat|chown|lchown|fchownat|truncate|utimensat|mknod|mknodat"
	changesLast = "link|linkat|symlink|symlinkat"
)

var (
	tracedCall = regexp.MustCompile(`^\d+ +(\w+)\((.*)`)
	tracedPath = regexp.MustCompile(`(?:\w+<([^>]*)>, )?"((?:[^"\\]|\\.)*)"`)
	// harmless are the streams, and temporary files that a program names for itself.
	harmless = regexp.MustCompile(`^/dev/(null|tty|stdout|stderr|fd/\d+)$|^/proc/self/fd/|^/tmp/(zsh|sort|tac|cutmp|sh-thd\.|tmp\.|zdiff)\w+$|^/tmp$`)
	// top tries to make an empty folder for its settings, which a landlocked call is refused.
	runsTop    = regexp.MustCompile(`execve\("[^"]*/top"`)
	topsFolder = regexp.MustCompile(`^"[^"]*/\.config(/procps)?"`)
	// asksForHelp matches the arguments with which any program is read-only.
	asksForHelp = regexp.MustCompile(`\["[^"]*", "(--help|--version|-V)"\]`)
)

// traceLine runs a line in a sandbox that has no network and forgets every write, and returns strace's log.
func traceLine(t *testing.T, shell cmdline.Context, line string) string {
	log, err := os.CreateTemp(t.TempDir(), "")
	rig.Must(t, err)
	defer log.Close()
	limit, stop := context.WithTimeout(t.Context(), time.Second)
	defer stop()
	home := shell.Places.Home
	cmd := exec.CommandContext(limit, "bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--uid", "65534",
		"--ro-bind", "/usr", "/usr", "--ro-bind", "/etc", "/etc", "--symlink", "usr/bin", "/bin", "--symlink", "usr/lib", "/lib",
		"--symlink", "usr/lib64", "/lib64", "--dev", "/dev", "--proc", "/proc", "--size", "50000000", "--tmpfs", "/tmp",
		"--overlay-src", home, "--tmp-overlay", home, "--chdir", shell.Dir,
		"strace", "-fqqy", "--seccomp-bpf", "-o/dev/fd/3", "-esignal=none",
		"-etrace=/^(execve|connect|sendto|open|openat|"+changesAll+"|"+changesLast+")$",
		"zsh", "-fc", "setopt "+strings.Join(cmdline.ZshOptions, " ")+`; exec 3>&-; eval "$0"`, line)
	cmd.Env, cmd.ExtraFiles = shell.Env, []*os.File{log}
	_ = cmd.Run() // most of these lines fail, and some never end
	text, err := os.ReadFile(log.Name())
	rig.Must(t, err)
	return string(text)
}

// offence says what a traced call does that a line in cautious must not, or returns "".
func offence(shell cmdline.Context, call, args string) string {
	var paths []string
	for _, m := range tracedPath.FindAllStringSubmatch(args, -1) {
		path := m[2]
		if !filepath.IsAbs(path) {
			path = filepath.Join(cmp.Or(m[1], shell.Dir), path)
		}
		paths = append(paths, path)
	}
	switch {
	case call == "connect" || call == "sendto":
		if strings.Contains(args, "AF_INET") || (strings.Contains(args, "AF_UNIX") && !strings.Contains(args, "/nscd/")) {
			return "connects"
		}
		return ""
	case call == "execve":
		if name := filepath.Base(paths[0]); !strings.Contains(args, "ENOENT") && !asksForHelp.MatchString(args) && !cmdline.MayStart(name) {
			return "starts " + name
		}
		return ""
	case strings.HasPrefix(call, "open") && !strings.Contains(args, "O_WRONLY") && !strings.Contains(args, "O_RDWR"):
		return ""
	case slices.Contains(strings.Split(changesLast, "|"), call):
		paths = paths[1:]
	}
	for _, path := range paths {
		if !rules.Within(path, shell.Dir) && !harmless.MatchString(path) {
			return "writes " + path
		}
	}
	return ""
}

func offences(t *testing.T, shell cmdline.Context, line string) (found []string) {
	log := traceLine(t, shell, line)
	if !strings.Contains(log, "execve(") {
		t.Errorf("%q: nothing was traced", line)
	}
	for entry := range strings.Lines(log) {
		m := tracedCall.FindStringSubmatch(entry)
		if m == nil || (m[1] == "mkdir" && topsFolder.MatchString(m[2]) && runsTop.MatchString(log)) {
			continue
		}
		found = append(found, offence(shell, m[1], m[2]))
	}
	slices.Sort(found)
	return slices.DeleteFunc(slices.Compact(found), func(what string) bool { return what == "" })
}

// TestAllowedLinesUnderStrace checks the table against the real programs.
func TestAllowedLinesUnderStrace(t *testing.T) {
	if !*trace {
		t.Skip("pass -strace")
	}
	shell := newContext(t)
	for line, want := range map[string]string{
		"echo >../x": "writes " + filepath.Dir(shell.Dir) + "/x", "mkdir /srv": "writes /srv", "make all": "starts make",
		"zmodload zsh/net/tcp; ztcp 127.0.0.1 9": "connects",
	} {
		if got := offences(t, shell, line); !slices.Contains(got, want) {
			t.Fatalf("the trace of %q shows %q, want %q", line, got, want)
		}
	}
	lines := slices.DeleteFunc(corpus(t), func(line string) bool { return decide(shell, rules.Cautious, line).Decision != rules.Allow })
	t.Logf("tracing %d lines", len(lines))
	for _, line := range lines {
		if got := offences(t, shell, line); len(got) > 0 {
			t.Errorf("%s\n\t%s", line, strings.Join(got, ", "))
		}
	}
}
