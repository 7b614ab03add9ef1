package rules

import (
	"path/filepath"
	"slices"

	"github.com/efr-dev/efr/internal/safepath"
)

// InTemporary reports whether a path lies below /tmp or /dev/shm.
func InTemporary(path string) bool { return below(path, "/tmp") || below(path, "/dev/shm") }

// SharedInTmp lists the host's places below /tmp and /dev/shm that the sandbox shows in its own: a home,
// a project, efr's directories, the terminal's directory and the entries of its PATH. Each comes both with
// its links resolved and as the terminal spells it.
func (p *Places) SharedInTmp() []string { return p.sharedInTmp }

func (p *Places) addSharedInTmp(disk *safepath.Disk) {
	programDirs := slices.DeleteFunc(filepath.SplitList(p.Getenv("PATH")), func(dir string) bool {
		return !InTemporary(dir) || !disk.Resolve(dir, true).Exists
	})
	for _, path := range slices.Concat(
		[]string{p.Home, p.Project, p.Scratch, p.ConfigDir, p.DataDir, p.StateDir, p.RunDir, p.Getenv("HOME"), p.Getenv("PWD")},
		p.Projects, p.writeRoots, p.Programs, programDirs, []string{p.terminalDir},
	) {
		if path = filepath.Clean(path); !InTemporary(path) {
			continue
		}
		p.sharedInTmp = appendNew(p.sharedInTmp, path)
		if target := disk.Resolve(path, true).Path; InTemporary(target) {
			p.sharedInTmp = appendNew(p.sharedInTmp, target)
		}
	}
}

// InPrivateTmp reports whether the sandbox sees a path in its own /tmp or /dev/shm. The rules, the file
// tools and the mounts all go by it.
func (p *Places) InPrivateTmp(path string) bool {
	temporary := Within(path, "/tmp") || Within(path, "/dev/shm")
	return temporary && !WithinAny(path, p.sharedInTmp)
}

// LeadsToHost reports whether a directory or a link below /tmp lies on the way to one of [Places.SharedInTmp].
func (p *Places) LeadsToHost(path string) bool {
	return below(path, "/tmp") && slices.ContainsFunc(p.sharedInTmp, func(place string) bool { return Within(place, path) })
}
