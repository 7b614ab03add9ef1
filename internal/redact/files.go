package redact

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
)

const (
	// maxFile is the most that is read of one file.
	maxFile = 1 << 20
	// maxLoginFiles bounds the walk through the folder of one login.
	maxLoginFiles = 500
)

// fileStamp tells whether a file has changed since its values were learnt.
type fileStamp struct {
	size     int64
	modified time.Time
}

// readIfNew returns what a regular file holds, or "" if it is as it was at the last reading.
func (r *Redactor) readIfNew(path string) string {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	stamp := fileStamp{info.Size(), info.ModTime()}
	if r.learnt[path] == stamp {
		return ""
	}
	file, err := safepath.OpenRegular(path)
	if err != nil {
		return "" // no call can read it either
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFile))
	if err == nil {
		r.learnt[path] = stamp
	}
	return strings.TrimPrefix(string(data), "\ufeff")
}

// startLearning keeps a second caller waiting, so that it never takes a file for learnt before it is.
func (r *Redactor) startLearning() (done func()) {
	r.learning.Lock()
	if r.learnt == nil {
		r.learnt = map[string]fileStamp{}
	}
	return r.learning.Unlock
}

var envEntry = regexp.MustCompile(`(?m)^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*[=:][ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|(.*))`)

// LearnEnvFiles adds the values of the secret-like keys in .env files, and the passwords of their URLs.
// A value stays hidden after its file has changed.
func (r *Redactor) LearnEnvFiles(paths ...string) {
	defer r.startLearning()()
	for _, path := range paths {
		for _, m := range envEntry.FindAllStringSubmatch(r.readIfNew(path), -1) {
			bare, _, _ := strings.Cut(m[4], " #")
			// A diff or a listing marks each line of a long value, so each is hidden by itself.
			for line := range strings.Lines(m[2] + m[3] + bare) {
				if !strings.HasPrefix(line, "${") && !strings.HasPrefix(line, "-----") {
					r.learn(m[1], line, rules.SecretVariable(m[1]))
				}
			}
		}
	}
}

// loginEntry matches a key and its value in INI, YAML, TOML, JSON and XML, and in a .netrc.
var loginEntry = regexp.MustCompile(`(?i)([\w.-]*(?:secret|token|passw|passphrase|key|auth|credential|\bpass\b)[\w.-]*)(?:["']?[ \t]*[:=>][ \t]*["']?|[ \t]+)([^\s"'<,]+)`)

// describesLogin matches the keys whose values say where or what sort a login is.
var describesLogin = regexp.MustCompile(`(?i)(url|uri|endpoint|type|file|path|name|method|provider|process|source|expiry|expires|expires_?at|authority|info)$`)

// foldersWithoutLogins are the large ones that tools keep beside their logins.
var foldersWithoutLogins = []string{"logs", "discovery", "http", "http-cache", "cliextensions", "commands", "images", "virtenv", "bin"}

// LearnLogins adds the keys, tokens and passwords in the files and folders of a tool's login.
func (r *Redactor) LearnLogins(paths ...string) {
	defer r.startLearning()()
	for _, root := range paths {
		root, visited := safepath.Resolve(root), 0
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			visited++
			switch {
			case visited > maxLoginFiles:
				return filepath.SkipAll
			case err != nil: // the tool cannot read it either
			case entry.IsDir() && slices.Contains(foldersWithoutLogins, entry.Name()):
				return filepath.SkipDir
			default:
				r.learnLogin(filepath.Base(path), r.readIfNew(path))
			}
			return nil
		})
	}
}

func (r *Redactor) learnLogin(file, text string) {
	if words := strings.Fields(text); len(words) == 1 && strings.Contains(file, "token") {
		r.add(file, words[0])
	}
	r.learn(file, text, false)
	for _, m := range loginEntry.FindAllStringSubmatch(text, -1) {
		if !describesLogin.MatchString(m[1]) && !strings.Contains(m[2], "://") && !strings.HasSuffix(m[2], ":") {
			r.add(m[1], m[2])
		}
	}
}
