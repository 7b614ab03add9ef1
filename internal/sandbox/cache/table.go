package cache

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
)

// toolCache says where a tool keeps what it can fetch or build again.
type toolCache struct {
	// variable moves the cache. It is how the tool is pointed at a private one if the user has none:
	// a mount needs a directory to go on, and efr makes none in the user's home.
	variable string
	// home is the default, below the user's home. Without one, the default lies in another row.
	home string
	// below is the cache's path within that directory.
	below string
	// option, if set, is added to the variable with the path after it.
	option string
	// installs says that the directory also holds what the user has installed, which cannot be fetched again.
	installs bool
	// warm, if not empty, says that the directory may hold anything, logins too. A call then gets an empty private
	// one, in which only these start from the user's.
	warm string
}

var toolCaches = []toolCache{
	{variable: "XDG_CACHE_HOME", home: ".cache", warm: `go-build golangci-lint staticcheck pip uv pypoetry pipenv pdm pre-commit yarn pnpm
		node node-gyp typescript deno ms-playwright puppeteer Cypress prisma ccache sccache zig bazelisk composer coursier mise
		huggingface/hub torch`},
	{variable: "XDG_DATA_HOME", home: ".local/share", installs: true, warm: "uv/python uv/tools pnpm mise fnm pipx/venvs virtualenvs gem/ruby"},
	{variable: "XDG_STATE_HOME", home: ".local/state", installs: true, warm: "mise"},
	{variable: "GOPATH", home: "go", below: "pkg"},
	{variable: "GOMODCACHE"},
	{variable: "GOCACHE"},
	{variable: "npm_config_cache", home: ".npm"},
	{variable: "NPM_CONFIG_CACHE"},
	{variable: "YARN_GLOBAL_FOLDER", home: ".yarn/berry"},
	{variable: "YARN_CACHE_FOLDER"},
	{variable: "PNPM_HOME", below: "store"},
	{variable: "BUN_INSTALL_CACHE_DIR", home: ".bun/install/cache"},
	{variable: "DENO_DIR"},
	{variable: "PIP_CACHE_DIR"},
	{variable: "UV_CACHE_DIR"},
	{variable: "CARGO_HOME", home: ".cargo", warm: "registry git bin"},
	{variable: "MAVEN_OPTS", home: ".m2/repository", option: "-Dmaven.repo.local="},
	{variable: "GRADLE_USER_HOME", home: ".gradle", warm: "caches wrapper jdks native"},
	{home: ".ivy2", warm: "cache local"},
	{variable: "NUGET_PACKAGES", home: ".nuget/packages"},
	{variable: "PUB_CACHE", home: ".pub-cache"},
	{variable: "CCACHE_DIR"},
	{home: ".ccache"},
}

// Warm lists the user's own caches that a call starts from, with their links resolved.
func Warm(places *rules.Places) (dirs []string) {
	var disk safepath.Disk
	goEnv := readGoEnv(places)
	for _, tool := range toolCaches {
		if path := tool.locate(places, goEnv); path != "" {
			for _, found := range tool.warmDirs(&disk, path) {
				if !rules.Within(places.Home, found.Path) {
					dirs = append(dirs, found.Path)
				}
			}
		}
	}
	return dirs
}

// warmDirs returns those parts of the directory at a path that are known to be a cache, and exist.
func (t toolCache) warmDirs(disk *safepath.Disk, path string) (dirs []safepath.Found) {
	for _, name := range strings.Fields(cmp.Or(t.warm, ".")) {
		if found := disk.Resolve(path+"/"+name, true); found.Folder {
			dirs = append(dirs, found)
		}
	}
	return dirs
}

// locate returns the user's own cache, or "" if this row has none.
func (t toolCache) locate(places *rules.Places, goEnv []string) string {
	var dir string
	if t.variable != "" && t.option == "" {
		fromFile, _ := rules.LookupEnv(goEnv, t.variable)
		dir, _, _ = strings.Cut(cmp.Or(places.Getenv(t.variable), fromFile), ":")
	}
	if !filepath.IsAbs(dir) {
		if t.home == "" {
			return ""
		}
		dir = filepath.Join(places.Home, t.home)
	}
	return filepath.Join(dir, t.below)
}

// redirect points the tool at a directory below private, unless a call has pointed it elsewhere.
func (t toolCache) redirect(env []string, places *rules.Places, private string) []string {
	if t.variable == "" {
		return env
	}
	dir := filepath.Join(private, strings.ToLower(t.variable))
	switch value, _ := rules.LookupEnv(env, t.variable); {
	case t.option == "" && value == places.Getenv(t.variable):
		return rules.SetEnv(env, t.variable, dir)
	case t.option != "" && !strings.Contains(value, t.option) && !strings.Contains(dir, " "):
		return rules.SetEnv(env, t.variable, strings.TrimSpace(value+" "+t.option+dir))
	}
	return env
}

// readGoEnv returns the lines that go env -w has written.
func readGoEnv(places *rules.Places) []string {
	config := cmp.Or(places.Getenv("XDG_CONFIG_HOME"), filepath.Join(places.Home, ".config"))
	data, _ := os.ReadFile(cmp.Or(places.Getenv("GOENV"), filepath.Join(config, "go/env"))) // most users have none
	return strings.Split(string(data), "\n")
}
