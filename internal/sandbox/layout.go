package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/sandbox/cache"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
	"github.com/efr-dev/efr/internal/sandbox/plan"
	"github.com/efr-dev/efr/internal/sandbox/quarantine"
	"github.com/efr-dev/efr/internal/sandbox/view"
	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// A layout turns a call's view into the facts of which package plan makes the mounts.
type layout struct{ plan.Layout }

func (p *Process) prepareSandbox(s *setup, command Command, c Confinement) (err error) {
	b, m, places := p.box, p.box.manager, c.Policy.Places
	if err := checkABI(m.abi, c.MinABI); err != nil {
		return err
	}
	if s.launcher, err = m.ready(); err != nil {
		return err
	}
	b.touch(time.Now())
	granted, err := s.openGrants(slices.DeleteFunc(slices.Clone(c.Grant.Write), func(path string) bool { return places.InPrivateTmp(filepath.Clean(path)) }))
	if err != nil {
		return err
	}
	if s.view, err = c.Of(view.Request{Grant: c.Grant, Granted: granted, Program: command.Argv[0], Dir: command.Dir}); err != nil {
		return err
	}
	v := s.view
	l := layout{plan.Layout{Tmp: b.Tmp(), Shm: b.shm(), Runtime: b.private("run"), RuntimeAt: runtimeDir(places), Lent: c.Lent, Shown: map[string]string{}}}
	for target, source := range c.Shown {
		l.Shown[target] = safepath.Resolve(source)
	}
	l.addView(v)
	l.addMasks(v)
	l.addGrant(c.Grant, command.Terminal)
	s.guard = m.guards.NewGuard(b.guarded(&l, c.Finder, c.Grant, v.Survey))
	s.cleanups = append(s.cleanups, s.guard.Close)
	s.guard.Cover(&l.Layout)
	if len(m.running(b)) > 0 {
		l.addJobSockets(places.Scratch)
	}
	env := withTmpDir(v.Env(command.Env), places)
	if s.caches, env, err = m.caches.Mount(cache.Request{
		Mounter: s.launcher, Places: places, More: slices.Concat(c.Caches, c.Grant.LoginFiles), Opened: openedWhole(v),
		// What an earlier call left in a cache must not run with a wide grant, and a login is kept in none.
		Clean: c.Grant.Only != nil || len(c.Grant.LoginFiles) > 0, Limit: c.MaxCacheSize,
	}, &l.Layout, env); err != nil {
		return err
	}
	s.cleanups = append(s.cleanups, s.caches.End)
	l.copyLoginFiles(c.Grant.LoginFiles, s.caches.Dir())
	l.addPrivate(c.Grant.Private)
	l.addEntries()
	s.cleanups = append(s.cleanups, l.mountPointsOf(slices.Concat(c.Grant.Read, c.Grant.Line.Lists, l.Revealed))...)
	kernel, _ := m.Kernel()
	s.launch = plan.Sandboxed(l.Layout, kernel)
	s.launch.Env = env
	s.guard.NoteTips()
	p.hints = hinter{view: v, env: env, mounts: s.launch.Mounts, noUnixSockets: kernel.RefusesUnixSockets()}
	return s.guard.Record()
}

// openedWhole lists the paths at which a call sees all that the user has, and not a private directory.
func openedWhole(v *view.View) []string {
	paths := slices.Concat(v.Grant.Read, v.Places.ReadRootsOpened().Paths)
	if line := v.Grant.Line; line.AllRead {
		// An overlay can be read in full, which is safe for a line that is known only to look.
		paths = slices.Concat(paths, line.Walks, slices.DeleteFunc(slices.Clone(line.Lists), func(path string) bool { return !v.Places.InDotEntry(path) }))
	}
	return paths
}

// guarded describes a call to its guard.
func (b *Box) guarded(l *layout, finder *view.Finder, grant rules.Grant, before *view.Survey) quarantine.Subject {
	home := finder.Policy.Places.Home
	return quarantine.Subject{
		Finder: finder, Grant: grant, Before: before, MadeRepos: &b.madeRepos, Dir: b.quarantine, TempDir: b.dir,
		Git: gitrepo.Git{Trust: b.manager.trust(), Env: append(os.Environ(), "HOME="+home)},
		RunGit: func(dir, input string, args ...string) (string, error) {
			// The check must see the protected files themselves, not the call's copies.
			actual := l.Layout
			actual.Covers = slices.Clone(actual.Covers)
			for i := range actual.Covers {
				actual.Covers[i].Source = ""
			}
			return b.runGit(actual, home, dir, input, args...)
		},
	}
}

func (l *layout) addView(v *view.View) {
	line := v.Grant.Line
	l.Roots, l.Granted, l.Closed, l.Unborn = v.Roots, v.Granted, v.Closed, unborn(v)
	l.Exposed = slices.DeleteFunc(slices.Clone(v.Readable), l.isOwnDir)
	l.Revealed = slices.DeleteFunc(slices.Clone(v.Unmasked), l.isOwnDir)
	l.Listed = slices.DeleteFunc(slices.Clone(v.Listed), func(found safepath.Found) bool { return l.isOwnDir(found.Path) })
	l.Walked, l.AllRead, l.NoLinks = line.Walks, line.AllRead, v.Grant.Only != nil
	l.listCrowdedDirs()
	for _, dir := range v.Closed {
		// Landlock keeps it shut, and there is no name in it to hide.
		if !rules.InTemporary(dir) && dir != v.Places.Home && hostfs.ShowsNoNames(dir) {
			l.Walked = append(slices.Clip(l.Walked), dir)
		}
	}
	for _, link := range v.Links {
		l.Links = append(l.Links, wire.Mount{Kind: wire.Link, Target: link.Path, Data: link.Target})
	}
	for _, path := range slices.Concat(v.ReadOnly, v.Unsaved) {
		l.Covers = append(l.Covers, wire.Mount{Kind: wire.Protect, Target: path})
		l.Pin(path)
	}
}

// isOwnDir reports whether showing a path would put the host's directory over one of the box's.
func (l *layout) isOwnDir(path string) bool {
	return path == plan.TmpDir || path == plan.ShmDir || path == l.RuntimeAt
}

// listCrowdedDirs shows a directory in one mount where a glob names many files in it. Landlock still opens only those.
func (l *layout) listCrowdedDirs() {
	const crowd = 32
	files := map[string]int{}
	for _, path := range l.Exposed {
		files[filepath.Dir(path)]++
	}
	for _, found := range l.Listed {
		files[filepath.Dir(found.Path)]++
	}
	for dir, count := range files {
		if count > crowd && !l.isOwnDir(dir) && (l.AllRead || !rules.InTemporary(dir)) {
			l.Listed = append(l.Listed, safepath.Found{Path: dir, Exists: true, Folder: true})
		}
	}
}

func (l *layout) addEntries() {
	const maxEntries = 1000
	l.Entries = map[string][]safepath.Found{}
	for _, dir := range l.Listed {
		inPrivate := rules.InTemporary(dir.Path) || slices.ContainsFunc(l.Private, func(m wire.Mount) bool { return rules.Within(dir.Path, m.Target) })
		if !dir.Folder || !inPrivate || l.AllRead {
			continue
		}
		entries, _ := new(safepath.Disk).List(dir.Path, maxEntries)
		l.Entries[dir.Path] = nil
		for _, entry := range entries {
			l.Entries[dir.Path] = append(l.Entries[dir.Path], safepath.Found{Path: filepath.Join(dir.Path, entry.Name()), Folder: entry.IsDir()})
		}
	}
}

// unborn lists the secrets that could be made in what a call sees of the closed folders.
func unborn(v *view.View) []string {
	return slices.DeleteFunc(v.Places.Unborn(), func(path string) bool { return !rules.WithinAny(path, v.Readable) })
}

func mountOf(mask view.Mask) (wire.Mount, bool) {
	kind := wire.HideFile
	if mask.Sealed {
		kind = wire.SealFile
	}
	return hostfs.Mask(wire.Mount{Kind: kind, Target: mask.Path, Data: mask.Text, Watch: !mask.Secret})
}

// addMasks hides what is masked, from git too: else git add -A would commit a .env, and git clean and
// git stash -u would stop at it.
func (l *layout) addMasks(v *view.View) {
	excludes := map[string]string{}
	for _, mask := range v.Masks {
		cover, found := mountOf(mask)
		if !found {
			continue
		}
		l.Covers = append(l.Covers, cover)
		l.Pin(mask.Path) // or a move into node_modules would take the mask off
		if workTree := v.Survey.WorkTreeOf(mask.Path); workTree != "" {
			excludes[filepath.Join(v.Survey.Repos[workTree], "info/exclude")] += gitrepo.ExcludePattern(mask.Path[len(workTree)+1:])
		}
	}
	for file, patterns := range excludes {
		const maxExclude = 4 << 20
		if own, err := safepath.ReadNoLink(file, maxExclude); err == nil {
			l.Covers = append(l.Covers, wire.Mount{Kind: wire.HideFile, Target: file, Data: own + "\n" + patterns})
		}
	}
	for _, setting := range v.Settings {
		l.StandIns = append(l.StandIns, wire.Mount{Kind: wire.HideFile, Target: setting.Path, Data: setting.Text})
		l.Pin(setting.Path)
		if !setting.HoldsLogin {
			l.Harmless = append(l.Harmless, setting.Path)
		}
	}
}

// addPrivate puts folders and files of efr's in the place of the user's, with nothing of those on top.
func (l *layout) addPrivate(private map[string]string) {
	for target, source := range private {
		isBelow := func(m wire.Mount) bool { return rules.Within(m.Target, target) }
		l.Covers, l.StandIns, l.Caches = slices.DeleteFunc(l.Covers, isBelow), slices.DeleteFunc(l.StandIns, isBelow), slices.DeleteFunc(l.Caches, isBelow)
		l.Private = append(l.Private, wire.Mount{Kind: wire.Writable, Source: source, Target: target})
	}
}

// mountPointsOf returns what removes the mount points that some paths will leave in a private directory, where they
// would read as empty files.
func (l *layout) mountPointsOf(paths []string) (cleanups []func()) {
	for _, own := range append([]wire.Mount{{Source: l.Tmp, Target: plan.TmpDir}}, l.Private...) {
		for _, path := range paths {
			if rel, inside := strings.CutPrefix(path, own.Target+"/"); inside {
				if point := filepath.Join(own.Source, rel); !hostfs.Exists(point) {
					cleanups = append(cleanups, func() { _ = hostfs.InParent(point, (*os.Root).Remove) })
				}
			}
		}
	}
	return cleanups
}

// copyLoginFiles gives the call a copy of each login that is a single file, which tools write back to.
// Where none can be made, the call reads the file itself.
func (l *layout) copyLoginFiles(logins []string, dir string) {
	for i, path := range logins {
		private := filepath.Join(dir, "login"+strconv.Itoa(i))
		if data, err := os.ReadFile(path); err == nil && os.WriteFile(private, data, 0o600) == nil {
			l.Caches = append(l.Caches, wire.Mount{Kind: wire.Writable, Source: private, Target: path})
		}
	}
}

// runtimeDir holds the sockets of the user's session. One that holds more than that is left alone.
func runtimeDir(places *rules.Places) string {
	dir := places.Getenv("XDG_RUNTIME_DIR")
	if !filepath.IsAbs(dir) {
		dir = fmt.Sprintf("/run/user/%d", os.Getuid())
	}
	if dir = safepath.Resolve(dir); dir == plan.TmpDir || dir == plan.ShmDir || rules.Within(places.Home, dir) || rules.Within(places.Project, dir) {
		return ""
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return ""
	}
	return dir
}

func (l *layout) addGrant(grant rules.Grant, terminal *os.File) {
	var disk safepath.Disk
	for _, path := range grant.Sockets {
		// A folder would open every socket in it.
		if found := disk.Resolve(path, true); found.Exists && !found.Folder {
			l.Sockets = append(l.Sockets, found.Path)
		}
	}
	for _, path := range grant.Devices {
		if found := disk.Resolve(path, true); found.Exists && strings.HasPrefix(found.Path, "/dev/") {
			l.Devices = append(l.Devices, wire.Mount{Kind: wire.Device, Source: found.Path, Target: found.Path})
		}
	}
	if terminal != nil {
		// The call has ptys of its own, so this is where ttyname finds the one that it was given.
		if name, _ := os.Readlink(safepath.OfFD(int(terminal.Fd()))); strings.HasPrefix(name, "/dev/pts/") {
			l.Devices = append(l.Devices, wire.Mount{Kind: wire.Device, Source: name, Target: "/dev/console"})
		}
	}
}

// addJobSockets opens the sockets that the box's running calls have made near the top of its own
// directories. A call may always connect to those that it made itself.
func (l *layout) addJobSockets(scratch string) {
	const depth = 3
	for seen, dir := range map[string]string{plan.TmpDir: l.Tmp, scratch: scratch} {
		_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
			case entry.Type()&fs.ModeSocket != 0 && !l.onHost(filepath.Join(seen, path), scratch):
				l.Sockets = append(l.Sockets, filepath.Join(seen, path))
			case entry.IsDir() && strings.Count(path, "/") >= depth-1:
				return fs.SkipDir
			}
			return nil
		})
	}
}

// onHost reports whether the call sees the host's file at a path of its /tmp.
func (l *layout) onHost(path, scratch string) bool {
	shown := slices.DeleteFunc(slices.Concat(l.Closed, l.Exposed, l.Roots, l.Granted), l.isOwnDir)
	for _, found := range l.Listed {
		shown = append(shown, found.Path)
	}
	return !rules.Within(path, scratch) && rules.WithinAny(path, shown)
}

// withTmpDir points TMPDIR at the private /tmp, unless a call has pointed it at another place that it can write.
func withTmpDir(env []string, places *rules.Places) []string {
	if value, _ := rules.LookupEnv(env, "TMPDIR"); value == places.Getenv("TMPDIR") || !places.SandboxWrites(filepath.Clean(value)) {
		return rules.SetEnv(env, "TMPDIR", plan.TmpDir)
	}
	return env
}
