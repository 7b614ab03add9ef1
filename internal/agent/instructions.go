package agent

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/tools"
)

const (
	// These bound the instructions in one request, whatever a repository holds.
	maxInstructionFiles, maxAllInstructions = 100, 256 << 10
	maxImportDepth                          = 5
	maxTouched                              = 2000
)

// touched holds the paths that calls have named, as far as they can bring instructions.
type touched struct {
	// paths holds one for each folder, or each path while byFile is set.
	paths map[string]string
	// byFile says that a rule waits for a call to touch certain files.
	byFile bool
	// fresh are those that have come since the instructions were last looked for.
	fresh []string
}

func (t *touched) add(effects []rules.Effect) {
	for _, e := range effects {
		t.note(e.Path)
		if e.Command != nil {
			t.note(e.Command.Dir)
		}
	}
}

func (t *touched) note(path string) {
	if !filepath.IsAbs(path) || t.paths[path] != "" || len(t.paths) == maxTouched {
		return
	}
	key := path
	if !t.byFile && !isFolder(path) {
		key = filepath.Dir(path)
	}
	if t.paths[key] == "" {
		t.paths[key], t.fresh = path, append(t.fresh, path)
	}
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// instructions returns a fact for each file of instructions that applies to the shell's directory or to some
// paths, and tells the user of one that the model does not get whole, or that a project takes from outside.
func (l *loop) instructions(scope *tools.Scope, paths []string) (facts []*efrv1.Fact) {
	search := findInstructions(scope, append(paths, safepath.Resolve(scope.Dir)), l.history.facts)
	l.touched.fresh, l.touched.byFile = nil, l.touched.byFile || search.ruleWaits
	for _, file := range search.found {
		text := file.text
		if text != "" {
			text = fmt.Sprintf("%s instructions, from %s:\n\n%s", file.whose(), file.path, text)
		}
		notice := file.problem
		if notice != "" {
			text = strings.TrimSpace(fmt.Sprintf("%s\n\n[%s %s]", text, file.path, file.problem))
		} else if file.root != "" && !rules.Within(file.target, file.root) {
			notice = "goes to the model, since the project's instructions import it"
		}
		if notice != "" && l.history.facts[file.path] != l.withoutSecrets(text) {
			l.turn.Stage(l.actor, gate.Notice(scope.Policy.Places.Short(file.path)+" "+notice, true))
		}
		facts = append(facts, &efrv1.Fact{Topic: file.path, Text: text})
	}
	return facts
}

// instructionSearch gathers the files of instructions, the most general first.
type instructionSearch struct {
	scope *tools.Scope
	// touched are the paths in the work tree that calls have named, and told holds the files that the model knows.
	touched []string
	told    map[string]string

	found []document
	seen  map[string]bool
	bytes int
	// ruleWaits says that a rule is for paths of which none has been touched.
	ruleWaits bool
}

// findInstructions returns the user's own files, and those of each folder from the top of the work tree down
// to a touched path.
func findInstructions(scope *tools.Scope, touched []string, told map[string]string) *instructionSearch {
	root := workTree(scope)
	outside := func(path string) bool { return root == "" || !rules.Within(path, root) }
	s := &instructionSearch{scope: scope, touched: slices.DeleteFunc(touched, outside), told: told, seen: map[string]bool{}}
	s.addFirst("", tools.OwnInstructions(scope.Paths), tools.ClaudeInstructions(scope.Paths))
	s.addRules("", scope.Paths.Home, root)

	folders := map[string]bool{}
	for _, path := range slices.Concat(s.touched, slices.DeleteFunc(slices.Collect(maps.Keys(told)), outside)) {
		for ; !outside(path) && !folders[path]; path = filepath.Dir(path) {
			folders[path] = true
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(folders)) {
		// A dependency's instructions are for its own developers.
		if !isFolder(dir) || dependencies.MatchString(dir[len(root):]) {
			continue
		}
		s.addFirst(root, filepath.Join(dir, "AGENTS.md"), filepath.Join(dir, "CLAUDE.md"))
		s.addFirst(root, filepath.Join(dir, ".claude", "CLAUDE.md"))
		s.addRules(root, dir, dir)
		s.addFirst(root, filepath.Join(dir, "CLAUDE.local.md"))
	}
	return s
}

var dependencies = regexp.MustCompile(`/(node_modules|site-packages|\.git)(/|$)`)

// addFirst adds the first of some files that exists.
func (s *instructionSearch) addFirst(root string, paths ...string) {
	for _, path := range paths {
		if _, err := os.Lstat(path); err == nil {
			s.add(readDocument(s.scope, path, root), 0)
			return
		}
	}
}

// addRules adds the files of a folder's .claude/rules. One with paths in its front matter applies once a call
// has touched such a path below base.
func (s *instructionSearch) addRules(root, dir, base string) {
	folder, visited := filepath.Join(dir, ".claude", "rules"), 0
	// Most folders have no rules.
	_ = fs.WalkDir(os.DirFS(folder), ".", func(name string, _ fs.DirEntry, _ error) error {
		visited++
		if visited > 10*maxInstructionFiles {
			return fs.SkipAll
		}
		if !strings.EqualFold(filepath.Ext(name), ".md") {
			return nil
		}
		rule := readDocument(s.scope, filepath.Join(folder, name), root)
		front, body := splitFront(rule.text)
		rule.text = body
		if len(front.Paths) == 0 || s.told[rule.path] != "" || s.touches(base, front.Paths) {
			s.add(rule, 0)
		} else {
			s.ruleWaits = true
		}
		return nil
	})
}

func (s *instructionSearch) touches(base string, patterns []string) bool {
	return slices.ContainsFunc(s.touched, func(path string) bool {
		rel, below := strings.CutPrefix(path, base+"/")
		return below && slices.ContainsFunc(patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, rel) })
	})
}

// code matches Markdown's code blocks, spans and comments, in which an @ imports nothing.
var code = regexp.MustCompile("(?s)<!--.*?-->|```.*?```|`[^`\n]*`")

// add takes a file and those that it imports.
func (s *instructionSearch) add(file document, depth int) {
	if (file.text == "" && file.problem == "") || s.seen[file.target] || len(s.found) > maxInstructionFiles {
		return
	}
	s.seen[file.target] = true
	if depth > maxImportDepth {
		file.text, file.problem = "", fmt.Sprintf("is left out: imports go only %d levels deep", maxImportDepth)
	}
	if len(s.found) == maxInstructionFiles || s.bytes+len(file.text) > maxAllInstructions {
		file.text, file.problem = "", "is left out: there are too many instructions"
	}
	s.found, s.bytes = append(s.found, file), s.bytes+len(file.text)
	for _, path := range mentioned(code.ReplaceAllString(file.text, " "), func(name string) bool {
		info, err := os.Stat(file.resolve(s.scope, name))
		return err == nil && info.Mode().IsRegular()
	}) {
		s.add(file.imported(s.scope, path), depth+1)
	}
}
