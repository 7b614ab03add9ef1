package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/efr-dev/efr/internal/sandbox/hostfs"
)

// untouched is the time of a file that was made for a grant. Any write, even of nothing, changes it.
var untouched = time.Unix(1, 0)

// openGrants makes the granted paths that are missing, since neither a mount nor a Landlock rule can
// name what does not exist, and a grant on the parent would open all of that. It returns them clean.
//
// The paths were judged with their links resolved, so a link on the way now is refused, not followed.
func (s *setup) openGrants(paths []string) ([]string, error) {
	var granted []string
	for _, spelled := range paths {
		path := filepath.Clean(spelled)
		if !filepath.IsAbs(path) {
			return nil, fmt.Errorf("the granted path %s is not absolute", path)
		}
		// Where the user cannot make the path, the command fails just as it would unconfined.
		if hostfs.Exists(path) || s.makeGranted(path, strings.HasSuffix(spelled, "/")) == nil {
			granted = append(granted, path)
		}
	}
	return granted, nil
}

func (s *setup) makeGranted(path string, directory bool) error {
	if parent := filepath.Dir(path); !hostfs.Exists(parent) {
		if err := s.makeGranted(parent, true); err != nil {
			return err
		}
	}
	err := hostfs.InParent(path, func(parent *os.Root, name string) error {
		if directory {
			return parent.Mkdir(name, 0o777)
		}
		file, err := parent.OpenFile(name, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o666)
		if err != nil {
			return err
		}
		_ = file.Close() // nothing was written
		return parent.Chtimes(name, untouched, untouched)
	})
	if err == nil {
		s.cleanups = append(s.cleanups, func() { _ = hostfs.InParent(path, removeUnused) })
	}
	return err
}

func removeUnused(parent *os.Root, name string) error {
	info, err := parent.Lstat(name)
	if err == nil && (info.IsDir() || (info.Size() == 0 && info.ModTime().Equal(untouched))) {
		err = parent.Remove(name) // fails for a directory that is not empty
	}
	return err
}
