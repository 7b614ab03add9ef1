package agentstate

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/efr-dev/efr/internal/rules"
)

// A stamp tells whether a file has changed. It is zero for one that is missing.
type stamp struct {
	Size     int64 `json:"size"`
	Modified int64 `json:"modified"`
}

func stampOf(info fs.FileInfo, err error) stamp {
	if err != nil {
		return stamp{}
	}
	return stamp{info.Size(), info.ModTime().UnixNano()}
}

func (s stamp) exists() bool { return s != stamp{} }

// A pair is what the user's file and the copy held when they were last the same.
type pair struct {
	User stamp `json:"user"`
	Copy stamp `json:"copy"`
}

// A pass compares the user's files with the copy. Every path is the user's; inCopy gives its twin.
type pass struct {
	*State
	private *os.Root
	agreed  map[string]pair
}

func inCopy(path string) string { return strings.TrimPrefix(path, "/") }

func (p *pass) copyStamp(path string) stamp { return stampOf(os.Lstat(p.files() + path)) }

// bringIn copies what the user has added or changed, and removes what the user has removed.
func (p *pass) bringIn() (failure error) {
	for path := range p.agreed {
		if _, err := os.Lstat(path); p.denies(path) || (errors.Is(err, fs.ErrNotExist) && !p.isShared(path)) {
			failure = errors.Join(failure, p.remove(path))
		}
	}
	for _, path := range p.Files {
		failure = errors.Join(failure, p.bringTree(Folder{Path: filepath.Dir(path)}, path, path, true))
	}
	for _, folder := range p.Folders {
		failure = errors.Join(failure, p.private.MkdirAll(inCopy(folder.Path), 0o700), p.bringTree(folder, folder.Path, folder.Path, true))
	}
	return failure
}

// bringTree copies what lies at source to the twin of a path. A link of the user's own, as into their dotfiles,
// is followed for one step. Any further link may be an agent's, so it stays a link, which only the sandbox follows.
func (p *pass) bringTree(folder Folder, path, source string, follow bool) (failure error) {
	below, _ := filepath.Rel(folder.Path, path)
	info, err := os.Lstat(source)
	isLeft := slices.ContainsFunc(folder.Left, func(left string) bool { return doublestar.MatchUnvalidated(left, below) })
	if err != nil || isLeft || p.isShared(path) || p.denies(source) {
		return nil
	}
	if info.IsDir() {
		entries, _ := os.ReadDir(source) // what the user cannot read, the agent could not either
		for _, entry := range entries {
			failure = errors.Join(failure, p.bringTree(folder, filepath.Join(path, entry.Name()), filepath.Join(source, entry.Name()), follow))
		}
		return failure
	}
	target, _ := os.Readlink(source)
	if direct, ok := directTarget(source, target); ok && follow {
		return p.bringTree(folder, path, direct, false)
	}
	now := stampOf(info, nil)
	switch {
	case now == p.agreed[path].User && p.copyStamp(path).exists():
		return nil
	case target != "":
		return p.replace(path, now, func(temporary string) error { return p.private.Symlink(target, temporary) })
	case info.Mode().IsRegular():
		return p.copyIn(path, source)
	}
	return nil
}

// directTarget returns where a link leads, if no other link lies on the way.
func directTarget(link, target string) (string, bool) {
	if target == "" {
		return "", false
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(link), target)
	}
	resolved, err := filepath.EvalSymlinks(target)
	return resolved, err == nil && resolved == filepath.Clean(target)
}

func (p *pass) denies(path string) bool { return rules.WithinAny(path, p.Denied) }

func (p *pass) isShared(path string) bool {
	return slices.Contains(p.logins(), path) || slices.ContainsFunc(p.Folders, func(folder Folder) bool {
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

func (p *pass) shareTranscripts() (failure error) {
	for _, folder := range p.Folders {
		if folder.Transcripts == "" {
			continue
		}
		private, _ := fs.Sub(p.private.FS(), inCopy(folder.Path)) // the path is clean
		var names []string
		for _, side := range []fs.FS{os.DirFS(folder.Path), private} {
			found, _ := doublestar.Glob(side, folder.Transcripts, doublestar.WithFilesOnly(), doublestar.WithNoFollow()) // the pattern is efr's own
			names = append(names, found...)
		}
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			if path := filepath.Join(folder.Path, name); p.isProjects(path) {
				failure = errors.Join(failure, p.share(path, true))
			}
		}
	}
	return failure
}

// isProjects goes by the user's side where that can tell, since the agent can forge its own.
func (p *pass) isProjects(transcript string) bool {
	if p.OwnerOf == nil {
		return true
	}
	owner := p.OwnerOf(transcript, func(path string) []byte { return startOf(os.Open(path)) })
	if _, err := os.Lstat(transcript); owner == "" && err != nil {
		owner = p.OwnerOf(transcript, func(path string) []byte { return startOf(p.openCopy(path)) })
	}
	return owner == p.startDir || rules.Within(owner, p.project)
}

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

func (p *pass) remove(path string) error {
	delete(p.agreed, path)
	return p.private.RemoveAll(inCopy(path))
}

// openCopy opens a regular file of the copy, and waits for no pipe.
func (p *pass) openCopy(path string) (*os.File, error) {
	if info, err := p.private.Lstat(inCopy(path)); err != nil || !info.Mode().IsRegular() {
		return nil, fs.ErrNotExist
	}
	return p.private.OpenFile(inCopy(path), os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func (p *pass) copyIn(path, source string) error {
	from, err := os.Open(source)
	if err != nil {
		return nil // it has just gone, or the user cannot read it
	}
	defer from.Close()
	info, err := from.Stat()
	if err != nil {
		return err
	}
	// SQLite would apply the journal of the copy's old database to the new one.
	if _, err := os.Lstat(source + "-wal"); err != nil {
		_ = p.private.Remove(inCopy(path) + "-wal") // most files have none
	}
	return p.replace(path, stampOf(info, nil), func(temporary string) error {
		return write(p.private, temporary, from, info.Mode().Perm()|0o600, info.ModTime())
	})
}

// replace has a new entry made in the copy, and renames it to the twin of a path.
func (p *pass) replace(path string, user stamp, create func(temporary string) error) error {
	temporary := rand.Text() // at the top of the copy, which the agent does not see
	defer func() { _ = p.private.Remove(temporary) }() // it is gone after a success
	if err := create(temporary); err != nil {
		return err
	}
	made := stampOf(p.private.Lstat(temporary))
	// What the agent has left in the way must not keep the user's settings out.
	for dir := filepath.Dir(inCopy(path)); dir != "."; dir = filepath.Dir(dir) {
		if info, err := p.private.Lstat(dir); err == nil && !info.IsDir() {
			_ = p.private.Remove(dir) // MkdirAll reports a failure
		}
	}
	if info, err := p.private.Lstat(inCopy(path)); err == nil && info.IsDir() {
		_ = p.private.RemoveAll(inCopy(path)) // Rename reports a failure
	}
	if err := errors.Join(p.private.MkdirAll(filepath.Dir(inCopy(path)), 0o700), p.private.Rename(temporary, inCopy(path))); err != nil {
		return err
	}
	p.agreed[path] = pair{user, made}
	return nil
}

// copyOut writes the twin of a path to a file of the user's, which nobody can then run.
func (p *pass) copyOut(path, to string) error {
	from, err := p.openCopy(path)
	if err != nil {
		return nil // it has just gone, or is no file
	}
	defer from.Close()
	info, err := from.Stat()
	if err != nil {
		return err
	}
	if filepath.Ext(path) == ".json" && slices.Contains(p.logins(), path) && !mayReplaceLogin(from, path) {
		return nil
	}
	target := new(rules.Disk).Resolve(to, true).Path
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	folder, err := os.OpenRoot(filepath.Dir(target))
	if err != nil {
		return err
	}
	defer folder.Close()
	temporary := ".efr-" + rand.Text()
	defer func() { _ = folder.Remove(temporary) }() // it is gone after a success
	if err := write(folder, temporary, from, 0o600, info.ModTime()); err != nil {
		return err
	}
	made := stampOf(folder.Lstat(temporary))
	if err := folder.Rename(temporary, filepath.Base(target)); err != nil {
		return err
	}
	if to == path {
		p.agreed[path] = pair{made, stampOf(info, nil)}
	}
	return nil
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

func write(folder *os.Root, name string, from *os.File, mode fs.FileMode, modified time.Time) error {
	to, err := folder.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close(), folder.Chtimes(name, modified, modified))
}
