package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/cache"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
	"github.com/efr-dev/efr/internal/sandbox/plan"
	"github.com/efr-dev/efr/internal/sandbox/quarantine"
	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// A view gathers the facts of a sandboxed call from the disk. Package plan makes the mounts of them.
type view struct{ plan.Layout }

func (p *Process) prepareSandbox(s *setup, command Command, c Confinement) (err error) {
	b, m, places := p.box, p.box.manager, c.Policy.Places
	if err := checkABI(m.abi, c.MinABI); err != nil {
		return err
	}
	if s.launcher, err = m.ready(); err != nil {
		return err
	}
	b.touch(time.Now())
	l := view{plan.Layout{Tmp: b.Tmp(), Shm: b.shm(), Runtime: b.private("run"), RuntimeAt: runtimeDir(places), Lent: c.Lent, Shown: c.Shown}}
	writes := slices.DeleteFunc(slices.Clone(c.Grant.Write), func(path string) bool { return places.InPrivateTmp(filepath.Clean(path)) })
	if l.Granted, err = s.openGrants(writes); err != nil {
		return err
	}
	l.addRoots(places, c.Grant.Entries)
	if s.guard, err = m.guards.NewGuard(b.guarded(&l, c)); err != nil {
		return err
	}
	s.cleanups = append(s.cleanups, s.guard.Close)
	l.addPlaces(c, s.guard.TakeMasks(hiddenPaths(c)))
	s.guard.Cover(&l.Layout)
	l.addGrant(c.Grant, command.Terminal)
	for _, path := range l.Revealed {
		// The mount point would stay behind in the private /tmp, and read as an empty file.
		if rel, inTmp := strings.CutPrefix(path, plan.TmpDir+"/"); inTmp && !hostfs.Exists(filepath.Join(l.Tmp, rel)) {
			s.cleanups = append(s.cleanups, func() { _ = hostfs.InParent(filepath.Join(l.Tmp, rel), (*os.Root).Remove) })
		}
	}
	kernel, _ := m.Kernel()
	if len(m.running(b)) > 0 {
		l.addJobSockets(places.Scratch)
	}
	var env []string
	if s.caches, env, err = m.caches.Mount(cache.Request{
		Mounter: s.launcher, Places: places, More: slices.Concat(c.Caches, c.Grant.LoginFiles),
		// What an earlier call left in a cache must not run with a wide grant, and a login is kept in none.
		Clean: c.Grant.Only != nil || len(c.Grant.LoginFiles) > 0, Limit: c.MaxCacheSize,
	}, &l.Layout, sandboxEnv(command.Env, places, c.Grant.Variables)); err != nil {
		return err
	}
	s.cleanups = append(s.cleanups, s.caches.End)
	l.copyLoginFiles(c.Grant.LoginFiles, s.caches.Dir())
	s.launch = plan.Sandboxed(l.Layout, kernel)
	s.launch.Env = env
	s.guard.NoteTips()
	p.masks = s.guard.Masked()
	p.hints = hinter{places: places, dir: command.Dir, mounts: s.launch.Mounts, noUnixSockets: kernel.RefusesUnixSockets()}
	return nil
}

// guarded describes a call to its guard.
func (b *Box) guarded(l *view, c Confinement) quarantine.Call {
	m, home := b.manager, c.Policy.Places.Home
	call := quarantine.Call{
		Policy: c.Policy, Grant: c.Grant, Notable: c.Notable, Writable: slices.Concat(l.Roots, l.Granted),
		MadeRepos: &b.madeRepos, Dir: b.quarantine, TempDir: b.dir,
		Git: gitrepo.Git{Trust: m.trust(), Env: append(os.Environ(), "HOME="+home)},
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
	for _, other := range m.running(nil) {
		call.MaskedElsewhere = append(call.MaskedElsewhere, other.masks...)
	}
	return call
}

// copyLoginFiles gives the call a copy of each login that is a single file, which tools write back to.
// Where none can be made, the call reads the file itself.
func (l *view) copyLoginFiles(logins []string, dir string) {
	for i, path := range logins {
		private := filepath.Join(dir, "login"+strconv.Itoa(i))
		if data, err := os.ReadFile(path); err == nil && os.WriteFile(private, data, 0o600) == nil {
			l.Caches = append(l.Caches, wire.Mount{Kind: wire.Writable, Source: private, Target: path})
		}
	}
}

func (l *view) addRoots(places *rules.Places, entries []string) {
	for _, entry := range entries {
		// As a root, the directory keeps every mask and protection that lies in it.
		dir := filepath.Dir(filepath.Clean(entry))
		for !hostfs.Exists(dir) {
			dir = filepath.Dir(dir)
		}
		if !places.SandboxWrites(dir) && !slices.Contains(l.Roots, dir) {
			l.Roots = append(l.Roots, dir)
		}
	}
	for _, root := range places.Writable() {
		switch {
		case !hostfs.Exists(root) || root == plan.TmpDir || root == plan.ShmDir:
		case root == places.Scratch:
			l.Granted = append(l.Granted, root) // it lies in efr's data, which is masked
		default:
			l.Roots = append(l.Roots, root)
		}
	}
}

// hiddenPaths lists what a confined call may not read outside the project, less what it was granted.
func hiddenPaths(c Confinement) []string {
	places := c.Policy.Places
	denied, _ := c.Policy.DeniedPaths()
	opened := slices.Concat(c.Grant.Unmask, c.Grant.LoginFiles)
	hidden := slices.DeleteFunc(slices.Concat(places.Hidden(), c.MaskedOutside), func(path string) bool {
		switch {
		case shutAnyway(path):
			return true
		case rules.Within(path, places.DataDir), rules.Within(path, places.RunDir):
			return false // no grant opens efr's own
		}
		return rules.WithinAny(path, opened) || c.Grant.Names(path) || c.Policy.LiftsMask(path)
	})
	return append(hidden, denied...)
}

// shutAnyway reports whether a path is another user's and closed to this one, as /etc/shadow is. To
// leave it out saves a mount, and a Landlock rule for each of its hundreds of siblings.
func shutAnyway(path string) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil && int(stat.Uid) != os.Getuid() &&
		errors.Is(unix.Access(path, unix.R_OK), unix.EACCES) && errors.Is(unix.Access(path, unix.X_OK), unix.EACCES)
}

// runtimeDir holds the sockets of the user's session. One that holds more than that is left alone.
func runtimeDir(places *rules.Places) string {
	dir := places.Getenv("XDG_RUNTIME_DIR")
	if !filepath.IsAbs(dir) {
		dir = fmt.Sprintf("/run/user/%d", os.Getuid())
	}
	if dir = hostfs.Resolve(dir); dir == plan.TmpDir || dir == plan.ShmDir || rules.Within(places.Home, dir) || rules.Within(places.Project, dir) {
		return ""
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return ""
	}
	return dir
}

func (l *view) addPlaces(c Confinement, hidden []string) {
	places := c.Policy.Places
	for _, path := range hidden {
		mask := wire.Mount{Kind: wire.HideFile, Target: path, Data: string(c.StandIns[path]), Watch: rules.EnvFile(filepath.Base(path))}
		if mask, found := hostfs.Mask(mask); found {
			l.Covers = append(l.Covers, mask)
			l.Pin(path)
		}
	}
	_, readOnly := c.Policy.DeniedPaths()
	protected := slices.DeleteFunc(places.Protected(), c.Grant.Names)
	for _, path := range append(protected, slices.DeleteFunc(readOnly, func(path string) bool { return !hostfs.Exists(path) })...) {
		l.Covers = append(l.Covers, wire.Mount{Kind: wire.Protect, Target: path})
		l.Pin(path)
	}
	for _, path := range places.SharedInTmp() {
		l.Links = append(l.Links, linksOn(path)...)
		if found := new(rules.Disk).Resolve(path, true); found.Exists && rules.InTemporary(found.Path) {
			l.Exposed = append(l.Exposed, found.Path)
		}
	}
	// Version managers keep links to their tools in the runtime directory, and put those on PATH.
	for _, path := range filepath.SplitList(places.Getenv("PATH")) {
		if rules.Within(path, l.RuntimeAt) {
			l.Links = append(l.Links, linksOn(path)...)
		}
	}
}

// linksOn lists the links that lie on the way to a path.
func linksOn(path string) (links []wire.Mount) {
	disk := rules.Disk{OnHost: func(step string) string {
		if target, err := os.Readlink(step); err == nil {
			links = append(links, wire.Mount{Kind: wire.Link, Target: step, Data: target})
		}
		return step
	}}
	disk.Resolve(path, true)
	return links
}

func (l *view) addGrant(grant rules.Grant, terminal *os.File) {
	var disk rules.Disk
	for _, path := range slices.Concat(grant.Unmask, grant.Sockets) {
		if found := disk.Resolve(path, true); found.Exists && !l.holdsOwn(found.Path) {
			l.Revealed = append(l.Revealed, found.Path)
			l.Links = append(l.Links, linksOn(path)...)
		}
	}
	for _, path := range grant.Sockets {
		// A folder would open every socket in it.
		if found := disk.Resolve(path, true); found.Exists && !found.Folder {
			l.Sockets = append(l.Sockets, found.Path)
		}
	}
	for _, path := range grant.Devices {
		if found := disk.Resolve(path, true); found.Exists && strings.HasPrefix(found.Path, "/dev/") {
			l.Devices = append(l.Devices, wire.Mount{Kind: wire.Device, Source: found.Path, Target: found.Path})
			l.Links = append(l.Links, linksOn(path)...)
		}
	}
	if terminal != nil {
		// The call has ptys of its own, so this is where ttyname finds the one that it was given.
		if name, _ := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", terminal.Fd())); strings.HasPrefix(name, "/dev/pts/") {
			l.Devices = append(l.Devices, wire.Mount{Kind: wire.Device, Source: name, Target: "/dev/console"})
		}
	}
}

// holdsOwn reports whether showing a path would put the host's /tmp over the box's, or undo a mask
// that is still wanted.
func (l *view) holdsOwn(path string) bool {
	return path == plan.TmpDir || path == plan.ShmDir || path == l.RuntimeAt ||
		slices.ContainsFunc(l.Covers, func(m wire.Mount) bool { return m.Kind.Hides() && m.Target == path })
}

// addJobSockets opens the sockets that the box's running calls have made near the top of its own
// directories. A call may always connect to those that it made itself.
func (l *view) addJobSockets(scratch string) {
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
func (l *view) onHost(path, scratch string) bool {
	return !rules.Within(path, scratch) && rules.WithinAny(path, slices.Concat(l.Exposed, l.Roots, l.Granted))
}

// sandboxEnv drops the terminal's secrets. What a call exported itself stays, whatever its name.
func sandboxEnv(env []string, places *rules.Places, kept []string) []string {
	env = slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		return rules.SecretVariable(name) && value == places.Getenv(name) && !slices.Contains(kept, name)
	})
	if value, _ := rules.LookupEnv(env, "TMPDIR"); value == places.Getenv("TMPDIR") || !places.SandboxWrites(filepath.Clean(value)) {
		return rules.SetEnv(env, "TMPDIR", plan.TmpDir)
	}
	return env
}
