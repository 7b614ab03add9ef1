package registry

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"time"
)

const (
	memoryVersion = 1
	memoryFile    = "registries.json"
	// forgetAfter is how long the answer for a set-up that is no longer used outlasts its life.
	forgetAfter = 90 * 24 * time.Hour
)

// memory is registries.json. It holds hosts only, never an address with its password.
type memory struct {
	Version int `json:"version"`
	// Answers are filed under the key of a manager's set-up.
	Answers map[string]answer `json:"answers"`
	// Approved lists, for each project, the registries that no tool could name.
	Approved map[string][]string `json:"approved"`
}

type answer struct {
	Hosts    []string  `json:"hosts"`
	Complete bool      `json:"complete"`
	Expires  time.Time `json:"expires"`
}

// loadMemory starts afresh from a missing or damaged file, as all in it can be learnt again.
func loadMemory(dir string) (memory, error) {
	path := filepath.Join(dir, memoryFile)
	var stored memory
	data, _ := os.ReadFile(path)
	err := json.Unmarshal(data, &stored)
	if stored.Version > memoryVersion {
		return memory{}, fmt.Errorf("%s has version %d, and this efr reads version %d; update efr or delete the file",
			path, stored.Version, memoryVersion)
	}
	m := memory{Version: memoryVersion, Answers: map[string]answer{}, Approved: map[string][]string{}}
	if err == nil {
		maps.Copy(m.Answers, stored.Answers)
		maps.Copy(m.Approved, stored.Approved)
		maps.DeleteFunc(m.Answers, func(_ string, a answer) bool { return time.Since(a.Expires) > forgetAfter })
	}
	return m, nil
}

// save only logs a failure, which costs no more than asking again after a restart.
func (m memory) save(dir string) {
	if err := m.write(filepath.Join(dir, memoryFile)); err != nil {
		slog.Warn("cannot save the learnt registries", "error", err)
	}
}

func (m memory) write(path string) error {
	data, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
