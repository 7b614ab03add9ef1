package rules

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/efr-dev/efr/internal/catalog"
	"github.com/efr-dev/efr/internal/safepath"
)

// toolchainPlaces are where tools keep programs and libraries that PATH need not lead to. The rows are spelled as
// those of knownPlaces. A row that is missing costs a retry with needs.read.
var toolchainPlaces = append(catalog.Collect(func(t catalog.Tool) []string { return t.Installs }), strings.Fields(`
	~/bin ~/.local/bin ~/.local/lib ~/.local/include ~/.local/libexec ~/.terminfo $XDG_DATA_HOME/fonts
	$CUDA_HOME $LD_LIBRARY_PATH $LIBRARY_PATH $CPATH $PKG_CONFIG_PATH $CMAKE_PREFIX_PATH $LOCPATH $TERMINFO
	$SSL_CERT_FILE $SSL_CERT_DIR $NODE_EXTRA_CA_CERTS $REQUESTS_CA_BUNDLE $CURL_CA_BUNDLE $GIT_SSL_CAINFO $PIP_CERT
	~/.agents/skills $XDG_DATA_HOME/direnv/allow`)...)

// settingsPlaces are the files that known tools take their settings from. A call sees them without their logins.
var settingsPlaces = append(catalog.Collect(catalog.Tool.AllSettings), strings.Fields(`
	$XDG_CONFIG_HOME/git/ignore $XDG_CONFIG_HOME/git/attributes $XDG_CONFIG_HOME/jj/config.toml ~/.editorconfig $RIPGREP_CONFIG_PATH`)...)

var (
	// programFolders are the names of the folder in which an installation keeps its programs.
	programFolders = setOf("bin sbin shims condabin")
	// installMarks are the folders by which an installation is told from a folder that merely has a bin.
	installMarks = strings.Fields("lib lib64 libexec share include versions installs conda-meta jre packages")
)

// Opened is a set of paths that are opened in the closed folders, with the links that lead to them.
type Opened struct {
	Paths []string
	Links []safepath.Link
	// Roots are the installations among Paths. Their loose files may hold a login.
	Roots []string
}

// An opener gathers what some names lead to.
type opener struct {
	*Places
	Opened
	disk safepath.Disk
	// way holds the links of the name that is being resolved.
	way []safepath.Link
	// searched holds the folders whose links have been followed.
	searched map[string]bool
}

func (p *Places) newOpener() *opener {
	o := &opener{Places: p, searched: map[string]bool{}}
	o.disk.OnLink = func(link safepath.Link) { o.way = append(o.way, link) }
	return o
}

// resolve follows a name, unless a call could have chosen where it leads.
func (o *opener) resolve(name string) (safepath.Found, bool) {
	o.way = o.way[:0]
	found := o.disk.Resolve(name, true)
	if !found.Exists || slices.ContainsFunc(o.way, func(link safepath.Link) bool { return o.CallsCanWrite(link.Path) && o.at(link.Path) == 0 }) {
		return found, false
	}
	for _, link := range o.way {
		if o.IsClosed(link.Path) {
			o.Links = appendNew(o.Links, link)
		}
	}
	return found, true
}

func (o *opener) open(path string) {
	if o.IsClosed(path) && !o.HoldsAHome(path) && !o.Closes(path, false) && !WithinAny(path, o.Paths) {
		o.Paths = append(o.Paths, path)
	}
}

// openPrograms opens a folder of programs, its installation, and those that its links lead to.
func (o *opener) openPrograms(dir string) {
	if o.searched[dir] {
		return
	}
	o.searched[dir] = true
	root := o.installRootOf(dir)
	// What lies deep in a known place, such as one of pipx's environments, is nothing but programs.
	if root != dir && !slices.ContainsFunc(o.Paths, func(known string) bool { return below(root, known) }) {
		o.Roots = appendNew(o.Roots, root)
	}
	o.open(root)
	if o.CallsCanWrite(dir) {
		return
	}
	for _, name := range linksOutOf(dir, root, o.Places) {
		o.openProgram(dir + "/" + name)
	}
}

func (o *opener) openProgram(name string) {
	file, ok := o.resolve(name)
	if !ok || file.Folder || !o.IsClosed(file.Path) {
		return
	}
	dir := filepath.Dir(file.Path)
	if packages, _, isPackage := strings.Cut(file.Path, "/node_modules/"); isPackage {
		o.open(packages + "/node_modules")
	} else if programFolders[filepath.Base(dir)] {
		o.openPrograms(dir)
	}
	o.open(file.Path)
}

// installRootOf returns the installation that a folder of programs belongs to, or else that folder.
func (o *opener) installRootOf(dir string) string {
	root := filepath.Dir(dir)
	holdsMore := o.HoldsAHome(root) || root == o.Home+"/.local" || slices.Contains(o.Projects, root)
	if holdsMore || !programFolders[filepath.Base(dir)] || !o.IsClosed(root) {
		return dir
	}
	if slices.ContainsFunc(installMarks, func(mark string) bool { return o.disk.Entry(root + "/" + mark).Exists }) {
		return root
	}
	return dir
}

// outwardLinks remembers the answers of [linksOutOf], since a folder on PATH has up to thousands of entries.
var outwardLinks sync.Map // folder to linkList

type linkList struct {
	modified time.Time
	names    []string
}

// linksOutOf lists the links in a folder that lead to a closed place outside its installation.
func linksOutOf(dir, root string, p *Places) []string {
	info, err := os.Stat(dir)
	if err != nil {
		return nil
	}
	if cached, ok := outwardLinks.Load(dir); ok && cached.(linkList).modified.Equal(info.ModTime()) {
		return cached.(linkList).names
	}
	list := linkList{modified: info.ModTime()}
	entries, _ := os.ReadDir(dir) // no shell finds a program in it either
	var disk safepath.Disk
	for _, entry := range entries {
		if entry.Type()&os.ModeSymlink == 0 {
			continue
		}
		if target := disk.Resolve(dir+"/"+entry.Name(), true).Path; p.IsClosed(target) && !Within(target, root) {
			list.names = append(list.names, entry.Name())
		}
	}
	outwardLinks.Store(dir, list)
	return list.names
}

// addToolchains finds what every confined call sees of the closed folders. It goes by the terminal's variables,
// which no call can set.
func (p *Places) addToolchains() {
	tools := p.newOpener()
	for _, row := range toolchainPlaces {
		for _, name := range p.Locate(row) {
			if found, ok := tools.resolve(name); ok {
				tools.open(found.Path)
			} else if !found.Exists {
				p.programDirs = appendNew(p.programDirs, found.Path)
			}
		}
	}
	for _, name := range filepath.SplitList(p.Getenv("PATH")) {
		if !filepath.IsAbs(name) {
			continue
		}
		found, ok := tools.resolve(name)
		p.programDirs = appendNew(p.programDirs, found.Path)
		if ok && found.Folder {
			tools.openPrograms(found.Path)
		}
	}
	for _, program := range p.Programs {
		if found, ok := tools.resolve(program); ok {
			tools.open(found.Path)
		}
	}
	p.toolchains = tools.Opened

	roots := p.newOpener()
	for _, name := range p.ReadRoots {
		if path := p.Expand(name); path != "" {
			if found, ok := roots.resolve(path); ok {
				roots.Paths = append(roots.Paths, found.Path)
			}
		}
	}
	p.readRoots = roots.Opened
}

// Toolchains are the programs and libraries in closed folders that the terminal's PATH, its links and the tools'
// variables lead to.
func (p *Places) Toolchains() Opened { return p.toolchains }

// ReadRootsOpened is what sandbox.read_roots opens.
func (p *Places) ReadRootsOpened() Opened { return p.readRoots }

// InstallRootOf returns the installation that a resolved folder of programs belongs to, or else that folder.
func (p *Places) InstallRootOf(dir string) string { return p.newOpener().installRootOf(dir) }

// InstallOf returns what a call must see to start a program that the user has chosen.
func (p *Places) InstallOf(program string) Opened {
	o := p.newOpener()
	o.openProgram(program)
	// The program of a virtual environment is a link that leads out of it.
	if dir, ok := o.resolve(filepath.Dir(program)); ok && programFolders[filepath.Base(dir.Path)] && o.installRootOf(dir.Path) != dir.Path {
		o.openPrograms(dir.Path)
	}
	return o.Opened
}

// Settings returns the known tools' settings that exist, and some more files of that sort.
func (p *Places) Settings(more ...string) Opened {
	o := p.newOpener()
	names := slices.Clone(more)
	for _, row := range settingsPlaces {
		names = append(names, p.Locate(row)...)
	}
	for _, name := range names {
		if found, ok := o.resolve(name); ok && !o.HoldsAHome(found.Path) && !Within(found.Path, "/dev") && o.at(found.Path)&efrsOwn == 0 {
			o.Paths = appendNew(o.Paths, found.Path)
		}
	}
	return o.Opened
}

// CallsCanWrite reports whether a sandboxed call of any turn may have written a resolved path with no grant.
func (p *Places) CallsCanWrite(path string) bool {
	inRoot := func(root string) bool { return Within(path, root) && !HoldsHome(root, p.Home) }
	if p.Scratch != "" && inRoot(filepath.Dir(p.Scratch)) {
		return true
	}
	return inRoot(p.Project) || slices.ContainsFunc(p.Projects, inRoot) || slices.ContainsFunc(p.writeRoots, inRoot)
}
