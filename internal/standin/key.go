package standin

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Key is the secret from which stand-ins are derived, so that nobody can test a guess at a real value against one.
type Key [32]byte

// keyFile has the format's version in its name. It holds the key's bytes and nothing else.
const keyFile = "stand-ins.1.key"

// LoadKey reads the key from a directory that no call can read, and makes it at first use.
func LoadKey(dir string) (Key, error) {
	path := filepath.Join(dir, keyFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = createKey(path); err == nil {
			data, err = os.ReadFile(path)
		}
	}
	if err != nil {
		return Key{}, fmt.Errorf("the key for stand-ins: %w", err)
	}
	if len(data) != len(Key{}) {
		return Key{}, fmt.Errorf("%s is damaged; delete it, and efr makes new stand-ins", path)
	}
	return Key(data), nil
}

// createKey links a finished file into place, so that of two calls at once both read the same whole key.
func createKey(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	var key Key
	rand.Read(key[:])
	_, err = file.Write(key[:])
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Link(file.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
