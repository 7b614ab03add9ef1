package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// prepareSandbox gathers the facts of a sandboxed call into a layout.
func (p *Process) prepareSandbox(s *setup, command Command, c Confinement) (err error) {
	b, m, places := p.box, p.box.manager, c.Policy.Places
	if err := checkABI(m.abi, c.MinABI); err != nil {
		return err
	}
	if s.launcher, err = m.ready(); err != nil {
		return err
	}
	b.touch(time.Now())
	l := layout{tmp: b.Tmp(), shm: b.shm()}
	writes := slices.DeleteFunc(slices.Clone(c.Grant.Write), func(path string) bool { return isPrivate(places, filepath.Clean(path)) })
	if l.granted, err = s.openGrants(writes); err != nil {
		return err
	}
	l.addRoots(places)
	if s.guard, err = newGuard(b, c, l.roots, l.granted); err != nil {
		return err
	}
	l.addPlaces(c, s.guard.takeMasks(hiddenPaths(c)))
	s.guard.cover(&l)
	l.addGrant(c.Grant, command.Terminal)
	if m.abi < fullABI {
		if err := l.maskHostSockets(places.RunDir); err != nil {
			return err
		}
	} else if len(m.running(b)) > 0 {
		l.addJobSockets(places.Scratch)
	}
	env := sandboxEnv(command.Env, places)
	if env, err = m.caches.mount(s, &l, env, c); err != nil {
		return err
	}
	s.launch = sandboxLaunch(l, m.abi)
	s.launch.Env = env
	s.guard.view = l
	s.guard.noteTips()
	p.masks = s.guard.masked()
	p.hints = hinter{places: places, dir: command.Dir, mounts: s.launch.Mounts}
	return nil
}

func (l *layout) addRoots(places *rules.Places) {
	for _, root := range places.Writable() {
		switch {
		case !exists(root) || root == tmpDir || root == shmDir:
		case root == places.Scratch:
			l.granted = append(l.granted, root) // it lies in efr's data, which is masked
		default:
			l.roots = append(l.roots, root)
		}
	}
}

// hiddenPaths lists what a confined call may not read outside the project, less what it was granted.
func hiddenPaths(c Confinement) []string {
	places := c.Policy.Places
	denied, _ := c.Policy.DeniedPaths()
	hidden := slices.DeleteFunc(places.Hidden(), func(path string) bool {
		own := rules.Within(path, places.DataDir) || rules.Within(path, places.RunDir)
		return shutAnyway(path) || !own && (withinAny(path, c.Grant.Unmask) || grantsWrite(c.Grant, path))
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

func grantsWrite(grant rules.Grant, path string) bool {
	return slices.ContainsFunc(grant.Write, func(granted string) bool { return filepath.Clean(granted) == path })
}

// runtimeDir holds the sockets of the user's session. One that holds more than that is left alone.
func runtimeDir(places *rules.Places) string {
	dir := places.Getenv("XDG_RUNTIME_DIR")
	if !filepath.IsAbs(dir) {
		dir = fmt.Sprintf("/run/user/%d", os.Getuid())
	}
	if dir = resolve(dir); dir == tmpDir || dir == shmDir || rules.Within(places.Home, dir) || rules.Within(places.Project, dir) {
		return ""
	}
	return dir
}

func (l *layout) addPlaces(c Confinement, hidden []string) {
	places := c.Policy.Places
	for _, path := range hidden {
		if l.hide(wire.Mount{Kind: wire.HideFile, Target: path, Data: string(c.StandIns[path])}) {
			l.pin(path)
		}
	}
	_, readOnly := c.Policy.DeniedPaths()
	protected := slices.DeleteFunc(places.Protected(), func(path string) bool { return grantsWrite(c.Grant, path) })
	for _, path := range append(protected, slices.DeleteFunc(readOnly, func(path string) bool { return !exists(path) })...) {
		l.covers = append(l.covers, wire.Mount{Kind: wire.Protect, Target: path})
		l.pin(path)
	}
	session := runtimeDir(places)
	l.hide(wire.Mount{Kind: wire.HideFile, Target: session})
	// Version managers keep links to their tools in the runtime directory, and put those on PATH.
	spelled := terminalPaths(places, func(path string) bool { return inTemporary(path) || rules.Within(path, session) })
	for _, path := range spelled {
		l.links = append(l.links, linksOn(path)...)
	}
	for _, path := range slices.Concat(knownPaths(places), places.Programs, spelled) {
		if !inTemporary(path) {
			continue
		}
		if found := new(rules.Disk).Resolve(path, true); found.Exists && inTemporary(found.Path) {
			l.exposed = append(l.exposed, found.Path)
		}
	}
}

// hide adds a file's mask, or a directory's if that is what is there. It reports whether anything is.
func (l *layout) hide(m wire.Mount) bool {
	info, err := os.Lstat(m.Target)
	if err != nil || info.Mode()&fs.ModeSymlink != 0 {
		return false
	}
	if info.IsDir() {
		m.Kind = wire.HideDir
	}
	l.covers = append(l.covers, m)
	return true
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

func (l *layout) addGrant(grant rules.Grant, terminal *os.File) {
	var disk rules.Disk
	for _, path := range slices.Concat(grant.Unmask, grant.Sockets) {
		if found := disk.Resolve(path, true); found.Exists && !l.holdsOwn(found.Path) {
			l.revealed = append(l.revealed, found.Path)
			l.links = append(l.links, linksOn(path)...)
		}
	}
	for _, path := range grant.Sockets {
		// A folder would open every socket in it.
		if found := disk.Resolve(path, true); found.Exists && !found.Folder {
			l.sockets = append(l.sockets, found.Path)
		}
	}
	for _, path := range grant.Devices {
		if found := disk.Resolve(path, true); found.Exists && strings.HasPrefix(found.Path, "/dev/") {
			l.devices = append(l.devices, wire.Mount{Kind: wire.Device, Source: found.Path, Target: found.Path})
			l.links = append(l.links, linksOn(path)...)
		}
	}
	if terminal != nil {
		// The call has ptys of its own, so this is where ttyname finds the one that it was given.
		if name, _ := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", terminal.Fd())); strings.HasPrefix(name, "/dev/pts/") {
			l.devices = append(l.devices, wire.Mount{Kind: wire.Device, Source: name, Target: "/dev/console"})
		}
	}
}

// holdsOwn reports whether showing a path would put the host's /tmp over the box's, or undo a mask
// that is still wanted.
func (l *layout) holdsOwn(path string) bool {
	return path == tmpDir || path == shmDir ||
		slices.ContainsFunc(l.covers, func(m wire.Mount) bool { return m.Kind > wire.Protect && m.Target == path })
}

// addJobSockets opens the sockets that the box's running calls have made near the top of its own
// directories. A call may always connect to those that it made itself.
func (l *layout) addJobSockets(scratch string) {
	const depth = 3
	for seen, dir := range map[string]string{tmpDir: l.tmp, scratch: scratch} {
		_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
			case entry.Type()&fs.ModeSocket != 0 && !l.onHost(filepath.Join(seen, path), scratch):
				l.sockets = append(l.sockets, filepath.Join(seen, path))
			case entry.IsDir() && strings.Count(path, "/") >= depth-1:
				return fs.SkipDir
			}
			return nil
		})
	}
}

// onHost reports whether the call sees the host's file at a path of its /tmp.
func (l *layout) onHost(path, scratch string) bool {
	return !rules.Within(path, scratch) && withinAny(path, slices.Concat(l.exposed, l.roots, l.granted))
}

// maskHostSockets stands in for a Landlock that does not know Unix sockets.
func (l *layout) maskHostSockets(runDir string) error {
	table, err := os.ReadFile("/proc/net/unix")
	if err != nil {
		return fmt.Errorf("list the host's sockets to mask them: %w", err)
	}
	// efrd binds its own through a descriptor, so the table does not show where that lies.
	own, err := os.ReadDir(runDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("find efrd's socket to mask it: %w", err)
	}
	var paths []string
	for _, entry := range own {
		paths = append(paths, filepath.Join(runDir, entry.Name()))
	}
	for line := range strings.Lines(string(table)) {
		if _, path, ok := strings.Cut(strings.TrimSuffix(line, "\n"), " /"); ok {
			paths = append(paths, "/"+path)
		}
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		path, _ = filepath.EvalSymlinks(path) // Lstat fails in turn
		if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSocket != 0 && !slices.Contains(l.sockets, path) {
			l.covers = append(l.covers, wire.Mount{Kind: wire.SealFile, Target: path})
		}
	}
	return nil
}

// sandboxEnv drops the terminal's secrets. What a call exported itself stays, whatever its name.
func sandboxEnv(env []string, places *rules.Places) []string {
	env = slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		return rules.SecretVariable(name) && value == places.Getenv(name)
	})
	if value, _ := rules.LookupEnv(env, "TMPDIR"); value == places.Getenv("TMPDIR") || !places.SandboxWrites(filepath.Clean(value)) {
		return setEnv(env, "TMPDIR", tmpDir)
	}
	return env
}

func setEnv(env []string, name, value string) []string {
	env = slices.DeleteFunc(env, func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
	return append(env, name+"="+value)
}
