package view

import (
	"io/fs"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
	"github.com/efr-dev/efr/internal/script"
)

// This file finds what the user's next prompt runs: what direnv and mise load, and the programs on PATH.

// maxLoaded bounds the files that one .envrc leads to.
const maxLoaded = 64

var (
	// promptFiles are looked for in the folders above a tree, whose settings hold within it too.
	promptFiles = []string{".envrc", "mise.toml", ".mise.toml", "mise.local.toml"}
	// environments are the usual places of a virtual environment, whose programs come first once it is activated.
	environments = []string{".venv/bin", "venv/bin"}
)

// setsUpPrompt reports whether a file is one of direnv's or mise's.
func setsUpPrompt(path string) bool {
	name := filepath.Base(path)
	return (strings.HasPrefix(name, ".envrc") || strings.HasSuffix(name, ".toml")) && rules.RunsUnseen(filepath.Base(filepath.Dir(path))+"/"+name)
}

// loadersAbove lists the files of direnv and mise in a folder and above it.
func loadersAbove(dir string) (loaders []string) {
	for ; dir != "/" && filepath.IsAbs(dir); dir = filepath.Dir(dir) {
		for _, name := range promptFiles {
			if path := filepath.Join(dir, name); hostfs.Exists(path) {
				loaders = append(loaders, path)
			}
		}
	}
	return loaders
}

func (f *Finder) addPrompt(s *Survey) {
	var loaders []string
	for _, item := range s.Protected {
		if item.Via == "" && setsUpPrompt(item.Path) {
			loaders = append(loaders, item.Path)
		}
	}
	for _, root := range s.Trees {
		for _, path := range loadersAbove(root) {
			loaders = appendNew(loaders, path)
		}
	}
	searched := slices.Concat(filepath.SplitList(f.places().Getenv("PATH")), environments)
	for _, loader := range loaders {
		loaded := f.loadedBy(loader)
		for _, path := range loaded.files {
			s.protectVia(loader+"\x00"+path, path)
		}
		searched = append(searched, loaded.programDirs...)
	}
	for _, root := range s.Trees {
		f.addProgramDirs(s, root, searched)
		s.addEnvironments(root)
	}
}

// addEnvironments adds the programs of the virtual environments near the top of a tree, whatever they are called.
func (s *Survey) addEnvironments(root string) {
	const maxFolders = 100
	folders := hostfs.EntriesOf(root, fs.ModeDir)
	for _, folder := range folders[:min(len(folders), maxFolders)] {
		for _, dir := range []string{folder, folder + "/.venv", folder + "/venv"} {
			if hostfs.Exists(dir+"/pyvenv.cfg") && !slices.Contains(s.ProgramDirs, dir+"/bin") {
				s.Programs = slices.Concat(s.Programs, hostfs.EntriesOf(dir+"/bin", 0), hostfs.EntriesOf(dir+"/bin", fs.ModeSymlink))
			}
		}
	}
}

// addProgramDirs protects the basic commands in those folders of a tree that are on PATH, or that a prompt puts there.
func (f *Finder) addProgramDirs(s *Survey, root string, searched []string) {
	for _, dir := range searched {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(root, dir)
		} else if !f.places().IsClosed(filepath.Clean(dir)) && !rules.Within(dir, root) {
			continue // this spares resolving the system's folders
		}
		if dir = safepath.Resolve(dir); !rules.Within(dir, root) || slices.Contains(s.ProgramDirs, dir) {
			continue
		}
		s.ProgramDirs = append(s.ProgramDirs, dir)
		programs, _ := hostfs.ReadDir(dir) // it has not been made yet
		for _, program := range programs {
			path := filepath.Join(dir, program.Name())
			if program.IsDir() {
				continue
			}
			s.Programs = append(s.Programs, path)
			if rules.BasicCommand(program.Name()) {
				s.protect(Protected{Path: path})
			}
		}
	}
}

// loadedBy finds what an .envrc or a config of mise runs, whether it exists or not.
func (f *Finder) loadedBy(loader string) *loading {
	l := newLoading(f.places(), filepath.Dir(loader))
	if strings.HasSuffix(loader, ".toml") {
		// A config in .config/ or mise/ names its files from the folder above those.
		for name := filepath.Base(l.dir); name == ".config" || name == "mise" || name == ".mise"; name = filepath.Base(l.dir) {
			l.dir = filepath.Dir(l.dir)
		}
		l.readMise(loader)
	} else {
		l.follower.File(loader)
	}
	return l
}

// A loading follows the scripts that one prompt runs in one directory.
type loading struct {
	places *rules.Places
	dir    string
	// files are run, and programDirs put on PATH.
	files, programDirs []string
	follower           script.Follower
}

func newLoading(places *rules.Places, dir string) *loading {
	l := &loading{places: places, dir: dir}
	l.follower = script.Follower{Getenv: l.getenv, OnCommand: l.readCommand, OnSearchPath: l.readSearchPath, GuessesOwnFolder: true}
	return l
}

var (
	// sourcing are the commands of bash and direnv that run a file in the shell itself, or set variables from one.
	sourcing = strings.Fields(". source source_env source_env_if_exists dotenv dotenv_if_exists")
	// interpreter matches the programs that run the file which their arguments name.
	interpreter = regexp.MustCompile(`^((ba|z|da)?sh|python[\d.]*|node|ruby|perl)$`)
	// nixFiles are evaluated by "use nix" and "use flake", and their hooks run in the shell.
	nixFiles = strings.Fields("flake.nix flake.lock shell.nix default.nix devenv.nix")
)

// add takes a file that is run, or a glob with all that it matches. It returns the paths that are new.
func (l *loading) add(name string, mustExist bool) (added []string) {
	if name == "" {
		return nil
	}
	if !filepath.IsAbs(name) {
		name = l.dir + "/" + name
	}
	matches, _ := filepath.Glob(name) // a bad pattern matches nothing
	for _, name := range append(matches, name) {
		found := new(safepath.Disk).Resolve(name, false)
		if found.Folder {
			found = new(safepath.Disk).Resolve(found.Path+"/.envrc", false)
		}
		if (found.Exists || !mustExist) && !slices.Contains(l.files, found.Path) && len(l.files) < maxLoaded {
			l.files, added = append(l.files, found.Path), append(added, found.Path)
		}
	}
	return added
}

func (l *loading) search(dirs ...string) {
	for _, dir := range dirs {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(l.dir, dir)
		}
		l.programDirs = append(l.programDirs, dir)
	}
}

func (l *loading) getenv(name string) string {
	switch name {
	case "HOME":
		return l.places.Home
	case "PWD":
		return l.dir
	}
	return l.places.Getenv(name)
}

func (l *loading) readSearchPath(variable string, dirs []string) {
	if variable == "PATH" {
		l.search(dirs...)
	}
}

func (l *loading) readCommand(words []string, _ string) {
	name, args := words[0], words[1:]
	switch {
	case slices.Contains(sourcing, name):
		file := ".env"
		if len(args) > 0 {
			file = args[0]
		}
		for _, path := range l.add(file, false) {
			if !strings.HasPrefix(name, "dotenv") {
				l.follower.File(path)
			}
		}
	case name == "PATH_add":
		l.search(args...)
	case name == "path_add" && len(args) > 0 && args[0] == "PATH":
		l.search(args[1:]...)
	case name == "layout" && slices.Contains(args, "node"):
		l.search("node_modules/.bin")
	case name == "use" && len(args) > 0 && slices.Contains([]string{"nix", "flake", "devenv"}, args[0]):
		for _, file := range nixFiles {
			l.add(file, false)
		}
	case interpreter.MatchString(filepath.Base(name)):
		if at := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") }); at >= 0 {
			l.readProgram(args[at], true)
		}
	case strings.Contains(name, "/"):
		l.readProgram(name, false)
	}
}

func (l *loading) readProgram(name string, mustExist bool) {
	for _, path := range l.add(name, mustExist) {
		if strings.HasSuffix(path, "sh") || filepath.Ext(path) == "" {
			l.follower.File(path)
		}
	}
}

// miseConfig is the part of mise's config that runs at a prompt. Its tasks run only when they are asked for.
type miseConfig struct {
	Env, Vars, Hooks any
}

// miseCommand matches the command of a template's exec function.
var miseCommand = regexp.MustCompile(`exec\(\s*command\s*=\s*(?:'([^']*)'|"([^"]*)")`)

func (l *loading) readMise(path string) {
	text, _ := safepath.Read(path, maxText) // mise cannot read it either
	text = miseRoot.ReplaceAllLiteralString(strings.TrimPrefix(text, "\ufeff"), ".")
	var config miseConfig
	if toml.Unmarshal([]byte(text), &config) != nil {
		return // mise stops at it too
	}
	eachString([]any{config.Env, config.Vars}, nil, func(keys []string, value string) {
		for _, m := range miseCommand.FindAllStringSubmatch(value, -1) {
			l.follower.Text(m[1]+m[2], path)
		}
		switch {
		case !slices.Contains(keys, "_"):
		case slices.Contains(keys, "source"):
			l.readCommand([]string{"source", value}, path)
		case slices.Contains(keys, "file"):
			l.readCommand([]string{"dotenv", value}, path)
		case slices.Contains(keys, "venv"):
			l.search(value + "/bin")
		case slices.Contains(keys, "path"):
			l.search(value)
		}
	})
	eachString(config.Hooks, nil, func(_ []string, value string) { l.follower.Text(value, path) })
}

var miseRoot = regexp.MustCompile(`\{\{\s*config_root\s*\}\}|\$\{?MISE_PROJECT_ROOT\}?`)

// eachString visits the strings of a decoded TOML value, each with the keys above it.
func eachString(value any, keys []string, visit func(keys []string, value string)) {
	switch value := value.(type) {
	case string:
		visit(keys, value)
	case []any:
		for _, item := range value {
			eachString(item, keys, visit)
		}
	case map[string]any:
		for key, item := range value {
			eachString(item, append(slices.Clip(keys), key), visit)
		}
	}
}

// LoadedAtPrompt maps each file that the user's next prompt runs, with no further consent of theirs, to the file of direnv's
// or mise's that leads to it. A config of mise leads to itself. An .envrc does not, since direnv asks again once it changes.
func (f *Finder) LoadedAtPrompt(s *Survey) map[string]string {
	isUsed := func(rows ...string) bool {
		return slices.ContainsFunc(rows, func(row string) bool { return slices.ContainsFunc(f.places().Locate(row), hostfs.Exists) })
	}
	// Neither loads a folder's files before it has a record of the user's trust.
	direnv, mise := isUsed("$XDG_DATA_HOME/direnv/allow"), isUsed("$XDG_STATE_HOME/mise", "$MISE_STATE_DIR", "$XDG_DATA_HOME/mise", "$MISE_DATA_DIR")
	isActive := func(loader string) bool {
		if strings.HasSuffix(loader, ".toml") {
			return mise && setsUpPrompt(loader)
		}
		return direnv && setsUpPrompt(loader)
	}
	loaded := map[string]string{}
	for via, path := range s.Targets {
		if loader, _, _ := strings.Cut(via, "\x00"); isActive(loader) {
			loaded[path] = loader
		}
	}
	for _, item := range s.Protected {
		isCommand := rules.BasicCommand(filepath.Base(item.Path)) && slices.Contains(s.ProgramDirs, filepath.Dir(item.Path))
		if isCommand || (strings.HasSuffix(item.Path, ".toml") && isActive(item.Path)) {
			loaded[item.Path] = item.Path
		}
	}
	return loaded
}

// plainVersion matches a version of a tool that names no place to take code from.
var plainVersion = regexp.MustCompile(`^[\w.+-]+$`)

// RunsTheSame reports whether two configs of mise differ only in tasks and in the plain versions of tools.
func RunsTheSame(before, after string) bool {
	var configs [2]map[string]any
	for i, text := range []string{before, after} {
		configs[i] = map[string]any{}
		if toml.Unmarshal([]byte(strings.TrimPrefix(text, "\ufeff")), &configs[i]) != nil {
			return false
		}
		tools, _ := configs[i]["tools"].(map[string]any)
		maps.DeleteFunc(tools, func(name string, version any) bool {
			text, _ := version.(string)
			return plainVersion.MatchString(name) && plainVersion.MatchString(text)
		})
		if len(tools) == 0 {
			delete(configs[i], "tools")
		}
		delete(configs[i], "tasks")
	}
	return reflect.DeepEqual(configs[0], configs[1])
}
