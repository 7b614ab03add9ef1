package login

import (
	"fmt"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
)

// remoteCommands maps what ssh is to run to its program, whether it writes, and its repository or paths.
var remoteCommands = map[string]string{
	"git-upload-pack '/a b.git'":                            "git false /a b.git[]",
	"git receive-pack 'a.git'":                              "git true a.git[]",
	"git-upload-archive 'a.git'":                            "git archive false a.git[]",
	"git-lfs-authenticate a/b.git upload":                   "git true a/b.git[]",
	`scp -r -f ~/my\ files/*.txt`:                           "scp false [~/my files/*.txt]",
	"scp -t -- -x":                                          "scp true [-x]",
	"rsync --server --sender -logDtpre.iLsfxCIvu . a b":     "rsync false [a b]",
	"rsync --server -logDtpre.iLsfxCIvu --delete-after . a": "rsync true [a]",

	"git-upload-pack 'a'; id":                     "ssh",
	"git-upload-pack \"$(id)\"":                   "ssh",
	"git-upload-pack '--help'":                    "ssh",
	"A=1 git-upload-pack 'a'":                     "ssh",
	"scp -f a >b":                                 "ssh",
	"scp -S x -f a":                               "ssh",
	"scp -f {a,b}":                                "ssh",
	"scp -f $[a]":                                 "ssh",
	"rsync --server -se.i . a":                    "ssh",
	"rsync --server --log-file=x -e.i . a":        "ssh",
	"rsync --server --info --sender -e.i . a":     "ssh",
	"rsync --server --sender -e.i . --log-file=x": "ssh",
}

func TestReadRemoteCommand(t *testing.T) {
	for command, want := range remoteCommands {
		use, _ := readRemoteCommand(command, false)
		got := fmt.Sprintf("%s %v %s%v", use.Program, use.Write, use.Repository, use.Args)
		if use.Program == "ssh" && use.Write {
			got = "ssh"
		}
		if got != want {
			t.Errorf("%q is read as %q, want %q", command, got, want)
		}
	}
}

// FuzzRemoteCommand checks that what is sent for git, scp or rsync is that one program to bash too.
func FuzzRemoteCommand(f *testing.F) {
	for command := range remoteCommands {
		f.Add(command)
	}
	f.Fuzz(func(t *testing.T, command string) {
		use, sent := readRemoteCommand(command, false)
		if use.Program == "ssh" {
			return
		}
		file, err := syntax.NewParser().Parse(strings.NewReader(sent), "")
		if err != nil || len(file.Stmts) != 1 {
			t.Fatalf("%q is sent as %q: %v", command, sent, err)
		}
		for node := range syntax.Preorder(file.Stmts[0].Cmd) {
			switch node.(type) {
			case *syntax.CallExpr, *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
			default:
				t.Errorf("%q is sent as %q, which holds a %T", command, sent, node)
			}
		}
	})
}
