package gitrepo

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
)

// This file finds what git reads outside a work tree, for a call to which all else is closed.

// AlternatesFile lists the other repositories whose objects a git directory uses.
const AlternatesFile = "objects/info/alternates"

// maxIncluded bounds the config files that are followed.
const maxIncluded = 32

// Files are those that a config has git read.
type Files struct {
	// Configs are config files, with all that they include under any condition.
	Configs []string
	// Others are lists of patterns, templates and folders of hooks.
	Others []string
	// Signers hold the public keys by which signatures are checked.
	Signers []string
}

// A Locator says where a row of the table of places lies; see [rules.Places.Locate].
type Locator func(row string) []string

func userConfigs(locate Locator) []string {
	return slices.Concat(locate("~/.gitconfig"), locate("$GIT_CONFIG_GLOBAL"), locate("$XDG_CONFIG_HOME/git/config"))
}

// eachSetting visits the settings that name a path in some config files and in all that they include.
func (g Git) eachSetting(files []string, visit func(Setting)) (configs []string) {
	configs = slices.Clone(files)
	for i := 0; i < len(configs) && i < maxIncluded; i++ {
		for _, s := range g.fileIfItHolds(configs[i], "path", "template", "excludesfile", "attributesfile", "signersfile", "revocationfile") {
			section, _, name := splitKey(s.Key)
			if !strings.HasPrefix(section, "include") || name != "path" {
				visit(s)
			} else if path := g.pathFrom(filepath.Dir(configs[i]), s.Value); !slices.Contains(configs, path) {
				configs = append(configs, path)
			}
		}
	}
	return configs
}

// FilesRead lists what the user's own config has git read, and the code that the config of a project names. The
// project's other settings open nothing, since a call can change those.
func (g Git) FilesRead(locate Locator, project string) (files Files) {
	files.Configs = g.eachSetting(userConfigs(locate), func(s Setting) {
		if !filepath.IsAbs(s.Value) && !strings.HasPrefix(s.Value, "~/") {
			return
		}
		switch path := g.pathFrom("/", s.Value); s.Key {
		case "core.excludesfile", "core.attributesfile", "core.hookspath", "commit.template", "init.templatedir":
			files.Others = append(files.Others, path)
		case "gpg.ssh.allowedsignersfile", "gpg.ssh.revocationfile":
			files.Signers = append(files.Signers, path)
		}
	})
	if repo, found := Holding(project); found && project != "" {
		for _, code := range g.CodeOf(nil, repo.WorkTree, CommonDirOf(repo.GitDir)) {
			if code.Key == hooksKey {
				files.Others = append(files.Others, code.Path)
			} else {
				files.Configs = append(files.Configs, code.Path)
			}
		}
	}
	return files
}

const hooksKey = "core.hookspath"

// CodeOf lists the folders of hooks and the further config files that a repository's config names. With a locator it
// adds the hooks that the user's own config names in each work tree.
func (g Git) CodeOf(locate Locator, workTree, gitDir string) (named []NamedCode) {
	hooks := func(s Setting) {
		if s.Key == hooksKey {
			named = append(named, NamedCode{s.Key, g.pathFrom(workTree, s.Value)})
		}
	}
	own := []string{filepath.Join(gitDir, ConfigFile), filepath.Join(gitDir, WorktreeConfigFile)}
	for _, path := range g.eachSetting(own, hooks)[len(own):] {
		named = append(named, NamedCode{"include.path", path})
	}
	if locate != nil {
		g.eachSetting(userConfigs(locate), hooks)
	}
	return named
}

// DirsOf lists the directories that hold a repository's history, as far as they point back at it.
func (g Git) DirsOf(repo Repository) []string {
	dir := SharedDir(g, repo.WorkTree)
	if rules.Within(repo.GitDir, repo.WorkTree) {
		dir = repo.GitDir
	}
	if dir == "" {
		return nil
	}
	dirs := []string{dir}
	objects := filepath.Join(dir, "objects")
	for line := range strings.Lines(readText(filepath.Join(dir, AlternatesFile), maxText)) {
		if other := resolveFrom(objects, strings.TrimSpace(line)); filepath.Base(other) == "objects" && IsGitDir(filepath.Dir(other)) {
			dirs = append(dirs, filepath.Dir(other))
		}
	}
	return dirs
}

// LocalRemotes lists the git directories of a repository's remotes that lie on this machine. It leaves out one that a
// call has set, and follows no link that a call could have made.
func LocalRemotes(places *rules.Places, repo Repository) (dirs []string) {
	g := In(places)
	config := g.fileIfItHolds(filepath.Join(CommonDirOf(repo.GitDir), ConfigFile), "url = /", "url = .", "url = ~", "url = file:")
	for _, remote := range config.Subsections("remote", "url") {
		key := "remote." + remote + ".url"
		address := strings.TrimPrefix(config.Get(key), "file://")
		if strings.Contains(address, ":") || SetByAgent(places, Setting{Key: key, Value: config.Get(key)}) {
			continue
		}
		if rest, inHome := strings.CutPrefix(address, "~/"); inHome {
			address = filepath.Join(places.Home, rest)
		} else if !filepath.IsAbs(address) {
			address = filepath.Join(repo.WorkTree, address)
		}
		for _, dir := range []string{address, address + "/.git", address + ".git"} {
			if found := safepath.Find(dir); IsGitDir(found.Path) && !g.Trust.Writable(filepath.Dir(dir)) && !rules.Within(dir, repo.WorkTree) {
				dirs = append(dirs, found.Path)
			}
		}
	}
	return dirs
}

// InHead reports whether the current commit lists a file, and whether it holds the very contents that the file has.
func (g Git) InHead(path string) (listed, same bool) { return g.holds("HEAD", path) }

// InIndex is [Git.InHead] for the index.
func (g Git) InIndex(path string) (listed, same bool) { return g.holds(":0", path) }

func (g Git) holds(revision, path string) (listed, same bool) {
	dir, name := filepath.Split(path)
	stored, err := g.plumbing(dir, "", "rev-parse", "--verify", "--quiet", revision+":./"+name)
	if err != nil {
		return false, false
	}
	onDisk, err := g.plumbing(dir, "", "hash-object", "--no-filters", "--", name)
	return true, err == nil && onDisk == stored
}

// UserCode lists the files that the user's own config includes, and the folders that it takes hooks from. It is
// [rules.Layout.GitCode].
func UserCode(places *rules.Places) (paths []string) {
	g := In(places)
	own := userConfigs(places.Locate)
	configs := g.eachSetting(own, func(s Setting) {
		isFixed := filepath.IsAbs(s.Value) || strings.HasPrefix(s.Value, "~/")
		if isFixed && (s.Key == hooksKey || s.Key == "init.templatedir") {
			paths = append(paths, g.pathFrom("/", s.Value))
		}
	})
	return append(paths, configs[len(own):]...)
}
