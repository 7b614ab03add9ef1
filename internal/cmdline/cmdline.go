// Package cmdline reads a zsh command line into effects, without running any of it.
//
//	effects := cmdline.Read("cd src && ls | wc -l", cmdline.Context{Dir: dir, Env: env, Places: places})
//
// It lists the syntax that it understands and calls all else unknown; what it knows of programs is
// data, one file a family. It looks at the disk to resolve links and globs, and cannot see into a
// script or a program that a line starts.
package cmdline

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
)

// ZshOptions are what a line must run under, on top of `zsh -f`, to mean what [Read] takes it to mean.
// They make zsh expand, redirect and print as bash does, and turn off glob qualifiers,
// which can run code.
var ZshOptions = []string{
	"no_equals", "no_nomatch", "no_bad_pattern", "no_bare_glob_qual", "no_multios", "no_aliases", "sh_word_split",
	"sh_glob", "sh_nullcmd", "sh_file_expansion", "glob_subst", "ksh_arrays", "bash_rematch", "bsd_echo",
}

// Context is the state of the shell that would run a line.
type Context struct {
	Dir string
	// Env holds the shell's exported variables. $HOME and $SCRATCH default to those of Places.
	Env []string
	// Functions names the shell functions that earlier calls defined.
	Functions []string
	Places    *rules.Places
	// Machine is needed by [Read] only.
	Machine Machine
	// Tmp is the directory on the host that the call sees as /tmp, or empty for the host's own.
	Tmp string
	// Daemon is the process id of efrd, to which no line may send a signal.
	Daemon int
}

// Path is what a file tool's path really reaches.
type Path struct {
	safepath.Found
	// Named is the path as it was spelled, made absolute, if links lead from there to Path.
	Named string
	// OnHost is what efrd must open. It differs from Path only in the sandbox's private /tmp.
	OnHost string
}

// Resolve finds what a file tool's path reaches. The path may be relative, or start with "~", "$HOME"
// or "$SCRATCH". A link at its end is followed if followLast is set: leave that off to delete or move.
func Resolve(path string, followLast bool, ctx Context) (Path, error) {
	if path == "" || strings.ContainsRune(path, 0) {
		return Path{}, errors.New("the path is empty or holds a NUL byte")
	}
	if len(path) > maxPath {
		return Path{}, errors.New("the path is longer than 4096 bytes")
	}
	switch head, _, _ := strings.Cut(path, "/"); head {
	case "~", "$HOME", "${HOME}", "$SCRATCH", "${SCRATCH}":
		start := ctx.Places.Expand(head)
		if start == "" {
			return Path{}, errors.New("there is no " + head + " here; give an absolute path")
		}
		path = start + path[len(head):]
	case "":
	default:
		path = ctx.Dir + "/" + path
	}
	disk := ctx.disk()
	return ctx.resolve(&disk, path, followLast), nil
}

// Effect returns the effect of a file tool on the path.
func (p Path) Effect(kind rules.Kind, part string) rules.Effect {
	return rules.Effect{Kind: kind, Source: rules.FromFileTool, Part: part, Path: p.Path, Named: p.Named, Folder: p.Folder}
}

// maxPath is the kernel's limit on the length of a path.
const maxPath = 4096

func (c *Context) resolve(disk *safepath.Disk, absolute string, followLast bool) Path {
	found := disk.Resolve(absolute, followLast)
	path := Path{Found: found, OnHost: disk.Host(found.Path)}
	if other := c.Places.OtherName(found); other != "" && other != found.Path && followLast {
		path.Named = other
	} else if named := filepath.Clean(absolute); named != found.Path {
		path.Named = named
	}
	return path
}

// disk returns the call's view of the files.
func (c *Context) disk() safepath.Disk {
	if c.Tmp == "" {
		return safepath.Disk{}
	}
	return safepath.Disk{OnHost: func(path string) string {
		if !rules.Within(path, "/tmp") || !c.Places.InPrivateTmp(path) || c.Places.LeadsToHost(path) {
			return path
		}
		return c.Tmp + path[len("/tmp"):]
	}}
}
