package agent

import (
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/tools"
	"github.com/efr-dev/efr/internal/tools/pinned"
)

const maxDocument = 32 << 10

// A document is a file that efr reads for the model unasked: instructions, a skill or a prompt command.
type document struct {
	// target is where path leads.
	path, target string
	// root is the work tree that the file belongs to, or "" for a file of the user's own.
	root string
	// problem says what kept the text from being whole. Both are empty for a file that is not there.
	text, problem string
}

// workTree is the project that the shell is in, or else its git work tree, or "".
func workTree(scope *tools.Scope) string {
	return gate.SnapshotRoot(scope.Policy.Places.Project, scope.Dir, scope.Paths.Home)
}

func (d document) whose() string {
	if d.root == "" {
		return "The user's own"
	}
	return "The project's"
}

// readDocument reads only what a call in cautious could, and of a work tree's files only those that lie in
// it: a repository can make the file a link to anything.
func readDocument(scope *tools.Scope, path, root string) document {
	d, exists := locate(path, root)
	switch {
	case !exists:
	case root != "" && !rules.Within(d.target, root):
		d.problem = "is left out: it leads out of the project"
	default:
		d.load(scope, rules.Cautious)
	}
	return d
}

func locate(path, root string) (_ document, exists bool) {
	target := safepath.Find(path)
	return document{path: path, target: target.Path, root: root}, target.Exists
}

// resolve returns the path that the document means by a name.
func (d document) resolve(scope *tools.Scope, name string) string {
	if name = scope.Paths.ExpandHome(name); filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(filepath.Dir(d.path), name)
}

// imported reads a file that the document names after an @. A work tree's gets no more than read_file would.
func (d document) imported(scope *tools.Scope, name string) document {
	other, _ := locate(d.resolve(scope, name), d.root)
	mode := rules.Cautious
	if d.root != "" && scope.Policy.Mode != rules.Full && !rules.Within(other.target, d.root) {
		mode = scope.Policy.Mode
	}
	other.load(scope, mode)
	return other
}

// allows reports whether a file tool may do something unasked in a mode.
func allows(scope *tools.Scope, mode rules.Mode, kind rules.Kind, path string) bool {
	policy := scope.Policy
	policy.Mode, policy.Ancestry = mode, nil
	effects := []rules.Effect{{Kind: kind, Source: rules.FromFileTool, Path: path}}
	tools.GatherFacts(scope, effects)
	return rules.Decide(policy, effects).Decision == rules.Allow
}

func (d *document) load(scope *tools.Scope, mode rules.Mode) {
	if !allows(scope, mode, rules.Read, d.target) {
		d.problem = "is left out: the rules do not let it be read unasked"
		return
	}
	file, stamp, err := pinned.Open(d.target)
	if err != nil {
		d.problem = "is left out: " + err.Error()
		return
	}
	defer file.Close()
	// What could be read is still worth having.
	data, _ := io.ReadAll(transform.NewReader(io.LimitReader(file, maxDocument), unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	d.text = strings.TrimSpace(strings.ReplaceAll(string(data), "\r\n", "\n"))
	if strings.ContainsRune(d.text, 0) {
		d.text, d.problem = "", "is left out: it is not text"
	} else if stamp.Size > maxDocument {
		d.problem = fmt.Sprintf("is cut: the model gets the first %d KiB of its %d", maxDocument>>10, stamp.Size>>10)
	}
}

// frontMatter is what efr uses of the YAML at the top of a document.
type frontMatter struct {
	Name, Description string
	Paths             patterns
	// UserOnly keeps a skill from the model until the user names it.
	UserOnly bool `yaml:"disable-model-invocation"`
}

// patterns are written as a list, or as one text.
type patterns []string

func (p *patterns) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.ScalarNode {
		return node.Decode((*[]string)(p))
	}
	*p = strings.Split(node.Value, ", ")
	return nil
}

// plainValue matches a value without quotes, which people write with a colon, a # or a * in it although
// YAML takes those for syntax.
var plainValue = regexp.MustCompile(`(?m)^((?:name|description|paths|argument-hint):[ \t]+|[ \t]*- +)([^\s"'|>\[].*(?:\n[ \t]+[^\s-].*)*)$`)

// splitFront parts a document's front matter from the rest.
func splitFront(text string) (front frontMatter, body string) {
	rest, hasFront := strings.CutPrefix(text, "---\n")
	head, body, closed := strings.Cut(rest, "\n---")
	if !hasFront || !closed {
		return front, text
	}
	quoted := plainValue.ReplaceAllStringFunc(head, func(line string) string {
		found := plainValue.FindStringSubmatch(line)
		return fmt.Sprintf("%s%q", found[1], strings.Join(strings.Fields(found[2]), " "))
	})
	if yaml.Unmarshal([]byte(quoted), &front) != nil {
		// Another key is at fault, so each is read by itself.
		for line := range strings.Lines(quoted) {
			_ = yaml.Unmarshal([]byte(line), &front) // what cannot be read stays empty
		}
	}
	return front, strings.TrimSpace(body)
}
