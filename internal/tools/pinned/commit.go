package pinned

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/safepath"
)

// Change writes or removes one file.
type Change struct {
	Path    string
	Content string
	// Remove removes the file or the link at Path.
	Remove bool
	// Mode replaces the file's permissions, unless it is 0. A new file otherwise follows the umask.
	Mode fs.FileMode
	// Umask is for a new file and its new directories; nil leaves the process's own.
	Umask *fs.FileMode
}

// Commit makes all of the changes or none, and makes missing directories. It first writes every new
// text beside its file, so that a full disk or a missing right shows before anything has changed, and
// keeps every old file until all are in place.
//
// A file keeps its mode, owner and attributes. It is replaced, not written through, so its other hard
// links, which nobody judged, keep the old text. Its error is an [*fs.PathError].
func Commit(changes []Change) (err error) {
	var steps []*step
	var maker folderMaker
	defer func() {
		for _, s := range slices.Backward(steps) {
			s.finish(err == nil)
		}
		if err != nil {
			removeFolders(maker.made)
		}
	}()
	for _, change := range changes {
		s, err := stage(change, &maker)
		if s != nil {
			steps = append(steps, s)
		}
		if err != nil {
			return &fs.PathError{Op: "change", Path: change.Path, Err: err}
		}
	}
	for _, s := range steps {
		if err := s.apply(); err != nil {
			return &fs.PathError{Op: "change", Path: s.Path, Err: err}
		}
	}
	return nil
}

// step is a change on its way.
type step struct {
	Change
	entry
	// spare is a second name in the directory: of the new text before apply, and of the old after it.
	spare string
	// old is the file that is replaced, open for writing; nil for a new file and for a removal.
	old *os.File
	// inPlace says that old cannot be replaced by its equal, and is overwritten instead.
	inPlace bool
	// undo takes apply back.
	undo func() error
}

func stage(change Change, maker *folderMaker) (*step, error) {
	maker.umask = change.Umask
	if change.Remove {
		maker = nil
	}
	at, err := locate(change.Path, maker)
	if err != nil {
		return nil, err
	}
	s := &step{Change: change, entry: at, spare: ".efr-" + rand.Text()}
	if change.Remove {
		stat, err := at.stat()
		if err == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR {
			err = safepath.ErrFolder
		}
		return s, err
	}
	old, stat, err := at.open(unix.O_RDWR)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return s, err
	}
	s.old = old
	err = s.writeSpare(stat)
	// The user may be allowed to write a file and not its directory, or a file that another owns.
	if s.inPlace = old != nil && errors.Is(err, fs.ErrPermission); s.inPlace {
		return s, nil
	}
	return s, err
}

func (s *step) writeSpare(old unix.Stat_t) error {
	mode := 0o666 &^ closed(s.Umask)
	if s.old != nil {
		mode = 0o600 // until it has the old file's
	}
	fd, err := unix.Openat(s.dir, s.spare, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), s.name)
	_, err = file.WriteString(s.Content)
	if s.old != nil {
		err = errors.Join(err, unix.Fchown(fd, int(old.Uid), int(old.Gid)), unix.Fchmod(fd, old.Mode&^unix.S_IFMT))
		copyAttributes(int(s.old.Fd()), fd)
	} else {
		_ = followUmask(fd, 0o666, s.Umask) // some file systems keep no modes
	}
	if s.Mode != 0 {
		err = errors.Join(err, file.Chmod(s.Mode))
	}
	return errors.Join(err, file.Sync(), file.Close())
}

// copyAttributes carries over access lists and labels, as far as the user may set them.
func copyAttributes(from, to int) {
	const most = 64 << 10 // the kernel's limit on a list of names, and on a value
	if size, err := unix.Flistxattr(from, nil); err != nil || size == 0 {
		return
	}
	names, value := make([]byte, most), make([]byte, most)
	size, _ := unix.Flistxattr(from, names)
	for name := range bytes.SplitSeq(names[:max(size, 0)], []byte{0}) {
		if n, err := unix.Fgetxattr(from, string(name), value); err == nil {
			_ = unix.Fsetxattr(to, string(name), value[:n], 0)
		}
	}
}

func (s *step) apply() error {
	switch {
	case s.Remove:
		return s.move(s.name, s.spare, func() error { return unix.Renameat(s.dir, s.spare, s.dir, s.name) })
	case s.old == nil:
		return s.move(s.spare, s.name, func() error { return unix.Unlinkat(s.dir, s.name, 0) })
	case s.inPlace:
		return s.overwrite()
	}
	exchange := func() error { return unix.Renameat2(s.dir, s.spare, s.dir, s.name, unix.RENAME_EXCHANGE) }
	if exchange() != nil {
		return s.overwrite() // a file that is a mount, or a file system such as NFS
	}
	s.undo = exchange
	return nil
}

func (s *step) move(from, to string, undo func() error) error {
	err := unix.Renameat(s.dir, from, s.dir, to)
	if err == nil {
		s.undo = undo
	}
	return err
}

func (s *step) overwrite() error {
	const most = 64 << 20
	before, err := io.ReadAll(io.LimitReader(s.old, most))
	if err != nil || len(before) == most {
		return errors.Join(err, errors.New("it cannot be replaced, and is too large to overwrite safely"))
	}
	put := func(content []byte) error {
		_, err := s.old.WriteAt(content, 0)
		return errors.Join(err, s.old.Truncate(int64(len(content))))
	}
	s.undo = func() error { return put(before) }
	if s.Mode != 0 {
		err = s.old.Chmod(s.Mode)
	}
	return errors.Join(err, put([]byte(s.Content)))
}

func (s *step) finish(keep bool) {
	// If the old file cannot be put back, it must at least stay under its spare name.
	if keep || s.undo == nil || s.undo() == nil {
		_ = unix.Unlinkat(s.dir, s.spare, 0)
	}
	if s.old != nil {
		s.old.Close()
	}
	s.close()
}

func removeFolders(paths []string) {
	for _, path := range slices.Backward(paths) {
		if at, err := locate(path, nil); err == nil {
			_ = unix.Unlinkat(at.dir, at.name, unix.AT_REMOVEDIR) // fails, rightly, if it is in use by now
			at.close()
		}
	}
}
