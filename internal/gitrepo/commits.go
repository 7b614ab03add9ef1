package gitrepo

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// CommitRange is the commits that some objects lead to and others do not.
type CommitRange struct {
	// Objects is a repository's folder of that name.
	Objects          string
	Include, Exclude []string
	// IgnoreMissing passes over the objects of Include and Exclude that the repository lacks.
	IgnoreMissing bool
}

// Commits lists the newest commits of a range, each as its short name and its subject. Git runs in an empty
// repository below tempDir and is given only the objects, so it reads no config that a call has written.
func (g Git) Commits(r CommitRange, limit int, tempDir string) ([]string, error) {
	include, exclude := objectNames(r.Include), objectNames(r.Exclude)
	if len(include) == 0 {
		return nil, nil
	}
	empty, err := os.MkdirTemp(tempDir, "git-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(empty)
	config := ""
	if len(include[0]) == hex.EncodedLen(sha256.Size) {
		config = "[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n"
	}
	err = cmp.Or(
		os.Mkdir(filepath.Join(empty, "refs"), 0o700),
		os.WriteFile(filepath.Join(empty, "HEAD"), []byte(SymbolicPrefix+"refs/heads/none\n"), 0o600),
		os.WriteFile(filepath.Join(empty, ConfigFile), []byte(config), 0o600),
	)
	if err != nil {
		return nil, err
	}
	args := []string{"rev-list", "--oneline", "--topo-order", "--max-count=" + strconv.Itoa(limit)}
	if r.IgnoreMissing {
		args = append(args, "--ignore-missing")
	}
	env := []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_DIR=" + empty, "GIT_OBJECT_DIRECTORY=" + r.Objects}
	input := strings.Join(append([]string{strings.Join(include, "\n")}, exclude...), "\n^") + "\n"
	listing, err := g.run("/", env, input, append(args, "--stdin")...)
	return strings.FieldsFunc(listing, func(r rune) bool { return r == '\n' }), err
}

// objectNames keeps the values of refs that name an object. Any other text could be an option.
func objectNames(values []string) []string {
	return slices.DeleteFunc(slices.Clone(values), func(value string) bool {
		_, err := hex.DecodeString(value)
		return err != nil || value == ""
	})
}
