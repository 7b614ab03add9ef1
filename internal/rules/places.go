package rules

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/efr-dev/efr/internal/safepath"
)

// Layout is what the table of places is derived from. All paths are absolute.
type Layout struct {
	Home string
	// Env is the environment of the user's terminal, for the variables that move a tool's files.
	Env []string

	// ConfigDir, DataDir, StateDir and RunDir are efr's own; Programs are its executables.
	ConfigDir, DataDir, StateDir, RunDir string
	Programs                             []string

	// Scratch is the conversation's $SCRATCH.
	Scratch string
	// Project is the root of the turn's project, or empty. Projects lists all registered roots.
	Project  string
	Projects []string
	// WorkTree is the git work tree that the turn starts in, or empty.
	WorkTree string
	// Umask is the terminal's.
	Umask fs.FileMode

	// SecretPaths, ReadRoots, WriteRoots, Mask and Protect are the config's lists, as the user wrote them.
	SecretPaths, ReadRoots, WriteRoots, Mask, Protect []string
	// Rules are the user's, so that the links in their paths are followed too.
	Rules []Rule
	// GitCode, if set, lists what the user's git config includes or takes hooks from. Only git reads that config
	// rightly. It is handed the places as far as they tell which git can be trusted.
	GitCode func(*Places) []string
}

// place is what the table says of a path and of all below it. A path may be several things.
type place uint8

const (
	vault     place = 1 << iota // efr's secrets/
	secret                      // the user's credentials
	ownConfig                   // efr's config, and what it links to
	ownData                     // efr's database, snapshots and socket
	ownFile                     // efr's log and programs
	startup                     // runs at the next login or in the next shell
	masked                      // sandbox.mask
	protected                   // sandbox.protect, and the settings of programs that run code from them

	efrsOwn = vault | ownConfig | ownData | ownFile
)

type entry struct {
	path   string
	is     place
	exists bool
	folder bool
}

// Places is the one table of secrets, efr's own files and files that run code later. The rules and
// the sandbox's mounts are both derived from it. Home, efr's directories, Scratch and the projects in
// its Layout have their links resolved. It is a view of one moment, and is never changed.
type Places struct {
	Layout

	entries []entry
	byPath  map[string]place
	// byFile holds the places that have several names.
	byFile map[safepath.FileID]string
	// secretPatterns and protectPatterns are the config's "**/" patterns, which no path can stand for.
	secretPatterns, protectPatterns []string
	// startupPatterns are the globs that a start-up file sources.
	startupPatterns []string
	writeRoots      []string
	sharedInTmp     []string
	closed          []string
	// toolchains and readRoots are open to every confined call.
	toolchains, readRoots Opened
	// programDirs are the folders on a search path and the places of toolchains, whether they exist or not.
	programDirs []string
	// terminalDir is where the turn started.
	terminalDir string
	// rulePaths maps the paths in the user's rules to what they reach.
	rulePaths map[string]string
	// homeEntries lists the home's entries and its [dataFolders], if a rule denies a class of them.
	homeEntries []string
}

// NewPlaces looks up where the places of a layout really lie. It costs a few hundred system calls.
func NewPlaces(layout Layout) *Places {
	p := &Places{Layout: layout, byPath: make(map[string]place, 256), byFile: map[safepath.FileID]string{}, entries: make([]entry, 0, 256)}
	var disk safepath.Disk
	p.terminalDir = p.Getenv("PWD")
	for _, dir := range []*string{&p.Home, &p.ConfigDir, &p.DataDir, &p.StateDir, &p.RunDir, &p.Scratch, &p.Project, &p.WorkTree, &p.terminalDir} {
		if *dir != "" {
			*dir = disk.Resolve(*dir, true).Path
		}
	}
	p.Projects = slices.Clone(p.Projects)
	for i, root := range p.Projects {
		p.Projects[i] = disk.Resolve(root, true).Path
	}
	p.addOwn(&disk, layout.ConfigDir)
	p.addKnown(&disk)
	p.addBackups(&disk)
	p.secretPatterns = p.addConfigured(&disk, layout.SecretPaths, secret)
	p.secretPatterns = append(p.secretPatterns, p.addConfigured(&disk, layout.Mask, masked)...)
	p.protectPatterns = p.addConfigured(&disk, layout.Protect, protected)
	for _, root := range layout.WriteRoots {
		if path := p.Expand(root); path != "" {
			p.writeRoots = append(p.writeRoots, disk.Resolve(path, true).Path)
		}
	}
	p.addSharedInTmp(&disk)
	p.addSourced(&disk)
	p.addRules(&disk)
	p.addClosed(&disk)
	p.addToolchains()
	return p
}

func (p *Places) addRules(disk *safepath.Disk) {
	p.rulePaths = make(map[string]string)
	for _, rule := range p.Rules {
		names := slices.Concat(rule.Needs.Write, rule.Needs.Unmask, rule.Needs.Sockets, rule.Needs.Devices, []string{rule.Resource.Under})
		if command := rule.Resource.Command; command != nil {
			names = append(names, command.Under, command.Program)
		}
		for _, name := range names {
			if path := p.Expand(name); name != "" && path != "" {
				p.rulePaths[name] = disk.Resolve(path, true).Path
			}
		}
		if rule.Effect == Deny && rule.Resource.Class != "" && p.homeEntries == nil {
			children, _ := os.ReadDir(p.Home) // a home that cannot be listed shows a call nothing either
			for _, child := range children {
				if child.Type()&os.ModeSymlink == 0 {
					p.homeEntries = append(p.homeEntries, filepath.Join(p.Home, child.Name()))
				}
			}
			for _, folder := range dataFolders {
				p.homeEntries = appendNew(p.homeEntries, disk.Resolve(p.Home+folder, true).Path)
			}
		}
	}
}

// real returns what a path in a rule reaches, or "" for none.
func (p *Places) real(name string) string {
	if path, ok := p.rulePaths[name]; ok || name == "" {
		return path
	}
	return p.Expand(name)
}

func (p *Places) addOwn(disk *safepath.Disk, configAsNamed string) {
	p.addWithLinks(disk, configAsNamed, ownConfig)
	p.add(disk, p.DataDir, ownData)
	p.add(disk, p.StateDir, ownFile)
	if p.RunDir != p.StateDir {
		p.add(disk, p.RunDir, ownData)
	}
	if p.DataDir != "" {
		p.add(disk, p.DataDir+"/secrets", vault)
	}
	for _, program := range p.Programs {
		p.add(disk, program, ownFile)
	}
}

func (p *Places) addKnown(disk *safepath.Disk) {
	for _, group := range knownPlaces {
		for _, name := range group.paths {
			name, withLinks := strings.CutSuffix(name, "/*")
			for _, path := range p.Locate(name) {
				if withLinks {
					p.addWithLinks(disk, path, group.is)
				} else {
					p.add(disk, path, group.is)
				}
			}
		}
	}
}

// addBackups enters the copies that lie beside a secret, or beside the place where one would lie.
func (p *Places) addBackups(disk *safepath.Disk) {
	dirs := map[string]bool{}
	for _, e := range p.entries {
		if e.is == secret {
			dirs[filepath.Dir(e.path)] = true
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		if !disk.Entry(dir).Folder {
			continue
		}
		for _, name := range namesIn(dir) {
			if original := originalOf(name); original != name && p.byPath[filepath.Join(dir, original)]&secret != 0 {
				p.add(disk, filepath.Join(dir, name), secret)
			}
		}
	}
}

// namesIn lists a directory. What cannot be listed, a call cannot find either.
func namesIn(dir string) []string {
	file, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	names, _ := file.Readdirnames(-1)
	return names
}

// Locate returns where a row of the table of places lies: its default, and where a variable has moved it.
func (p *Places) Locate(name string) []string {
	if name[0] == '/' {
		return []string{name}
	}
	head, rest, nested := strings.Cut(name, "/")
	if nested {
		rest = "/" + rest
	}
	if head == "~" {
		return []string{p.Home + rest}
	}
	var paths []string
	if fallback, ok := variableDefaults[head[1:]]; ok {
		paths = append(paths, p.Home+fallback+rest)
	}
	for _, moved := range filepath.SplitList(p.Getenv(head[1:])) {
		if filepath.IsAbs(moved) {
			paths = append(paths, filepath.Clean(moved)+rest)
		}
	}
	return paths
}

// addConfigured adds one of the config's lists, and returns its "**/" patterns.
func (p *Places) addConfigured(disk *safepath.Disk, list []string, is place) (patterns []string) {
	for _, item := range list {
		path := p.Expand(item)
		switch {
		case strings.HasPrefix(item, "**/"):
			patterns = append(patterns, item)
		case path == "":
		case strings.ContainsAny(item, "*?[{"):
			base, pattern := doublestar.SplitPattern(path)
			base = disk.Resolve(base, true).Path
			patterns = append(patterns, filepath.Join(base, pattern))
			matches, _ := doublestar.Glob(os.DirFS(base), pattern, doublestar.WithNoFollow())
			for _, match := range matches {
				p.add(disk, filepath.Join(base, match), is)
			}
		default:
			p.add(disk, path, is)
		}
	}
	return patterns
}

// add enters a path under its own name, so that the link itself is guarded, and under its target's.
func (p *Places) add(disk *safepath.Disk, path string, is place) (target safepath.Found) {
	if path == "" {
		return safepath.Found{}
	}
	own := disk.Entry(path)
	if !own.Link {
		p.enter(own, is)
		return own
	}
	p.enter(safepath.Found{Path: own.Path}, is)
	// A history that is linked to /dev/null must not make a secret of that.
	if target = disk.Resolve(path, true); !Within(target.Path, "/dev") && !Within(p.Home, target.Path) {
		p.enter(target, is)
	}
	return target
}

// addWithLinks adds a directory, and the targets of the links in it, as dotfile managers make them.
func (p *Places) addWithLinks(disk *safepath.Disk, dir string, is place) {
	found := p.add(disk, dir, is)
	if !found.Folder {
		return
	}
	children, _ := os.ReadDir(found.Path) // what cannot be listed cannot be followed by a call either
	for _, child := range children {
		path := found.Path + "/" + child.Name()
		if file := disk.Resolve(path, false); file.Link || file.Shared != (safepath.FileID{}) {
			p.add(disk, path, is)
		}
	}
}

func (p *Places) enter(found safepath.Found, is place) {
	if found.Shared != (safepath.FileID{}) {
		p.byFile[found.Shared] = found.Path
	}
	if p.byPath[found.Path]&is == 0 {
		p.byPath[found.Path] |= is
		p.entries = append(p.entries, entry{found.Path, is, found.Exists, found.Folder})
	}
}

// Getenv returns a variable of the user's terminal.
func (p *Places) Getenv(name string) string {
	value, _ := LookupEnv(p.Env, name)
	return value
}

// LookupEnv finds a variable in a list of NAME=value entries, of which the last counts.
func LookupEnv(env []string, name string) (string, bool) {
	for _, pair := range slices.Backward(env) {
		if len(pair) > len(name) && pair[len(name)] == '=' && strings.HasPrefix(pair, name) {
			return pair[len(name)+1:], true
		}
	}
	return "", false
}

// Expand makes a path of the config absolute: it may start with "~", "$HOME" or "$SCRATCH", and any
// other relative one starts at the project. It returns "" if that start does not exist in this turn.
func (p *Places) Expand(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	start := p.Project
	switch head, rest, _ := strings.Cut(path, "/"); head {
	case "~", "$HOME", "${HOME}":
		start, path = p.Home, rest
	case "$SCRATCH", "${SCRATCH}":
		start, path = p.Scratch, rest
	}
	if start == "" {
		return ""
	}
	return filepath.Join(start, path)
}

// Short spells a path for people, with "~" and "$SCRATCH".
func (p *Places) Short(path string) string {
	switch {
	case Within(path, p.Scratch):
		return "$SCRATCH" + path[len(p.Scratch):]
	case p.Home != "/" && Within(path, p.Home):
		return "~" + path[len(p.Home):]
	}
	return path
}

// Within reports whether a clean path is dir or lies below it. Nothing lies within "".
func Within(path, dir string) bool {
	if dir == "" || !strings.HasPrefix(path, dir) {
		return false
	}
	return len(path) == len(dir) || dir == "/" || path[len(dir)] == '/'
}

func below(path, dir string) bool { return path != dir && Within(path, dir) }

// WithinAny reports whether a clean path is one of some directories, or lies below one.
func WithinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Within(path, dir) })
}

// SetEnv sets a variable in a list of NAME=value entries, which it may change in place.
func SetEnv(env []string, name, value string) []string {
	env = slices.DeleteFunc(env, func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
	return append(env, name+"="+value)
}
