package agentstate

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/efr-dev/efr/internal/safepath"
)

func (p *pass) remove(path string) error {
	delete(p.agreed, path)
	return p.private.RemoveAll(inCopy(path))
}

// openCopy opens a regular file of the copy, and waits for no pipe.
func (p *pass) openCopy(path string) (*os.File, error) {
	if info, err := p.private.Lstat(inCopy(path)); err != nil || !info.Mode().IsRegular() {
		return nil, fs.ErrNotExist
	}
	return p.private.OpenFile(inCopy(path), os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func (p *pass) copyIn(path, source string) error {
	from, err := safepath.OpenRegular(source)
	if err != nil {
		return nil // it has just gone, or the user cannot read it
	}
	defer from.Close()
	info, err := from.Stat()
	if err != nil {
		return err
	}
	// SQLite would apply the journal of the copy's old database to the new one.
	if _, err := os.Lstat(source + "-wal"); err != nil {
		_ = p.private.Remove(inCopy(path) + "-wal") // most files have none
	}
	return p.replace(path, stampOf(info, nil), func(temporary string) error {
		return write(p.private, temporary, from, info.Mode().Perm()|0o600, info.ModTime())
	})
}

// replace has a new entry made in the copy, and renames it to the copy of a path.
func (p *pass) replace(path string, user stamp, create func(temporary string) error) error {
	temporary := rand.Text()                           // at the top of the copy, which the agent does not see
	defer func() { _ = p.private.Remove(temporary) }() // it is gone after a success
	if err := create(temporary); err != nil {
		return err
	}
	made := stampOf(p.private.Lstat(temporary))
	// What the agent has left in the way must not keep the user's settings out.
	for dir := filepath.Dir(inCopy(path)); dir != "."; dir = filepath.Dir(dir) {
		if info, err := p.private.Lstat(dir); err == nil && !info.IsDir() {
			_ = p.private.Remove(dir) // MkdirAll reports a failure
		}
	}
	if info, err := p.private.Lstat(inCopy(path)); err == nil && info.IsDir() {
		_ = p.private.RemoveAll(inCopy(path)) // Rename reports a failure
	}
	if err := errors.Join(p.private.MkdirAll(filepath.Dir(inCopy(path)), 0o700), p.private.Rename(temporary, inCopy(path))); err != nil {
		return err
	}
	p.agreed[path] = pair{user, made}
	return nil
}

// copyOut writes the copy of a path to a file of the user's, which nobody can then run.
func (p *pass) copyOut(path, to string) error {
	from, err := p.openCopy(path)
	if err != nil {
		return nil // it has just gone, or is no file
	}
	defer from.Close()
	info, err := from.Stat()
	if err != nil {
		return err
	}
	if filepath.Ext(path) == ".json" && slices.Contains(p.logins(), path) && !mayReplaceLogin(from, path) {
		return nil
	}
	target := safepath.Resolve(to)
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	folder, err := os.OpenRoot(filepath.Dir(target))
	if err != nil {
		return err
	}
	defer folder.Close()
	temporary := ".efr-" + rand.Text()
	defer func() { _ = folder.Remove(temporary) }() // it is gone after a success
	if err := write(folder, temporary, from, 0o600, info.ModTime()); err != nil {
		return err
	}
	made := stampOf(folder.Lstat(temporary))
	if err := folder.Rename(temporary, filepath.Base(target)); err != nil {
		return err
	}
	if to == path {
		p.agreed[path] = pair{made, stampOf(info, nil)}
	}
	return nil
}

func write(folder *os.Root, name string, from *os.File, mode fs.FileMode, modified time.Time) error {
	to, err := folder.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close(), folder.Chtimes(name, modified, modified))
}
