package agentstate

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/efr-dev/efr/internal/catalog"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
)

func (p *pass) isShared(path string) bool {
	return slices.Contains(p.logins(), path) || slices.ContainsFunc(p.Folders, func(folder catalog.AgentFolder) bool {
		below, inside := strings.CutPrefix(path, folder.Path+"/")
		return inside && doublestar.MatchUnvalidated(folder.Transcripts, below)
	})
}

func (p *pass) shareLogins() (failure error) {
	for _, path := range p.logins() {
		failure = errors.Join(failure, p.share(path, false))
	}
	return failure
}

// shareTranscripts looks through the user's transcripts too.
func (p *pass) shareTranscripts() error { return p.shareTranscriptsIn(true) }

// returnTranscripts looks only through those of the copy.
func (p *pass) returnTranscripts() error { return p.shareTranscriptsIn(false) }

func (p *pass) shareTranscriptsIn(bothSides bool) (failure error) {
	for _, folder := range p.Folders {
		if folder.Transcripts == "" {
			continue
		}
		private, _ := fs.Sub(p.private.FS(), inCopy(folder.Path)) // the path is clean
		names := transcriptsIn(private, folder)
		if bothSides {
			names = append(names, p.usersTranscripts(folder)...)
		}
		copyChanged := false
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			if path := filepath.Join(folder.Path, name); p.isProjects(path) {
				before := p.copyStamp(path)
				failure = errors.Join(failure, p.share(path, true))
				copyChanged = copyChanged || p.copyStamp(path) != before
			}
		}
		if copyChanged {
			failure = errors.Join(failure, p.removeIndex(private, folder))
		}
	}
	return failure
}

// removeIndex has the agent list the transcripts of its copy again, unless another run of it has the index open.
func (p *pass) removeIndex(private fs.FS, folder catalog.AgentFolder) (failure error) {
	if folder.Index == "" || runs[p.dir] > 1 {
		return nil
	}
	names, _ := fs.Glob(private, folder.Index) // the pattern is efr's own
	for _, name := range names {
		failure = errors.Join(failure, p.remove(filepath.Join(folder.Path, name)))
	}
	return failure
}

func transcriptsIn(side fs.FS, folder catalog.AgentFolder) []string {
	names, _ := doublestar.Glob(side, folder.Transcripts, doublestar.WithFilesOnly(), doublestar.WithNoFollow()) // the pattern is efr's own
	return names
}

// isProjects goes by the user's side where that can tell, since the agent can forge its own.
func (p *pass) isProjects(transcript string) bool {
	if p.OwnerOf == nil {
		return true
	}
	owner := p.ownerOfUsers(transcript)
	if _, err := os.Lstat(transcript); owner == "" && err != nil {
		owner = p.OwnerOf(transcript, func(path string) []byte { return startOf(p.openCopy(path)) })
	}
	return p.covers(owner)
}

func (p *pass) ownerOfUsers(transcript string) string {
	return p.OwnerOf(transcript, func(path string) []byte { return startOf(safepath.OpenRegular(path)) })
}

// covers reports whether the transcripts about a directory belong in this copy.
func (p *pass) covers(dir string) bool { return dir == p.startDir || rules.Within(dir, p.project) }

func startOf(file *os.File, err error) []byte {
	const enough = 4 << 10
	if err != nil {
		return nil
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, enough)) // then it names no owner
	return start
}

// share makes both sides of a file the same. If both have changed, the later wins, and with keepBoth the
// other is saved beside the user's. Only the user's side can remove a file.
func (p *pass) share(path string, keepBoth bool) error {
	if p.denies(path) {
		return nil
	}
	was, now := p.agreed[path], pair{stampOf(os.Stat(path)), p.copyStamp(path)}
	userChanged, copyChanged := now.User != was.User, now.Copy != was.Copy && now.Copy.exists()
	copyWins := copyChanged && (!userChanged || now.Copy.Modified > now.User.Modified)
	if userChanged && copyChanged && keepBoth && now.User.exists() && now.User != now.Copy {
		aside := path + ".conflict-" + time.Now().Format("20060102-150405")
		save := func() error { return p.copyOut(path, aside) }
		if copyWins {
			save = func() error { return os.Link(path, aside) }
		}
		if err := save(); err != nil {
			return err
		}
	}
	switch {
	case copyWins:
		return p.copyOut(path, path)
	case !userChanged && now.Copy.exists():
		return nil
	case now.User.exists():
		return p.copyIn(path, path)
	}
	return p.remove(path)
}

// mayReplaceLogin refuses a file that is half written, and one that adds a login under an address: opencode
// loads settings, which can start programs, from there.
func mayReplaceLogin(file *os.File, usersPath string) bool {
	const largestLogin = 1 << 20
	var before, after map[string]json.RawMessage
	data, err := io.ReadAll(io.NewSectionReader(file, 0, largestLogin))
	if err != nil || json.Unmarshal(data, &after) != nil {
		return false
	}
	data, _ = os.ReadFile(usersPath)
	_ = json.Unmarshal(data, &before) // the user may have no login yet
	for name := range after {
		if before[name] == nil && strings.Contains(name, ":/") {
			return false
		}
	}
	return true
}
