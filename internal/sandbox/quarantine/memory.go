package quarantine

import (
	"crypto/sha256"
	"sync"
	"sync/atomic"

	"github.com/efr-dev/efr/internal/rules"
)

// Memory is what the guards of all calls share. The zero value is ready.
type Memory struct {
	// verdicts holds contents of protected files that came from the user (true) or were quarantined.
	verdicts sync.Map
	// approved holds the paths that are being written after a yes, by a pointer to their list.
	approved sync.Map
	// checkouts counts the running calls of nothing but git, which may be half-way through changing protected files.
	checkouts atomic.Int32
}

func verdictKey(path string, c content) [sha256.Size]byte {
	return sha256.Sum256([]byte(path + "\x00" + c.Data))
}

// Vouch tells the guards of all running calls that the user has agreed to a change of some protected paths. Once the
// change is made, done must be called.
func (m *Memory) Vouch(paths []string) (done func()) {
	m.approved.Store(&paths, true)
	return func() {
		defer m.approved.Delete(&paths)
		for _, root := range paths {
			files, _ := filesUnder(root) // what cannot be read, no check accepts
			for _, path := range files[:min(len(files), maxOpenFiles)] {
				if c, err := readContent(path); err == nil {
					m.verdicts.Store(verdictKey(path, c), true)
				}
			}
		}
	}
}

// isUsers reports whether a protected file holds what the user has put there or agreed to.
func (m *Memory) isUsers(path string, c content) (is bool) {
	for paths := range m.approved.Range {
		is = is || rules.WithinAny(path, *paths.(*[]string))
	}
	verdict, _ := m.verdicts.Load(verdictKey(path, c))
	return is || verdict == true
}
