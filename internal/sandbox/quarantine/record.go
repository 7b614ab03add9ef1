package quarantine

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/view"
)

const (
	// recordFormat names the folder of the records of calls that have not been checked yet.
	recordFormat = "unchecked-1"
	// lastPatrolSlack is how long after its last patrol a call may still have run, on a machine that was overloaded.
	lastPatrolSlack = time.Minute
)

// A record holds what the check after a call needs, for when efrd is killed before it can make it. It is not synced,
// since it is there for a kill, which loses nothing that was written.
type record struct {
	Layout   rules.Layout
	Grant    rules.Grant
	Before   *view.Survey
	Baseline baseline
}

// Record writes the call down. A call that cannot be recorded must not run.
func (g *Guard) Record() error {
	layout, before := g.places.Layout, *g.Before
	layout.Env, layout.Rules = []string{"PATH=" + g.places.Getenv("PATH")}, nil // the rest may hold secrets
	grant := rules.Grant{
		Write: g.Grant.Write, Entries: g.Grant.Entries, Removes: g.Grant.Removes, PlainGit: g.Grant.PlainGit, Checkout: g.Grant.Checkout,
	}
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(record{layout, grant, &before, g.baseline}); err != nil {
		return err
	}
	dir := filepath.Join(g.Dir, recordFormat)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, "call")
	if err != nil {
		return fmt.Errorf("record the call for the check after it: %w", err)
	}
	g.record = file.Name()
	_, err = file.Write(data.Bytes())
	return errors.Join(err, file.Close())
}

// Unchecked lists the records that an earlier efrd has left in a quarantine's directory.
func Unchecked(dir string) []string {
	files, _ := filepath.Glob(filepath.Join(dir, recordFormat, "call*")) // the pattern is well-formed
	return files
}

// Recover makes the check after a recorded call. complete adds to the call what is not stored.
func (m *Memory) Recover(file string, complete func(*Subject, *rules.Places)) (notices []string, err error) {
	info, err := os.Stat(file)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var r record
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&r); err != nil {
		return nil, os.Remove(file) // efrd was killed as it wrote the record, so the call never started
	}
	call := Subject{Grant: r.Grant, Before: r.Before}
	complete(&call, rules.NewPlaces(r.Layout))
	g := m.NewGuard(call)
	defer g.Close()
	g.baseline, g.record, g.until = r.Baseline, file, info.ModTime().Add(lastPatrolSlack)
	if g.Saved == nil {
		g.Saved = map[string]content{}
	}
	return g.Check(), nil
}
