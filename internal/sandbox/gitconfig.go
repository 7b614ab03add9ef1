package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// gitTimeout bounds each git command of the check after a call.
const gitTimeout = 30 * time.Second

// setting is one entry of a git config. Its key is lower-case but for the subsection.
type setting struct{ key, value string }

// harmlessKeys are what ordinary git work writes and what can run no code, by section. A star
// stands for any subsection or key. Git has too many keys that run programs to list those instead.
var harmlessKeys = map[string]string{
	"core": `repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode symlinks autocrlf eol
		safecrlf quotepath abbrev sparsecheckout sparsecheckoutcone untrackedcache longpaths whitespace`,
	"extensions":  "objectformat refstorage worktreeconfig relativeworktrees partialclone",
	"index":       "sparse version",
	"user":        "name email",
	"init":        "defaultbranch",
	"remote":      "pushdefault",
	"remote.*":    "url pushurl fetch push tagopt prune mirror promisor partialclonefilter gh-resolved",
	"branch":      "autosetupmerge autosetuprebase sort",
	"branch.*":    "remote pushremote merge rebase description",
	"submodule":   "active recurse",
	"submodule.*": "url active branch shallow ignore update",
	"pull":        "rebase ff",
	"push":        "default autosetupremote followtags",
	"fetch":       "prune",
	"merge":       "ff conflictstyle",
	"rebase":      "autosquash autostash updaterefs",
	"rerere":      "enabled autoupdate",
	"commit":      "gpgsign verbose",
	"tag":         "gpgsign sort",
	"gc":          "auto",
	"color":       "*",
	"color.*":     "*",
	"advice":      "*",
	"status":      "*",
	"log":         "date decorate follow abbrevcommit",
	"diff":        "algorithm renames colormoved context mnemonicprefix noprefix submodule",
	"blame":       "ignorerevsfile",
	"lfs.*":       "access locksverify",
	"lfs":         "repositoryformatversion",
}

// runsProgram matches the values of harmless keys that are not harmless: an option, a shell command,
// or an address for a remote helper such as ext.
var runsProgram = regexp.MustCompile(`^[-!]|^[A-Za-z][A-Za-z0-9+.-]*::`)

// harmless reports whether a call may leave a setting in a git directory's config. A work tree may
// lie only in the roots.
func (s setting) harmless(gitDir string, roots []string) bool {
	if s.key == "core.worktree" {
		return withinAny(resolveFrom(gitDir, s.value), roots)
	}
	section, rest, _ := strings.Cut(s.key, ".")
	if dot := strings.LastIndexByte(rest, '.'); dot >= 0 {
		section, rest = section+".*", rest[dot+1:]
	}
	listed := harmlessKeys[section] == "*" || slices.Contains(strings.Fields(harmlessKeys[section]), rest)
	return listed && (rest == "description" || !runsProgram.MatchString(s.value))
}

// gitConfigCommand runs git config on one file, which reads no other and runs nothing.
func (m *Manager) gitConfigCommand(file, input string, args ...string) (string, error) {
	git, err := m.program("git")
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	cmd := git.Command(ctx, append([]string{"config", "--no-includes", "--file", file}, args...)...)
	cmd.Env, cmd.Stdin = []string{"GIT_CONFIG_NOSYSTEM=1"}, strings.NewReader(input)
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git config: %w", err)
	}
	return string(out), nil
}

// configCache remembers what git made of a config's text.
type configCache struct {
	mu     sync.Mutex
	parsed map[string][]setting
}

// parseConfig has git itself read a config, so that the two cannot disagree.
func (m *Manager) parseConfig(text string) ([]setting, error) {
	const remembered = 64
	cache := &m.configs
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if settings, ok := cache.parsed[text]; ok || text == "" {
		return settings, nil
	}
	out, err := m.gitConfigCommand("-", text, "--list", "-z")
	if err != nil {
		return nil, err
	}
	var settings []setting
	for entry := range strings.SplitSeq(out, "\x00") {
		if key, value, _ := strings.Cut(entry, "\n"); key != "" {
			settings = append(settings, setting{key, value})
		}
	}
	if cache.parsed == nil || len(cache.parsed) >= remembered {
		cache.parsed = map[string][]setting{}
	}
	cache.parsed[text] = settings
	return settings, nil
}

// settingsIfAny parses a config file only if it holds one of the words, which few do. A config that
// git cannot read has no effect, and gives none.
func (m *Manager) settingsIfAny(file string, words ...string) []setting {
	content, _ := readContent(file)
	lower := strings.ToLower(content.data)
	if !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(lower, word) }) {
		return nil
	}
	settings, _ := m.parseConfig(content.data)
	return settings
}

// cleanConfig returns a changed config with the call's changes to keys that can run code taken back,
// and those keys. The rest of the call's work, such as a new remote, stays.
func (g *guard) cleanConfig(path, before, after string) (clean string, keys []string, err error) {
	m := g.box.manager
	old, err := m.parseConfig(before)
	if err != nil {
		return "", nil, err
	}
	now, err := m.parseConfig(after)
	if err != nil {
		return "", nil, err
	}
	for _, s := range now {
		if !slices.Contains(old, s) && !s.harmless(filepath.Dir(path), g.writable) && !slices.Contains(keys, s.key) {
			keys = append(keys, s.key)
		}
	}
	if len(keys) == 0 {
		return after, nil, nil
	}
	var edits [][]string
	for _, key := range keys {
		edits = append(edits, []string{"--unset-all", "--", key})
		for _, s := range old {
			if s.key == key {
				edits = append(edits, []string{"--add", "--", key, s.value})
			}
		}
	}
	clean, err = m.editConfig(after, edits)
	return clean, keys, err
}

// editConfig edits a copy, out of every call's reach.
func (m *Manager) editConfig(text string, edits [][]string) (string, error) {
	const maxEdits = 64
	if len(edits) > maxEdits {
		return "", fmt.Errorf("more than %d keys changed", maxEdits)
	}
	file, err := os.CreateTemp(m.options.Dir, "config")
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		return "", err
	}
	for _, edit := range edits {
		if _, err := m.gitConfigCommand(file.Name(), "", edit...); err != nil {
			return "", err
		}
	}
	edited, err := os.ReadFile(file.Name())
	return string(edited), err
}
