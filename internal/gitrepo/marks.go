package gitrepo

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/efr-dev/efr/internal/rules"
)

// marksDir, below efr's data directory, holds an empty file for each address that a call of the agent's
// has set, named by the hash of its setting. The last part is the version of that format.
const marksDir = "agent-remotes/1"

func markOf(dataDir string, s Setting) string {
	sum := sha256.Sum256([]byte(s.Key + "\n" + s.Value))
	return filepath.Join(dataDir, marksDir, hex.EncodeToString(sum[:]))
}

// WatchRemotes is called before a call of the agent's that can write, and what it returns after that
// call. It marks each address that the call has put into the config of the project's repository, or into
// the user's own. While no config changes, it costs a few small reads.
func WatchRemotes(places *rules.Places) (markChanges func() error) {
	before := configTexts(places)
	return func() error {
		var failures []error
		for file, text := range configTexts(places) {
			if text != before[file] {
				failures = append(failures, markNew(places, before[file], text))
			}
		}
		if err := errors.Join(failures...); err != nil {
			return fmt.Errorf("note the git remotes that the call set: %w", err)
		}
		return nil
	}
}

func configTexts(places *rules.Places) map[string]string {
	files := []string{filepath.Join(places.Home, ".gitconfig"), filepath.Join(places.Home, ".config/git/config")}
	if places.Project != "" {
		if repo, found := Holding(places.Project); found {
			files = append(files, filepath.Join(repo.CommonDir, ConfigFile), filepath.Join(repo.GitDir, WorktreeConfigFile))
		}
	}
	texts := map[string]string{}
	for _, file := range files {
		texts[file] = readText(file, maxText)
	}
	return texts
}

func markNew(places *rules.Places, beforeText, afterText string) error {
	git := In(places)
	before, _ := git.Parse(beforeText) // of a config that git could not read, every setting is new
	after, err := git.Parse(afterText)
	if err != nil {
		return err
	}
	for _, s := range after {
		if !s.setsAddress() || slices.Contains(before, s) {
			continue
		}
		mark := markOf(places.DataDir, s)
		if err := errors.Join(os.MkdirAll(filepath.Dir(mark), 0o700), os.WriteFile(mark, nil, 0o600)); err != nil {
			return err
		}
	}
	return nil
}

// SetByAgent reports whether a call of the agent's made a setting that names an address, or may have.
func SetByAgent(places *rules.Places, s Setting) bool {
	_, err := os.Lstat(markOf(places.DataDir, s))
	return !errors.Is(err, fs.ErrNotExist)
}
