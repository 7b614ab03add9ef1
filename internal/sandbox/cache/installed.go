package cache

import (
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
)

// A privateCopy is a directory that takes what a call writes in place of one of the user's.
type privateCopy struct {
	// users is the user's directory, seenAt where the call finds the copy, and own where that lies on the disk.
	users, seenAt, own string
}

// Install is a folder of programs of which a call has changed only its private copy.
type Install struct {
	// Dir is the user's folder, which may not exist, and SeenAt is where the call finds the copy.
	Dir, SeenAt string
	// Grant is the path that a call must be given to change the user's.
	Grant string
}

// Installed lists where the call has put programs: in the folders of a search path, or in the "bin" of a tool's directory.
func (lease *Lease) Installed(searched []string) (installs []Install) {
	for _, c := range lease.copies {
		dirs := append(slices.Clip(searched), c.users+"/bin")
		if filepath.Base(c.users) == "bin" {
			dirs = append(dirs, c.users)
		}
		for _, dir := range dirs {
			dir = filepath.Clean(dir)
			if !rules.Within(dir, c.users) || !holdsNewFile(c.own+dir[len(c.users):], lease.began) {
				continue
			}
			install := Install{Dir: dir, SeenAt: c.seenAt + dir[len(c.users):], Grant: dir}
			if install.SeenAt != dir {
				install.Grant = c.users // with less, the tool would still be pointed at the copy
			}
			if !hostfs.Exists(install.Grant) {
				install.Grant += "/"
			}
			if !slices.Contains(installs, install) {
				installs = append(installs, install)
			}
		}
	}
	return installs
}

func holdsNewFile(dir string, since time.Time) bool {
	if !hostfs.ChangedSince(dir, since) {
		return false
	}
	files := slices.Concat(hostfs.EntriesOf(dir, 0), hostfs.EntriesOf(dir, fs.ModeSymlink))
	return slices.ContainsFunc(files, func(file string) bool { return hostfs.ChangedSince(file, since) })
}
