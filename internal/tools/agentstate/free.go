package agentstate

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
)

// placeFile names the project or directory that a copy is for.
const placeFile = "place"

// Usage is the disk space that the copies of all agents take for one project.
type Usage struct {
	// Spare counts the files that are the same as the user's, which the next start would copy again.
	Spare int64
	// Own counts what exists only in the copies, and all of a copy that is in use.
	Own int64
}

// Usages returns the usage by project.
func Usages(secrets string) map[string]Usage {
	usages := map[string]Usage{}
	for _, s := range stored(secrets) {
		var spare int64
		_ = s.makePass(func(p *pass) error { // nothing is spare in a copy whose record cannot be read
			for _, path := range p.spare() {
				spare += hostfs.Size(p.files() + path)
			}
			return nil
		})
		place, _ := os.ReadFile(filepath.Join(s.dir, placeFile)) // then it is listed under no project
		sum := usages[string(place)]
		usages[string(place)] = Usage{Spare: sum.Spare + spare, Own: sum.Own + hostfs.Size(s.dir) - spare}
	}
	return usages
}

// Free removes the spare files of every copy.
func Free(secrets string) (failure error) {
	for _, s := range stored(secrets) {
		failure = errors.Join(failure, s.makePass((*pass).removeSpare))
	}
	return failure
}

// stored returns the copies on the disk, without their layouts.
func stored(secrets string) (states []*State) {
	for _, dir := range hostfs.EntriesOf(filepath.Join(Dir(safepath.Resolve(secrets)), format), fs.ModeDir) {
		states = append(states, &State{dir: dir})
	}
	return states
}

func (p *pass) spare() (paths []string) {
	if runs[p.dir] > 0 {
		return nil
	}
	for path, was := range p.agreed {
		unchanged := was == pair{User: stampOf(os.Stat(path)), Copy: p.copyStamp(path)}
		// An open SQLite database has its latest changes in a second file, and needs both.
		hasJournal := p.copyStamp(strings.TrimSuffix(path, "-wal") + "-wal").exists()
		if unchanged && !hasJournal {
			paths = append(paths, path)
		}
	}
	return paths
}

func (p *pass) removeSpare() (failure error) {
	for _, path := range p.spare() {
		failure = errors.Join(failure, p.remove(path))
		for dir := filepath.Dir(inCopy(path)); dir != "."; dir = filepath.Dir(dir) {
			if info, err := p.private.Lstat(dir); err != nil || !info.IsDir() || p.private.Remove(dir) != nil {
				break // it is not empty
			}
		}
	}
	return failure
}
