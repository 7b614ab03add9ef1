package sandbox

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/sandbox/cache"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
	"github.com/efr-dev/efr/internal/sandbox/plan"
	"github.com/efr-dev/efr/internal/sandbox/view"
	"github.com/efr-dev/efr/internal/sandbox/wire"
	"github.com/efr-dev/efr/internal/standin"
)

// maxHintInput is how much of the end of an output is searched.
const maxHintInput = 64 << 10

// symptoms are how programs word the errors that confinement causes.
type symptoms struct {
	refused, readOnly, missing, path, privilege, offline, localPort, noServer, bus, making, noProcess, socket, temporary *regexp.Regexp
	ownSandbox, browserHome, owner, harmless, unwritable                                                                 *regexp.Regexp
}

var knownSymptoms = sync.OnceValue(func() symptoms {
	return symptoms{
		refused:     regexp.MustCompile(`(?i)permission denied|operation not permitted|EACCES|EPERM|cannot connect|can't connect|failed to connect`),
		readOnly:    regexp.MustCompile(`(?i)read-only file ?system|EROFS|resource busy|EBUSY`),
		missing:     regexp.MustCompile(`(?i)no such file|directory nonexistent|ENOENT|not found|cannot open|can't open`),
		path:        regexp.MustCompile("['\"‘`]([^'\"’`]+)['\"’`]| (/[^:]+)(?::|$)|([^\\s'\"‘’`:,()]*[/.][^\\s'\"‘’`:,()]+)"),
		privilege:   regexp.MustCompile(`(?i)no new privileges|must be owned by uid 0|effective uid is not 0|is owned by uid 65534`),
		offline:     regexp.MustCompile(`(?i)network is unreachable|could not resolve host|temporary failure in name resolution|EAI_AGAIN|ENETUNREACH|lookup \S+ on \S+:53`),
		localPort:   regexp.MustCompile(`(?i)(?:localhost|127\.0\.0\.1)(?::|\W{0,4} port[ =])(\d+)`),
		noServer:    regexp.MustCompile(`(?i)connection refused|ECONNREFUSED|couldn't connect|could not connect`),
		making:      regexp.MustCompile(`(?i)mkdir|cannot create|can't create|could not create|unable to create`),
		noProcess:   regexp.MustCompile(`(?i)kill\b.*no such process`),
		socket:      regexp.MustCompile(`(?i)socket`),
		temporary:   regexp.MustCompile(`(?i)te?mp|\.lock$|\.part$|\d{5}|^sed\w{6}$|[-_.]\w*(\d[a-z]|[a-z]\d)\w{2,}$`),
		browserHome: regexp.MustCompile(`(?i)failed to create headless user data|crashpad_handler: --database is required`),
		owner:       regexp.MustCompile(`(?i)another account can change|bad owner or permissions on /etc`),
		ownSandbox:  regexp.MustCompile(`(?i)no usable sandbox|failed to move to new namespace|SUID sandbox helper|setuid sandbox is not running|credentials\.cc`),
		harmless:    regexp.MustCompile(`Failed to adjust OOM score`), // Chromium says so in runs that work
		unwritable:  regexp.MustCompile(` (isn't|is not) writ(e)?able\b`),
		bus:         regexp.MustCompile(`(?i)failed to connect to (?:\w+ scope )?bus`),
	}
})

// hinter knows enough of a call's confinement to tell which errors it caused. The zero value is for
// a call that had none.
type hinter struct {
	view       *view.View
	env        []string
	mounts     []wire.Mount
	landlocked bool
	hidden     []string // of a landlocked call
	// noUnixSockets says that the call had none at all.
	noUnixSockets bool
	// opened are the masks that the call opened, and removedPrivately the caches that it removed from.
	opened, removedPrivately []string
	// installedPrivately are the folders of programs of which the call has changed only its own copy.
	installedPrivately []cache.Install
	// failed says that the call has ended with a status other than 0.
	failed bool
	// output is the one that is being explained.
	output string
}

// Hint tells the model where the confinement has left the call with a wrong fact, with the needs that would
// lift it, or returns "". The exit status plays no part, since a pipe or a tool may have swallowed it.
func (p *Process) Hint(output string) string {
	p.looking.Lock() // the patrol of a job adds masks
	defer p.looking.Unlock()
	return p.hints.explain(output)
}

func (h hinter) explain(output string) string {
	const maxHints = 3
	if h.view == nil {
		return ""
	}
	output = inEnglish(output[max(0, len(output)-maxHintInput):], h.env)
	h.output = output
	var hints []string
	for _, mask := range h.view.Masks {
		if slices.Contains(h.opened, mask.Path) && len(hints) < maxHints && !mask.AllReal {
			hints = append(hints, h.explainMask(mask))
		}
	}
	if withheld := slices.DeleteFunc(slices.Clone(h.view.Grant.Line.Withheld), h.view.Opens); len(withheld) > 0 {
		hints = append(hints, "The line names "+h.names(withheld)+", which stayed closed to it: a home, a very large tree and what a link in the "+
			"project leads to are not opened by a word alone."+again(rules.Grant{Unmask: withheld}))
	}
	// Such a folder stays on PATH for every later call, of which most want nothing from it.
	if dirs := h.closedOnPath(); len(dirs) > 0 && (h.failed || knownSymptoms().missing.MatchString(output)) {
		hints = append(hints, "PATH leads to "+h.names(dirs)+", which is closed to the sandbox, so the command found no program there."+
			again(rules.Grant{Unmask: dirs}))
	}
	for _, install := range h.installedPrivately {
		hints = append(hints, h.explainInstall(install))
	}
	if viewer := h.view.Grant.Line.Viewer; viewer != "" && !h.landlocked {
		hints = append(hints, "In this line "+viewer+" saw only the sandbox's own processes and sockets. "+
			"To see the user's, run it in a line of its own, with at most filters such as grep.")
	}
	if len(h.removedPrivately) > 0 {
		hints = append(hints, "What the command removed from "+h.names(h.removedPrivately)+
			" is gone only from the sandbox's private copy; the user's own is as it was."+again(rules.Grant{Write: h.removedPrivately}))
	}
	if hint := h.explainDanglingLinks(); hint != "" {
		hints = append(hints, hint)
	}
	if names := h.standInsIn(output); len(names) > 0 {
		hints = append(hints, "The sandbox has made-up values for "+strings.Join(names, ", ")+"."+againWithSecrets(names))
	}
	for line := range strings.Lines(output) {
		if hint := h.explainLine(strings.TrimSpace(line)); hint != "" && !slices.Contains(hints, hint) {
			if hints = append(hints, hint); len(hints) >= maxHints {
				break
			}
		}
	}
	return strings.Join(hints, "\n")
}

func (h hinter) explainInstall(install cache.Install) string {
	hint := "What the command put into " + h.view.Places.Short(install.Dir) + " is only in the sandbox's private copy; the user does not have it."
	if install.SeenAt != install.Dir {
		hint += " In the sandbox it is in " + h.view.Places.Short(install.SeenAt) + ", which is not on PATH."
	}
	return hint + again(rules.Grant{Write: []string{install.Grant}})
}

// explainDanglingLinks names the links that a call has put into a granted folder, and that lead into a private copy.
// pipx and uv install a program so, and report a success although the user's link leads nowhere.
func (h hinter) explainDanglingLinks() string {
	const maxEntries = 1000
	var links []string
	needs := rules.Grant{Write: slices.Clone(h.view.Granted)}
	for _, folder := range h.view.Granted {
		dir, err := os.OpenFile(folder, os.O_RDONLY|syscall.O_DIRECTORY, 0)
		if err != nil {
			continue // it is a file, or was never made
		}
		names, _ := dir.Readdirnames(maxEntries) // what could be read is still worth having
		_ = dir.Close()                          // only read from
		for _, name := range names {
			link := filepath.Join(folder, name)
			target, err := os.Readlink(link)
			if err != nil || !filepath.IsAbs(target) || hostfs.Exists(target) {
				continue
			}
			if needed := h.privateFolderOf(target); needed != "" {
				links = append(links, link)
				if !slices.Contains(needs.Write, needed) {
					needs.Write = append(needs.Write, needed)
				}
			}
		}
	}
	if len(links) == 0 {
		return ""
	}
	return "The user did not get " + h.names(links) + ": it links to a file that is only in the sandbox's private copy. " +
		"Remove the link before you install again." + again(needs)
}

// privateFolderOf returns a tool's own folder in the data directory, such as ~/.local/share/pipx/, if the call has
// a private file at a path in it. It returns "" otherwise.
func (h hinter) privateFolderOf(path string) string {
	top, data := h.mountAt(path), h.dataHome()
	below, inData := strings.CutPrefix(path, data+"/")
	if !inData || top.Kind != wire.Writable || top.Source == top.Target || !h.isPrivate(path) {
		return ""
	}
	tool, _, _ := strings.Cut(below, "/")
	return filepath.Join(data, tool) + "/"
}

func (h hinter) dataHome() string {
	return h.view.Places.Expand(cmp.Or(h.view.Places.Getenv("XDG_DATA_HOME"), "~/.local/share"))
}

// installFolders returns where an installer keeps the program that it has failed to link from ~/.local/bin. A retry
// must be granted that too, or the link would lead into a private copy.
func (h hinter) installFolders(link string) (folders []string) {
	for _, installer := range []string{"pipx", "uv"} {
		if rules.Within(link, h.view.Places.Expand("~/.local/bin")) && strings.Contains(h.output, "/"+installer+"/") {
			folders = append(folders, filepath.Join(h.dataHome(), installer)+"/")
		}
	}
	return folders
}

// closedOnPath lists the installations that a call has put on PATH, and that this one could not see.
func (h hinter) closedOnPath() (dirs []string) {
	path, _ := rules.LookupEnv(h.env, "PATH")
	users := filepath.SplitList(h.view.Places.Getenv("PATH"))
	for _, dir := range filepath.SplitList(path) {
		if !filepath.IsAbs(dir) || slices.Contains(users, dir) || h.view.Grant.Line.AllRead {
			continue
		}
		if dir = safepath.Resolve(dir); hostfs.IsDir(dir) && !h.view.Opens(dir) && !h.isPrivate(dir) && !rules.Within(dir, "/dev") {
			dirs = append(dirs, h.view.Places.InstallRootOf(dir))
		}
	}
	return dirs
}

// standInsIn names the variables whose made-up values an output shows.
func (h hinter) standInsIn(output string) (names []string) {
	for _, entry := range h.env {
		if name, value, _ := strings.Cut(entry, "="); strings.Contains(value, standin.Mark) && strings.Contains(output, value) {
			names = append(names, name)
		}
	}
	return names
}

func againWithSecrets(names []string) string {
	return again(rules.Grant{Secrets: names}) + " Name only those that it needs, and add hosts if it is a server that is to get them."
}

func (h hinter) explainMask(mask view.Mask) string {
	opened := "The command opened " + h.view.Places.Short(mask.Path) + ", which the sandbox masks: "
	switch {
	case len(mask.StandIns) > 0:
		return opened + "it read made-up values for " + strings.Join(mask.StandIns, ", ") + "." + againWithSecrets(mask.StandIns)
	case mask.Text != "":
		return opened + "it read a copy with no logins." + again(rules.Grant{Unmask: []string{mask.Path}})
	}
	return opened + "it read as empty." + again(rules.Grant{Unmask: []string{mask.Path}})
}

func (h hinter) names(paths []string) string {
	short := make([]string, len(paths))
	for i, path := range paths {
		short[i] = h.view.Places.Short(path)
	}
	return strings.Join(short, ", ")
}

func (h hinter) explainLine(line string) string {
	s := knownSymptoms()
	if s.harmless.MatchString(line) {
		return ""
	}
	line = s.unwritable.ReplaceAllString(line, ": EROFS") // which counts only for a path that the sandbox has made read-only
	refused, readOnly := s.refused.MatchString(line), s.readOnly.MatchString(line)
	failed := refused || s.missing.MatchString(line)
	if h.landlocked {
		return h.explainLandlocked(line, refused)
	}
	if failed || readOnly {
		for _, path := range h.pathsIn(line) {
			// Node words a read-only disk as ENOENT when it makes a directory.
			cannotMake := s.making.MatchString(line) && !hostfs.Exists(path)
			if hint := h.explainPath(path, readOnly || cannotMake, refused); hint != "" {
				return hint
			}
		}
	}
	if hint := h.explainClosed(line, failed, refused); hint != "" {
		return hint
	}
	switch port := s.localPort.FindStringSubmatch(line); {
	case readOnly && strings.Contains(strings.ToLower(line), "read-only"):
		return "The sandbox caused this: it can write only the project, $SCRATCH and /tmp. " +
			"If the task calls for it, run the command again with the path that it must write in needs.write."
	case s.browserHome.MatchString(line):
		return "The sandbox caused this: ~/.config is read-only in it. Start Chromium with XDG_CONFIG_HOME=/tmp and --no-sandbox; efr's still holds."
	case s.owner.MatchString(line):
		return "The sandbox caused this: in it the system's files seem to belong to nobody." + again(rules.Grant{Outside: true})
	case s.ownSandbox.MatchString(line):
		return "The sandbox caused this: a program in it cannot make a sandbox of its own. Start Chromium or Electron with --no-sandbox; efr's still holds."
	case h.noUnixSockets && refused && s.socket.MatchString(line):
		return "The sandbox caused this: on this machine it allows no Unix sockets." + again(rules.Grant{Outside: true})
	case s.noProcess.MatchString(line):
		return "The sandbox has processes of its own, and does not see the user's. To signal one of those, run kill PID as a command of its own."
	case s.privilege.MatchString(line):
		return "The sandbox caused this: nothing in it can become another user." + again(rules.Grant{Outside: true})
	case s.bus.MatchString(line):
		return "The sandbox caused this: it does not reach the system's services." + again(rules.Grant{Sockets: []string{"/run/dbus/system_bus_socket"}})
	case s.offline.MatchString(line):
		return "The sandbox caused this: its only way out is the proxy in $HTTPS_PROXY, and this program does not use it." + again(rules.Grant{Outside: true})
	case port != nil && s.noServer.MatchString(line):
		return "The sandbox has a loopback of its own, so it may have caused this, if the server runs on the user's machine." +
			again(rules.Grant{Hosts: []string{"127.0.0.1:" + port[1]}})
	}
	return ""
}

func (h hinter) explainLandlocked(line string, refused bool) string {
	if !refused {
		return ""
	}
	for _, path := range h.pathsIn(line) {
		if rules.WithinAny(path, h.hidden) {
			return "efr caused this: it keeps " + h.view.Places.Short(path) + " from commands."
		}
	}
	return h.explainClosed(line, true, true)
}

// explainClosed names a path of an output's line that the user has and the call could not see. Programs word that
// in any way, so a full path counts whatever the line says.
func (h hinter) explainClosed(line string, failed, refused bool) string {
	places := h.view.Places
	if !failed && (h.view.Grant.Line.AllRead || !strings.Contains(line, "/")) {
		return ""
	}
	closed := func(path string) string {
		if h.landlocked {
			return "efr caused this: a read-only line sees " + places.Short(path) + " only if it names that path."
		}
		return "The sandbox may have caused this: " + places.Short(path) + " is closed to it. To open it or its folder, which " +
			"needs no yes, run the command again with needs " + rules.Grant{Unmask: []string{path}}.JSON() + "."
	}
	for _, path := range h.pathsIn(line) {
		switch {
		case h.view.Opens(path), places.IsSecret(path), places.IsOwn(path), h.isPrivate(path):
		case places.HomeOf(path) == path, rules.Within(places.Home, path), slices.Contains(places.Closed(), path):
		case hostfs.Exists(path) && (failed || !h.view.Lists(path)):
			return closed(path)
		case !hostfs.UserCanWrite(path):
		case failed && !refused && !h.view.Lists(filepath.Dir(path)) && hostfs.IsDir(filepath.Dir(path)) && filepath.Dir(path) != places.Home:
			return "The sandbox may have caused this: " + places.Short(filepath.Dir(path)) + " is closed to it. If the command is to make a file there, " +
				"run it again with needs " + rules.Grant{Write: []string{h.toWrite(path)}}.JSON() + "."
		}
	}
	if refused && !h.view.Opens(h.view.Dir) && places.HomeOf(h.view.Dir) != h.view.Dir && !h.isPrivate(h.view.Dir) {
		return closed(h.view.Dir)
	}
	return ""
}

// isPrivate reports whether the call has a file of its own at a path.
func (h hinter) isPrivate(path string) bool {
	top := h.mountAt(path)
	if top.Kind != wire.Writable {
		return false
	}
	isEmptyAtFirst := top.Source != top.Target && filepath.Base(top.Source) != "merged" && filepath.IsAbs(top.Source)
	return !isEmptyAtFirst || top.Target == plan.TmpDir || hostfs.Exists(top.Source+path[len(top.Target):])
}

// mountAt returns the mount on which the call finds a path.
func (h hinter) mountAt(path string) (top wire.Mount) {
	for _, m := range h.mounts {
		if m.Kind > wire.Folder && rules.Within(path, m.Target) {
			top = m
		}
	}
	return top
}

// pathsIn lists what may be paths in an error message, the last first: programs name themselves first.
func (h hinter) pathsIn(line string) (paths []string) {
	const maxPaths = 16
	for _, match := range knownSymptoms().path.FindAllStringSubmatch(line, maxPaths) {
		path := strings.TrimRight(cmp.Or(match[1:]...), ".")
		// Whether a space ends the path or is part of it, only the disk can tell.
		if word, _, spaced := strings.Cut(path, " "); spaced && match[2] != "" && !hostfs.Exists(filepath.Dir(path)) {
			path = word
		}
		paths = append(paths, h.resolve(path))
	}
	slices.Reverse(paths)
	return paths
}

func (h hinter) resolve(path string) string {
	if !filepath.IsAbs(path) {
		path = h.view.Dir + "/" + path
	}
	return safepath.Resolve(path)
}

// toWrite returns what a retry must be granted to write a path. A file that is not there may have had a
// made-up name, which will be another next time, so it is its directory.
func (h hinter) toWrite(path string) string {
	if hostfs.Exists(path) {
		return path
	}
	missing := path
	for !hostfs.Exists(filepath.Dir(missing)) {
		missing = filepath.Dir(missing)
	}
	dir := filepath.Dir(missing)
	switch {
	case knownSymptoms().temporary.MatchString(filepath.Base(missing)):
	case missing != path, dir != h.view.Places.Home && rules.Within(h.view.Places.DataDir, dir):
		return missing + "/"
	case h.view.Places.GuardsFolder(dir):
		return path
	}
	return dir
}

func (h hinter) explainPath(path string, readOnly, refused bool) string {
	top := h.mountAt(path)
	var mode fs.FileMode
	info, err := os.Stat(path)
	if err == nil {
		mode = info.Mode()
	}
	caused := "The sandbox caused this: " + h.view.Places.Short(path)
	switch {
	case mode&fs.ModeSocket != 0:
		return caused + " is a socket outside it." + again(rules.Grant{Sockets: []string{path}})
	case mode&fs.ModeDevice != 0 && !slices.Contains(wire.Devices, path) && top.Kind != wire.Device:
		return caused + " is a device that it does not have." + again(rules.Grant{Devices: []string{path}})
	case readOnly && slices.Contains(h.mounts, wire.Mount{Kind: wire.Pin, Target: path}):
		return caused + " holds a masked or protected file, and so cannot be moved or removed in it." + again(rules.Grant{Outside: true})
	case readOnly && slices.Contains(h.view.Unsaved, path):
		return caused + " is too large for a snapshot, so it is read-only." + again(rules.Grant{Write: []string{path}})
	case top.Kind.Hides() && top.Watch && readOnly:
		return caused + " is masked." + again(rules.Grant{Write: []string{path}})
	case top.Kind.Hides() && top.Watch:
		return caused + " is masked." + again(rules.Grant{Unmask: []string{path}})
	case (top.Kind.Hides() || h.view.Places.IsSecret(path)) && (err == nil || readOnly):
		return caused + " is hidden from it, and no needs lifts that."
	case top.Kind == wire.Protect && readOnly && strings.HasSuffix(path, "/.git/config"):
		return caused + " is writable only for a line of nothing but git commands, so git has not saved that change. " +
			"Run the git command in a line of its own. That needs a yes only for a setting that can run code, such as core.hooksPath." + again(rules.Grant{Write: []string{path}})
	case top.Kind == wire.Protect && readOnly:
		return "The sandbox caused this: " + h.view.Places.Short(top.Target) + " is protected, as it runs code outside the sandbox." +
			again(rules.Grant{Write: []string{top.Target}})
	case top.Kind != wire.Writable && readOnly && !hostfs.UserCanWrite(path):
		return h.explainUnwritable(path)
	case top.Kind != wire.Writable && readOnly && h.toWrite(path) == h.view.Places.Home:
		return caused + " is read-only in it. Its name is made up, so only a grant of the whole home would cover it: run the command again with HOME=/tmp."
	case top.Kind != wire.Writable && readOnly:
		return caused + " is read-only in it." + again(rules.Grant{Write: append([]string{h.toWrite(path)}, h.installFolders(path)...)})
	case top.Target == plan.TmpDir && err == nil && !readOnly && !refused:
		return caused + " is in the host's /tmp, and the sandbox has a /tmp of its own." + again(rules.Grant{Unmask: []string{path}})
	}
	return ""
}

func (h hinter) explainUnwritable(path string) string {
	return "The user has no right to write " + h.view.Places.Short(path) + ", so this fails outside the sandbox too, and needs.write does not help. " +
		"Use a place that is the user's, such as the project, or else sudo."
}

func again(needs rules.Grant) string {
	return " If the task calls for it, run the command again with needs " + needs.JSON() + "."
}
