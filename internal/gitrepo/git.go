package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/spawn"
)

// timeout bounds one run of git, since an include may be a named pipe.
const timeout = 10 * time.Second

// Git reads and edits configs through the user's own git, so that the two cannot disagree. The program
// is looked for only when it is needed.
type Git struct {
	Trust spawn.Trust
	// Env is the environment of the user's terminal, for PATH and for where their own config lies.
	Env []string
}

// In is the git of a turn.
func In(places *rules.Places) Git {
	return Git{Trust: spawn.In(places), Env: append(slices.Clip(places.Env), "HOME="+places.Home)}
}

// run runs git in a directory, with none of the terminal's variables but those in env.
func (g Git) run(dir string, env []string, input string, args ...string) (string, error) {
	program, err := g.Trust.Find("git", g.Env)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	cmd := program.Command(ctx, args...)
	cmd.Dir, cmd.Env, cmd.Stdin = dir, append(cmd.Env, env...), strings.NewReader(input)
	out, err := cmd.Output()
	if err != nil {
		// What git printed is left out: it may quote a file that the config includes.
		return "", fmt.Errorf("git: %w", err)
	}
	return string(out), nil
}

// onFile runs git config on one file, which reads no other.
func (g Git) onFile(file, input string, args ...string) (string, error) {
	return g.run("/", []string{"GIT_CONFIG_NOSYSTEM=1"}, input, append([]string{"config", "--no-includes", "--file", file}, args...)...)
}

// Effective returns what git would go by in a directory: the system's, the user's and the repository's
// settings, with their includes. In "/" it is the first two alone.
func (g Git) Effective(dir string) (Config, error) {
	var env []string
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"} {
		if value, isSet := rules.LookupEnv(g.Env, name); isSet {
			env = append(env, name+"="+value)
		}
	}
	listing, err := g.run(dir, env, "", "config", "--list", "--null", "--show-scope", "--show-origin")
	if err != nil {
		return nil, err
	}
	var config Config
	for fields := strings.Split(listing, "\x00"); len(fields) >= 3; fields = fields[3:] {
		setting := listedSetting(fields[2])
		setting.Scope, setting.File = fields[0], strings.TrimPrefix(fields[1], "file:")
		config = append(config, setting)
	}
	return config, nil
}

func listedSetting(entry string) Setting {
	key, value, hasValue := strings.Cut(entry, "\n")
	if !hasValue {
		value = "true"
	}
	return Setting{Key: key, Value: value}
}

// parsed remembers what git made of a config's text, since most calls meet the same few.
var parsed = struct {
	sync.Mutex
	byText map[string]Config
}{byText: map[string]Config{}}

// Parse returns the settings in a config's text, without following its includes.
func (g Git) Parse(text string) (Config, error) {
	const remembered = 64
	parsed.Lock()
	config, known := parsed.byText[text]
	parsed.Unlock()
	if known || text == "" {
		return config, nil
	}
	listing, err := g.onFile("-", text, "--list", "--null")
	if err != nil {
		return nil, err
	}
	for entry := range strings.SplitSeq(listing, "\x00") {
		if entry != "" {
			config = append(config, listedSetting(entry))
		}
	}
	config = slices.Clip(config)
	parsed.Lock()
	defer parsed.Unlock()
	if len(parsed.byText) >= remembered {
		clear(parsed.byText)
	}
	parsed.byText[text] = config
	return config, nil
}

// fileIfItHolds parses a config file only if it holds one of some lower-case words, which few do. A
// config that git cannot read has no effect, and gives no settings.
func (g Git) fileIfItHolds(file string, words ...string) Config {
	text := readText(file, maxText)
	lower := strings.ToLower(text)
	if !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(lower, word) }) {
		return nil
	}
	config, _ := g.Parse(text)
	return config
}

// Submodules returns the settings of a work tree's .gitmodules.
func (g Git) Submodules(workTree string) Config {
	return g.fileIfItHolds(filepath.Join(workTree, ".gitmodules"), "submodule")
}

// LFSConfig returns the settings of a work tree's .lfsconfig.
func (g Git) LFSConfig(workTree string) Config {
	return g.fileIfItHolds(filepath.Join(workTree, ".lfsconfig"), "url")
}

// NamedCode is a folder of hooks, or a further config file, that a repository's config names.
type NamedCode struct {
	// Path is absolute. A link at its end is not followed.
	Key, Path string
}

// pathFrom makes a path in a config absolute.
func (g Git) pathFrom(dir, path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		dir, _ = rules.LookupEnv(g.Env, "HOME")
		path = rest
	}
	if !filepath.IsAbs(path) {
		path = dir + "/" + path
	}
	return new(safepath.Disk).Resolve(path, false).Path
}

// UserIgnoreFile returns the user's core.excludesFile, or its default. It follows no includes.
func (g Git) UserIgnoreFile() string {
	home, _ := rules.LookupEnv(g.Env, "HOME")
	if home == "" {
		return ""
	}
	configHome, _ := rules.LookupEnv(g.Env, "XDG_CONFIG_HOME")
	if !filepath.IsAbs(configHome) {
		configHome = filepath.Join(home, ".config")
	}
	for _, file := range []string{filepath.Join(home, ".gitconfig"), filepath.Join(configHome, "git/config")} {
		if named := g.fileIfItHolds(file, "excludesfile").Get("core.excludesfile"); named != "" {
			return g.pathFrom(home, named)
		}
	}
	return filepath.Join(configHome, "git/ignore")
}

// Cleaning is a config that a call has changed.
type Cleaning struct {
	Before, After string
	// GitDir holds the config, and Roots are where its work tree may lie.
	GitDir string
	Roots  []string
	// TempDir is out of every call's reach. The text is edited there.
	TempDir string
}

// Clean returns a changed config with the changes to keys that can run code taken back, and those
// keys. The rest of the call's work, such as a new remote, stays.
func (g Git) Clean(c Cleaning) (text string, keys []string, err error) {
	before, err := g.Parse(c.Before)
	if err != nil {
		return "", nil, err
	}
	after, err := g.Parse(c.After)
	if err != nil {
		return "", nil, err
	}
	var edits [][]string
	for _, s := range after {
		if slices.Contains(before, s) || slices.Contains(keys, s.Key) || s.HarmlessIn(c.GitDir, c.Roots) {
			continue
		}
		keys = append(keys, s.Key)
		edits = append(edits, []string{"--unset-all", "--", s.Key})
		for _, value := range before.All(s.Key) {
			edits = append(edits, []string{"--add", "--", s.Key, value})
		}
	}
	if len(keys) == 0 {
		return c.After, nil, nil
	}
	text, err = g.edit(c.After, edits, c.TempDir)
	return text, keys, err
}

func (g Git) edit(text string, edits [][]string, tempDir string) (string, error) {
	const maxEdits = 64 // each one starts git
	if len(edits) > maxEdits {
		return "", fmt.Errorf("more than %d keys changed", maxEdits)
	}
	file, err := os.CreateTemp(tempDir, "config")
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		return "", err
	}
	for _, edit := range edits {
		if _, err := g.onFile(file.Name(), "", edit...); err != nil {
			return "", err
		}
	}
	edited, err := os.ReadFile(file.Name())
	return string(edited), err
}
