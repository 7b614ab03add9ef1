package tools

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/efr-dev/efr/internal/cmdline"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
)

// FileTools returns read_file, write_file, edit and apply_patch.
func FileTools() []Tool { return []Tool{ReadFile{}, WriteFile{}, Edit{}, ApplyPatch{}} }

const pathField = `"path":{"type":"string","description":"Absolute, relative to the shell's directory, or starting with ~ or $SCRATCH."}`

// namedFile is a path of a call's input, with what it reached when the call was read.
type namedFile struct {
	cmdline.Path
	// name is how the model wrote it, and so how messages speak of it.
	name string
	// followed says that the call means what a link at the path's end leads to, not the link.
	followed bool
}

// findFile resolves a path in the view that the conversation's commands have.
func (s *Scope) findFile(name string, followLast bool) (namedFile, error) {
	view := s.view(s.Policy.Mode == rules.Auto)
	view.Dir = s.Dir
	if view.Tmp != "" {
		// efr's own directory may lie behind a link, and the files are opened without following any.
		view.Tmp = safepath.Resolve(view.Tmp)
	}
	path, err := cmdline.Resolve(name, followLast, view)
	return namedFile{path, name, followLast}, err
}

func (f namedFile) effect(kind rules.Kind) rules.Effect { return f.Effect(kind, f.name) }

// shown is the path for the user: where it really leads, from the shell's directory if it lies below.
func (s *Scope) shown(f namedFile) string {
	if rel, ok := strings.CutPrefix(f.Path.Path, s.Dir+"/"); ok {
		return rel
	}
	return s.Policy.Places.Short(f.Path.Path)
}

// isBinary goes by git's test. It also holds for UTF-16.
func isBinary(content string) bool {
	return strings.Contains(content[:min(len(content), 8000)], "\x00")
}

// IsFile reports whether a path names a file, as a call would see it.
func (s *Scope) IsFile(name string) bool {
	file, err := s.findFile(name, true)
	return err == nil && file.Exists && !file.Folder
}

// missing explains a file that is not there. In auto /tmp is the conversation's own, and the user may mean theirs.
func (f namedFile) missing() error {
	if _, err := os.Lstat(f.Path.Path); f.OnHost != f.Path.Path && err == nil {
		return fmt.Errorf("it lies in the user's own /tmp, and in auto you have another; read it in the shell, with needs %s",
			rules.Grant{Unmask: []string{f.Path.Path}}.JSON())
	}
	return fs.ErrNotExist
}

// errNotUTF8 is for a text that the model cannot write back without changing bytes that it never meant to.
var errNotUTF8 = errors.New("is not UTF-8, and efr guesses no encoding; convert it with iconv, or change it with the shell")
