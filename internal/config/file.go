package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/efr-dev/efr/internal/safepath"
)

// maxFileSize is far above any config that a person writes, and keeps loading quick.
const maxFileSize = mib

// readFile returns the text of config.toml or projects.toml. A file that does not exist is empty.
func readFile(path string) (string, error) {
	text, err := safepath.Read(path, int64(maxFileSize))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// Taking a broken link for an empty file would silently drop the user's denials.
		if target, err := os.Readlink(path); err == nil {
			return "", fmt.Errorf("%s links to %s, which does not exist; mend or remove the link", path, target)
		}
		return "", nil
	case errors.Is(err, safepath.ErrFolder), errors.Is(err, safepath.ErrSpecial):
		return "", fmt.Errorf("%s is not a regular file; move it away", path)
	case errors.Is(err, safepath.ErrTooLarge):
		return "", fmt.Errorf("%s is larger than %s, the most that efr reads; shorten it", path, maxFileSize)
	}
	return text, err
}

// readExisting is readFile for a file that the user named.
func readExisting(path string) (string, error) {
	if _, err := os.Stat(path); err != nil {
		return "", err
	}
	return readFile(path)
}

func readDocument(path string) (*document, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return parseDocument(path, text)
}

// WriteFile replaces a file in one step: a reader, or a crash, sees all of the old text or all of the
// new. It writes through a link and keeps the file's mode. A new file is the user's alone.
func WriteFile(path string, data []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	temp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return fmt.Errorf("write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(data)
	if info, statErr := os.Stat(path); statErr == nil {
		err = errors.Join(err, temp.Chmod(info.Mode().Perm()))
	}
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return os.Rename(temp.Name(), path)
}

// locked runs a read, change and write of a file in dir while no other efr does. The lock is on the
// directory, since each write replaces the file.
func locked(dir string, change func() error) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("lock %s: %w", dir, err)
	}
	return change()
}
