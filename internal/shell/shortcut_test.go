package shell

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
)

func shortcutOf(line, search string) (paths, words []string) {
	direct := shortcut(Call{Program: "/bin/zsh", Line: line, State: State{Env: []string{"PATH=" + search}}})
	return direct.Paths, direct.Argv
}

var (
	literalArguments = []string{"a", "a  b", "-n 1 --x=y =ls a=b", "'' 'a b'c'$d' '*' '\n' '\\' 'é' '\"'", "a''b %1 @ +x :a, ../b"}
	linesForAShell   = []string{
		"", "A=1 ls", "./ls", "'ls'", "ls *", "ls ~", "ls a=~", "ls $A", `ls "a"`, `ls a\ b`, "ls {a,b}", "ls; ls", "ls\nls", "ls\n",
		"ls > a", "ls &", "ls # a", "ls 'a", "ls $'a'", "ls `a`", "time ls", "print a", "echo a", "true --help", "cd /",
	}
)

func TestAShortcutHasTheWordsThatZshWouldPass(t *testing.T) {
	for _, arguments := range literalArguments {
		line := `env printf '%s\0' ` + arguments
		_, words := shortcutOf(line, "/bin")
		if output, _ := drive(t, line); len(words) < 4 || strings.Join(words[3:], "\x00")+"\x00" != output {
			t.Errorf("%s: has the words %q, and zsh passes %q", line, words, output)
		}
	}
}

func TestALineWithMoreToItHasNoShortcut(t *testing.T) {
	own, err := exec.Command("zsh", "-fc", "print -rl -- ${(k)builtins} ${(k)reswords}").Output()
	if err != nil {
		t.Fatal(err)
	}
	lines := slices.Clone(linesForAShell)
	for word := range strings.FieldsSeq(string(own)) {
		lines = append(lines, word+" a")
	}
	for _, line := range lines {
		if paths, _ := shortcutOf(line, "/bin"); paths != nil {
			t.Errorf("%q would start %q", line, paths)
		}
	}
}

func TestWhereAShortcutLooks(t *testing.T) {
	for _, c := range []struct{ line, search, want string }{
		{"ls -l", "/a:/link/../b", "/a/ls /link/../b/ls"},
		{"ls", "/a:.:/b", "/a/ls"},
		{"ls", ":/a", ""},
		{"ls", "", ""},
		{"true", "/project/bin:/bin", "/bin/true"},
	} {
		if paths, _ := shortcutOf(c.line, c.search); strings.Join(paths, " ") != c.want {
			t.Errorf("%+v: got %q", c, paths)
		}
	}
}

// The gate judges what the parser reads, so that is what must start.
func FuzzAShortcutIsTheCommandThatWasRead(f *testing.F) {
	for _, arguments := range literalArguments {
		f.Add("ls " + arguments)
	}
	for _, line := range linesForAShell {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		_, words := shortcutOf(line, "/bin")
		file, err := parse(line)
		if words == nil || err != nil {
			return
		}
		call, ok := file.Stmts[0].Cmd.(*syntax.CallExpr)
		if !ok || len(file.Stmts) != 1 || len(call.Assigns) > 0 || len(call.Args) != len(words) || call.Args[0].Lit() != words[0] {
			t.Errorf("%q would start %q", line, words)
		}
	})
}
