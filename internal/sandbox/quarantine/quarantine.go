package quarantine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
)

// maxContent is the size above which a guarded file is not read, and so not accepted from a call.
const maxContent = 4 << 20

// content is a file's bytes, or a link's target.
type content struct {
	Data string
	Mode fs.FileMode
}

func (c content) textIfRegular() string {
	if !c.Mode.IsRegular() {
		return ""
	}
	return c.Data
}

// readContent reads a file that a call may have made, so it follows no link and waits for no pipe.
func readContent(path string) (content, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return content{}, err
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := os.Readlink(path)
		return content{target, fs.ModeSymlink}, err
	}
	text, err := safepath.ReadNoLink(path, maxContent)
	if err != nil {
		return content{}, err
	}
	return content{text, info.Mode()}, nil
}

// filesUnder lists all but the directories at and below a path.
func filesUnder(path string) ([]string, error) {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	} else if err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := hostfs.ReadDir(path)
	var files []string
	for _, entry := range entries {
		below, belowErr := filesUnder(filepath.Join(path, entry.Name()))
		files, err = append(files, below...), errors.Join(err, belowErr)
	}
	return files, err
}

// quarantine moves a file out of the project, and removes the directories up to root that this
// empties. It reports whether the file is gone.
func (g *Guard) quarantine(path, root string) bool {
	err := g.moveAway(path)
	if errors.Is(err, fs.ErrPermission) && hostfs.Unlock(filepath.Dir(path)) == nil {
		err = g.moveAway(path)
	}
	if err != nil {
		g.findings.fail(path, err)
		return false
	}
	g.findings.moved = append(g.findings.moved, path)
	for dir := filepath.Dir(path); rules.Within(dir, root) && err == nil; dir = filepath.Dir(dir) {
		err = hostfs.InParent(dir, (*os.Root).Remove)
	}
	return true
}

func (g *Guard) moveAway(path string) (err error) {
	if g.findings.dir == "" {
		if err := os.MkdirAll(g.Dir, 0o700); err != nil {
			return err
		}
		if g.findings.dir, err = os.MkdirTemp(g.Dir, time.Now().Format("2006-01-02-150405-")); err != nil {
			return err
		}
	}
	kept := filepath.Join(g.findings.dir, strings.TrimPrefix(path, g.places.Project+"/"))
	if err := os.MkdirAll(filepath.Dir(kept), 0o700); err != nil {
		return err
	}
	return hostfs.InParent(path, func(parent *os.Root, name string) error {
		dir, err := parent.Open(".")
		if err != nil {
			return err
		}
		defer dir.Close()
		if unix.Renameat(int(dir.Fd()), name, unix.AT_FDCWD, kept) == nil {
			return nil
		}
		// The project lies on another disk. If this one is full, the file must go all the same.
		if c, err := readContent(path); err == nil {
			_ = hostfs.InParent(kept, c.write)
		}
		return parent.Remove(name)
	})
}

func (c content) write(dir *os.Root, name string) error {
	if c.Mode&fs.ModeSymlink != 0 {
		return dir.Symlink(c.Data, name)
	}
	file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, c.Mode.Perm())
	if err != nil {
		return err
	}
	_, err = file.WriteString(c.Data)
	return errors.Join(err, file.Close())
}

func (g *Guard) restore(path string, c content) {
	if err := errors.Join(makeDirs(filepath.Dir(path)), hostfs.InParent(path, c.write)); err != nil {
		g.findings.fail(path, err)
	}
	g.Saved[path] = c
}

func makeDirs(dir string) error {
	if hostfs.Exists(dir) {
		return nil
	}
	return errors.Join(makeDirs(filepath.Dir(dir)), hostfs.InParent(dir, func(parent *os.Root, name string) error { return parent.Mkdir(name, 0o777) }))
}

// findings are what the check after a call did.
type findings struct {
	// dir is this call's folder in the quarantine, once it has one.
	dir                          string
	moved, fromGit, untracked    []string
	dropped, keys                []string
	unlocked, programs, changed  []string
	restored, heldBack, failures []string
}

func (f *findings) fail(path string, err error) {
	if line := fmt.Sprintf("efr could not check %s after the call; look at it before you run git or open the project: %v", path, err); !slices.Contains(f.failures, line) {
		f.failures = append(f.failures, line)
	}
}

// take words what has been found since the last time.
func (f *findings) take(places *rules.Places) []string {
	defer func() { *f = findings{} }()
	names := func(paths []string) string {
		const shown = 8
		var short []string
		for _, path := range slices.Compact(paths) {
			short = append(short, places.Short(strings.TrimPrefix(path, places.Project+"/")))
		}
		if len(short) > shown {
			return fmt.Sprintf("%s and %d more", strings.Join(short[:shown], ", "), len(short)-shown)
		}
		return strings.Join(short, ", ")
	}
	notices := f.failures
	if len(f.moved) > 0 {
		notices = append(notices, fmt.Sprintf("moved to quarantine, as it would run code outside the sandbox: %s (now in %s)", names(f.moved), places.Short(f.dir)))
	}
	if len(f.restored) > 0 {
		notices = append(notices, "the text from before the call is back in "+names(f.restored))
	}
	if len(f.heldBack) > 0 {
		notices = append(notices, fmt.Sprintf("git's version of %s would run at your next prompt, so the work tree does not have it; "+
			"before any commit, take it by git restore with needs %s, or in your own shell", names(f.heldBack), rules.Grant{Write: f.heldBack}.JSON()))
	}
	if len(f.dropped) > 0 {
		notices = append(notices, fmt.Sprintf("the change to %s was not kept, as that runs code outside the sandbox; to keep it, run the command again with needs %s",
			names(f.dropped), rules.Grant{Write: f.dropped}.JSON()))
	}
	if len(f.keys) > 0 {
		notices = append(notices, "git's config is back in place without the call's change of "+names(f.keys))
	}
	if len(f.fromGit) > 0 {
		notices = append(notices, "git changed files that can run code: "+names(f.fromGit))
	}
	if len(f.untracked) > 0 {
		notices = append(notices, "taken out of git's index again, as the call saw only its mask: "+names(f.untracked))
	}
	if len(f.unlocked) > 0 {
		notices = append(notices, "made readable to you again, so that efr could check what is in it: "+names(f.unlocked))
	}
	if len(f.programs) > 0 {
		notices = append(notices, "new programs in a folder on your PATH: "+names(f.programs))
	}
	if len(f.changed) > 0 {
		notices = append(notices, "changed programs that run later, outside the sandbox: "+names(f.changed))
	}
	return notices
}
