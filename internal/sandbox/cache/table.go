package cache

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/efr-dev/efr/internal/catalog"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
)

// toolCache says where a tool keeps what it can fetch or build again.
type toolCache struct {
	catalog.Cache
	// installs says that the directory also holds what the user has installed, which cannot be fetched again.
	installs bool
}

// toolCaches starts with the directories that many tools share, since a tool's own cache may lie in one of them.
var toolCaches = func() []toolCache {
	caches := []toolCache{
		{Cache: sharedCache("XDG_CACHE_HOME", ".cache")},
		{Cache: sharedCache("XDG_DATA_HOME", ".local/share"), installs: true},
		{Cache: sharedCache("XDG_STATE_HOME", ".local/state"), installs: true},
	}
	for _, tool := range catalog.Tools {
		for _, own := range tool.Caches {
			caches = append(caches, toolCache{Cache: own})
		}
	}
	return caches
}()

// sharedCache is a directory in which only the folders of known tools start warm.
func sharedCache(variable, home string) catalog.Cache {
	shared := catalog.Cache{Variable: variable, Home: home}
	for _, path := range catalog.Collect(func(t catalog.Tool) []string { return t.SharedCaches }) {
		if name, isBelow := strings.CutPrefix(path, "$"+variable+"/"); isBelow {
			shared.Warm = append(shared.Warm, name)
		}
	}
	return shared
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
	names := t.Warm
	if len(names) == 0 {
		names = []string{"."}
	}
	for _, name := range names {
		if found := disk.Resolve(path+"/"+name, true); found.Folder {
			dirs = append(dirs, found)
		}
	}
	return dirs
}

// locate returns the user's own cache, or "" if this row has none.
func (t toolCache) locate(places *rules.Places, goEnv []string) string {
	var dir string
	if t.Variable != "" && t.Option == "" {
		fromFile, _ := rules.LookupEnv(goEnv, t.Variable)
		dir, _, _ = strings.Cut(cmp.Or(places.Getenv(t.Variable), fromFile), ":")
	}
	if !filepath.IsAbs(dir) {
		if t.Home == "" {
			return ""
		}
		dir = filepath.Join(places.Home, t.Home)
	}
	return filepath.Join(dir, t.Below)
}

// dirIn returns the tool's directory among the private ones.
func (t toolCache) dirIn(private string) string {
	return filepath.Join(private, strings.ToLower(t.Variable))
}

// redirect points the tool at a directory below private, unless a call has pointed it elsewhere.
func (t toolCache) redirect(env []string, places *rules.Places, private string) []string {
	dir := t.dirIn(private)
	switch value, _ := rules.LookupEnv(env, t.Variable); {
	case t.Option == "" && value == places.Getenv(t.Variable):
		return rules.SetEnv(env, t.Variable, dir)
	case t.Option != "" && !strings.Contains(value, t.Option) && !strings.Contains(dir, " "):
		return rules.SetEnv(env, t.Variable, strings.TrimSpace(value+" "+t.Option+dir))
	}
	return env
}

// readGoEnv returns the lines that go env -w has written.
func readGoEnv(places *rules.Places) []string {
	config := cmp.Or(places.Getenv("XDG_CONFIG_HOME"), filepath.Join(places.Home, ".config"))
	data, _ := os.ReadFile(cmp.Or(places.Getenv("GOENV"), filepath.Join(config, "go/env"))) // most users have none
	return strings.Split(string(data), "\n")
}
