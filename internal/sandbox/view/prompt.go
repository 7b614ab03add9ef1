package view

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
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

func (f *Finder) addPrompt(s *Survey) {
	var loaders []string
	for _, item := range s.Protected {
		if item.Via == "" && setsUpPrompt(item.Path) {
			loaders = append(loaders, item.Path)
		}
	}
	for _, root := range s.Trees {
		for dir := root; dir != "/"; dir = filepath.Dir(dir) {
			for _, name := range promptFiles {
				if path := filepath.Join(dir, name); hostfs.Exists(path) {
					loaders = appendNew(loaders, path)
				}
			}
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
			if s.Programs = append(s.Programs, path); rules.BasicCommand(program.Name()) {
				s.protect(Protected{Path: path})
			}
		}
	}
}

// loadedBy finds what an .envrc or a config of mise runs, whether it exists or not.
func (f *Finder) loadedBy(loader string) loading {
	l := loading{places: f.places(), dir: filepath.Dir(loader)}
	if strings.HasSuffix(loader, ".toml") {
		// A config in .config/ or mise/ names its files from the folder above those.
		for name := filepath.Base(l.dir); name == ".config" || name == "mise" || name == ".mise"; name = filepath.Base(l.dir) {
			l.dir = filepath.Dir(l.dir)
		}
		l.readMise(loader)
	} else {
		l.readScript(loader)
	}
	return l
}

// A loading follows the scripts that one prompt runs in one directory.
type loading struct {
	places *rules.Places
	dir    string
	// files are run, and programDirs put on PATH.
	files, programDirs []string
	// variables are NAME=value pairs.
	variables []string
}

var (
	// sourcing are the commands of bash and direnv that run a file in the shell itself, or set variables from one.
	sourcing = strings.Fields(". source source_env source_env_if_exists dotenv dotenv_if_exists")
	// interpreter matches the programs that run the file which their arguments name.
	interpreter = regexp.MustCompile(`^((ba|z|da)?sh|python[\d.]*|node|ruby|perl)$`)
	// nixFiles are evaluated by "use nix" and "use flake", and their hooks run in the shell.
	nixFiles = strings.Fields("flake.nix flake.lock shell.nix default.nix devenv.nix")
)

// add takes a file that is run. It reports the file's path if that is new.
func (l *loading) add(name string, mustExist bool) (string, bool) {
	if !filepath.IsAbs(name) {
		name = l.dir + "/" + name
	}
	found := new(safepath.Disk).Resolve(name, false)
	if found.Folder {
		found = new(safepath.Disk).Resolve(found.Path+"/.envrc", false)
	}
	if (mustExist && !found.Exists) || slices.Contains(l.files, found.Path) || len(l.files) >= maxLoaded {
		return "", false
	}
	l.files = append(l.files, found.Path)
	return found.Path, true
}

func (l *loading) search(dirs ...string) {
	for _, dir := range dirs {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(l.dir, dir)
		}
		l.programDirs = append(l.programDirs, dir)
	}
}

func (l *loading) readScript(path string) {
	text, _ := safepath.Read(path, maxText) // the shell cannot read it either
	l.readShell(text, path)
}

// readShell reads as far as the text parses, which is as far as bash runs it.
func (l *loading) readShell(text, path string) {
	for statement, err := range syntax.NewParser().StmtsSeq(strings.NewReader(strings.ReplaceAll(text, "\r\n", "\n"))) {
		if err != nil {
			return
		}
		syntax.Walk(statement, func(node syntax.Node) bool {
			switch node := node.(type) {
			case *syntax.Assign:
				if node.Name != nil && node.Value != nil {
					value := strings.Join(l.expand(path, node.Value), " ")
					l.variables = append(l.variables, node.Name.Value+"="+value)
					if node.Name.Value == "PATH" {
						l.search(filepath.SplitList(value)...)
					}
				}
			case *syntax.ForClause:
				if loop, ok := node.Loop.(*syntax.WordIter); ok {
					l.readLoop(loop, node.Do, path)
				}
			case *syntax.CallExpr:
				l.readCall(node, path)
			}
			return true
		})
	}
}

func (l *loading) readLoop(loop *syntax.WordIter, body []*syntax.Stmt, path string) {
	// The globs themselves stand for the files that are not there yet.
	values := slices.Concat(l.expandWith(nil, path, loop.Items), l.expand(path, loop.Items...))
	for _, value := range values[:min(len(values), maxLoaded)] {
		l.variables = append(l.variables, loop.Name.Value+"="+value)
		for _, statement := range body {
			syntax.Walk(statement, func(node syntax.Node) bool {
				if call, ok := node.(*syntax.CallExpr); ok {
					l.readCall(call, path)
				}
				return true
			})
		}
	}
}

// expand returns the fields of some words. It runs nothing: a substitution is taken to print the script's own
// folder, as those do that stand in a path.
func (l *loading) expand(script string, words ...*syntax.Word) []string {
	return l.expandWith(os.ReadDir, script, words)
}

func (l *loading) expandWith(readDir func(string) ([]os.DirEntry, error), script string, words []*syntax.Word) []string {
	env := slices.Concat(l.places.Env, []string{"HOME=" + l.places.Home, "PWD=" + l.dir}, l.variables)
	fields, _ := expand.Fields(&expand.Config{ // what cannot be expanded names no file
		Env: expand.ListEnviron(env...), ReadDir2: readDir,
		CmdSubst: func(out io.Writer, _ *syntax.CmdSubst) error {
			_, err := io.WriteString(out, filepath.Dir(script))
			return err
		},
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return os.DevNull, nil },
	}, words...)
	return fields
}

func (l *loading) readCall(call *syntax.CallExpr, path string) {
	l.readCommand(l.expandWith(nil, path, call.Args))
	l.readCommand(l.expand(path, call.Args...))
}

func (l *loading) readCommand(words []string) {
	if len(words) == 0 {
		return
	}
	name, args := words[0], words[1:]
	switch {
	case slices.Contains(sourcing, name):
		file := ".env"
		if len(args) > 0 {
			file = args[0]
		}
		if path, isNew := l.add(file, false); isNew && !strings.HasPrefix(name, "dotenv") {
			l.readScript(path)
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
	if path, isNew := l.add(name, mustExist); isNew && (strings.HasSuffix(path, "sh") || filepath.Ext(path) == "") {
		l.readScript(path)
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
			l.readShell(m[1]+m[2], path)
		}
		switch {
		case !slices.Contains(keys, "_"):
		case slices.Contains(keys, "source"):
			l.readCommand([]string{"source", value})
		case slices.Contains(keys, "file"):
			l.readCommand([]string{"dotenv", value})
		case slices.Contains(keys, "venv"):
			l.search(value + "/bin")
		case slices.Contains(keys, "path"):
			l.search(value)
		}
	})
	eachString(config.Hooks, nil, func(_ []string, value string) { l.readShell(value, path) })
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
