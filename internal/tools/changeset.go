package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/efr-dev/efr/internal/redact"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/tools/patch"
	"github.com/efr-dev/efr/internal/tools/pinned"
)

// writing lets one file tool at a time read, change and write, so that two calls on one file, of a
// delegate or another conversation, do not lose each other's edit.
var writing sync.Mutex

// changeCall makes the call of a tool that changes files. plan works the change out in memory and
// returns what the model is told. It runs for the question's diff, and again for the write.
func changeCall(scope *Scope, summary string, effects []rules.Effect, plan func(*changeSet) (string, error)) *Prepared {
	var shown *changeSet
	var foreseen error // a change that was shown to fail must not succeed unseen
	preview := func() (string, error) {
		shown = &changeSet{scope: scope}
		if _, foreseen = plan(shown); foreseen != nil {
			return "", foreseen
		}
		return shown.diff(), nil
	}
	run := func(context.Context, Permit) (Result, error) {
		writing.Lock()
		defer writing.Unlock()
		set := &changeSet{scope: scope}
		report, err := plan(set)
		if err = cmp.Or(err, foreseen); err == nil {
			err = set.check(shown)
		}
		if err == nil {
			err = set.commit()
		}
		if err != nil {
			return failedWith(fmt.Errorf("%w. Nothing was changed", err)), nil
		}
		return Result{Text: report + set.splitLinks(), Diff: set.shortDiff()}, nil
	}
	return &Prepared{Summary: summary, Effects: effects, Preview: preview, Run: run}
}

// maxLoaded bounds the old text that one call holds in memory.
const maxLoaded = 8 * maxEditable

// changeSet is the files that one call changes, before and after.
type changeSet struct {
	scope  *Scope
	files  []*changedFile
	loaded int
}

type changedFile struct {
	namedFile
	before fileState

	exists  bool
	content string
	// mode is 0 to keep the file's own.
	mode fs.FileMode
	// origin is the file that was moved here, if any.
	origin *changedFile
}

// open returns a file as the call has left it so far.
func (s *changeSet) open(file namedFile) (*changedFile, error) {
	if i := slices.IndexFunc(s.files, func(f *changedFile) bool { return f.OnHost == file.OnHost }); i >= 0 {
		return s.files[i], nil
	}
	state := fileState{exists: true} // a link that is itself removed has no text
	if !file.Link {
		var err error
		if state, err = loadFile(file.OnHost); err != nil {
			return nil, fmt.Errorf("cannot change %s: %w", file.name, err)
		}
	} else if file.followed {
		return nil, fmt.Errorf("cannot change %s: efr cannot follow this link", file.name)
	}
	s.loaded += len(state.content)
	if s.loaded > maxLoaded {
		return nil, fmt.Errorf("the files are larger than %d MiB together; split the patch", maxLoaded>>20)
	}
	if s.scope.Seen.stale(file.Path, state) {
		return nil, fmt.Errorf("%s has changed since you read it, and not by your calls; "+
			"read it again with read_file, and keep what the user changed", file.name)
	}
	changed := &changedFile{namedFile: file, before: state, exists: state.exists, content: state.content}
	s.files = append(s.files, changed)
	return changed, nil
}

// openText is open for a change that starts from the file's text.
func (s *changeSet) openText(file namedFile) (*changedFile, error) {
	f, err := s.open(file)
	switch {
	case err != nil:
		return nil, err
	case !f.exists:
		return nil, fmt.Errorf("%s does not exist; create it with write_file", file.name)
	case f.before.exists && !f.before.whole:
		return nil, fmt.Errorf("%s is larger than %d MiB; change it with the shell", file.name, maxEditable>>20)
	case isBinary(f.content):
		return nil, fmt.Errorf("%s is binary or UTF-16; change it with the shell", file.name)
	case !utf8.ValidString(f.content):
		return nil, fmt.Errorf("%s %w", file.name, errNotUTF8)
	}
	return f, nil
}

// replace gives the file a whole new text, saved the way that the old one was.
func (f *changedFile) replace(text string) {
	if !isBinary(f.before.content) {
		text = patch.StyleOf(f.before.content).Apply(text)
	}
	f.exists, f.content = true, text
}

func (f *changedFile) changed() bool {
	if !f.exists || !f.before.exists {
		return f.exists != f.before.exists
	}
	return !f.before.whole || f.content != f.before.content || f.mode != 0
}

// check refuses a change that is not the one that the user saw, or that would write over a secret
// with the mark that stood for it.
func (s *changeSet) check(shown *changeSet) error {
	for i, f := range s.files {
		if shown != nil && !shown.files[i].before.version().same(f.before.version()) {
			return fmt.Errorf("%s changed while the question waited; read it again", f.name)
		}
		if f.before.exists && strings.Contains(f.content, redact.HiddenMark) && !strings.Contains(f.before.content, redact.HiddenMark) {
			return fmt.Errorf("the new text of %s holds %q, which stands for a secret that you were not shown; "+
				"use edit on the text around it", f.name, redact.HiddenMark+"…]")
		}
	}
	return nil
}

func (s *changeSet) commit() error {
	var changes []pinned.Change
	for _, f := range s.files {
		if f.changed() {
			changes = append(changes, pinned.Change{Path: f.OnHost, Content: f.content, Remove: !f.exists, Mode: f.mode, Umask: s.scope.Umask})
		}
	}
	err := pinned.Commit(changes)
	for _, f := range s.files {
		if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == f.OnHost {
			return fmt.Errorf("cannot change %s: %w", f.name, failed.Err)
		}
		if err == nil {
			s.scope.Seen.note(f.Path, fileState{exists: f.exists, stamp: pinned.Glance(f.OnHost), whole: true, content: f.content})
		}
	}
	return err
}

// splitLinks tells the model of the files that no longer share their text with another name.
func (s *changeSet) splitLinks() (notes string) {
	for _, f := range s.files {
		if others := f.before.stamp.Links - 1; others > 0 && f.exists && f.changed() {
			notes += fmt.Sprintf("\n[%s had %d more hard links; they keep the old text, and are no longer the same file]", f.name, others)
		}
	}
	return notes
}

// shortDiff is the diff of a change that has been made. Nobody has to approve it, so it is not worth
// seconds of work or a long entry in the log.
func (s *changeSet) shortDiff() string {
	const maxCompared, maxShown = 2 << 20, 64 << 10
	const rest = "… efr diff shows the whole change\n"
	size := s.loaded
	for _, f := range s.files {
		size += len(f.content)
	}
	if size > maxCompared {
		return rest
	}
	diff := s.diff()
	if len(diff) > maxShown {
		return diff[:strings.LastIndexByte(diff[:maxShown], '\n')+1] + rest
	}
	return diff
}

func (s *changeSet) diff() string {
	var out strings.Builder
	for _, f := range s.files {
		movedAway := slices.ContainsFunc(s.files, func(to *changedFile) bool { return to != f && to.shownFrom() == f })
		if f.changed() && !movedAway {
			out.WriteString(s.diffOf(f))
		}
	}
	return strings.ToValidUTF8(out.String(), "\uFFFD")
}

// shownFrom returns the file whose old text the diff of f starts from, so that a plain move is short.
func (f *changedFile) shownFrom() *changedFile {
	if o := f.origin; o != nil && o.before.exists && !o.exists && !f.before.exists && f.exists {
		return o
	}
	return f
}

func (s *changeSet) diffOf(f *changedFile) (diff string) {
	const none = "/dev/null"
	old := f.shownFrom()
	from, to, before := s.scope.shown(old.namedFile), s.scope.shown(f.namedFile), old.before.content
	if !old.before.exists {
		from = none
	} else if !old.before.whole || isBinary(before) {
		diff, before = fmt.Sprintf("the old %s (%d bytes) is not shown\n", from, old.before.stamp.Size), ""
	}
	if !f.exists {
		to = none
	} else if f.mode != 0 && f.mode != old.before.stamp.Mode {
		diff += fmt.Sprintf("mode %o %s\n", f.mode, to)
	}
	return diff + cmp.Or(udiff.Unified(from, to, patch.Plain(before), patch.Plain(f.content)), "--- "+from+"\n+++ "+to+"\n")
}
