package agentstate

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/efr-dev/efr/internal/catalog"
	"github.com/efr-dev/efr/internal/config"
)

// listings saves opening the transcripts of all projects at each start. It is only a cache, so a broken one is made anew.
type listings struct {
	Project string             `json:"project"`
	Dirs    map[string]listing `json:"dirs"`
}

// A listing is what a directory of the user's held when it had a certain time of modification.
type listing struct {
	Modified int64    `json:"modified"`
	Subdirs  []string `json:"subdirs,omitempty"`
	// Transcripts leaves out those that name another project.
	Transcripts []string `json:"transcripts,omitempty"`
}

// usersTranscripts names, relative to an agent's folder, the user's transcripts that may be this project's.
func (p *pass) usersTranscripts(folder catalog.AgentFolder) (names []string) {
	if p.OwnerOf == nil {
		return transcriptsIn(os.DirFS(folder.Path), folder)
	}
	file := filepath.Join(p.dir, "listings.json")
	before, now := listings{}, listings{Project: p.project, Dirs: map[string]listing{}}
	if data, err := os.ReadFile(file); err != nil || json.Unmarshal(data, &before) != nil || before.Project != p.project {
		before = listings{}
	}
	top, _ := doublestar.SplitPattern(folder.Transcripts)
	for queue := []string{top}; len(queue) > 0; queue = queue[1:] {
		dir := filepath.Join(folder.Path, queue[0])
		modified := stampOf(os.Stat(dir)).Modified
		list, known := before.Dirs[dir]
		if !known || list.Modified != modified {
			list = p.list(folder, queue[0], modified)
		}
		now.Dirs[dir] = list
		names, queue = append(names, list.Transcripts...), append(queue, list.Subdirs...)
	}
	if !reflect.DeepEqual(before, now) {
		data, _ := json.Marshal(now)     // strings and numbers
		_ = config.WriteFile(file, data) // without it the next start reads everything again
	}
	return names
}

// list reads one directory below an agent's folder.
func (p *pass) list(folder catalog.AgentFolder, dir string, modified int64) (list listing) {
	// A second change within one tick of the file system's clock would leave the time as it is.
	const coarsestClock = 2 * time.Second
	entries, err := os.ReadDir(filepath.Join(folder.Path, dir))
	if err == nil && time.Since(time.Unix(0, modified)) > coarsestClock {
		list.Modified = modified
	}
	for _, entry := range entries {
		name := filepath.Join(dir, entry.Name())
		if entry.IsDir() {
			list.Subdirs = append(list.Subdirs, name)
		} else if doublestar.MatchUnvalidated(folder.Transcripts, name) {
			if owner := p.ownerOfUsers(filepath.Join(folder.Path, name)); owner == "" || p.covers(owner) {
				list.Transcripts = append(list.Transcripts, name)
			}
		}
	}
	return list
}
