package agent

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/tools"
	"github.com/efr-dev/efr/internal/tools/pinned"
)

const (
	maxInstructions = 32 << 10
	maxSkills       = 100
)

// An instructionFile is one that efr reads for the model unasked.
type instructionFile struct {
	path, whose string
	// root is the project that the file must lie in, or "" for a file of the user's own.
	root string
}

// instructionFiles names the user's own AGENTS.md, and then each that applies in the shell's directory, from
// the project's root down. Where a directory has none, its CLAUDE.md counts.
func instructionFiles(scope *tools.Scope) (files []instructionFile) {
	var disk rules.Disk
	project := scope.Policy.Places.Project
	for dir := disk.Resolve(scope.Dir, true).Path; rules.Within(dir, project); dir = filepath.Dir(dir) {
		path := filepath.Join(dir, "AGENTS.md")
		if !disk.Resolve(path, false).Exists {
			path = filepath.Join(dir, "CLAUDE.md")
		}
		if files = append(files, instructionFile{path, "The project's", project}); dir == project {
			break
		}
	}
	files = append(files, instructionFile{path: filepath.Join(scope.Paths.Config, "AGENTS.md"), whose: "The user's own"})
	slices.Reverse(files)
	return files
}

// read returns a file's text, and what kept it from being whole. It reads only what a call in cautious
// could: a repository can make the file a link to anything.
func (f instructionFile) read(scope *tools.Scope) (text, problem string) {
	policy := scope.Policy
	policy.Mode, policy.Line = rules.Cautious, nil
	target := new(rules.Disk).Resolve(f.path, true)
	if !target.Exists {
		return "", ""
	}
	if f.root != "" && !rules.Within(target.Path, f.root) {
		return "", "is left out: it leads out of the project"
	}
	effects := []rules.Effect{{Kind: rules.Read, Source: rules.FromFileTool, Path: target.Path}}
	if tools.GatherFacts(scope, effects); rules.Decide(policy, effects).Decision != rules.Allow {
		return "", "is left out: the rules do not let it be read unasked"
	}
	file, stamp, err := pinned.Open(target.Path)
	if err != nil {
		return "", "is left out: " + err.Error()
	}
	defer file.Close()
	// What could be read is still worth having.
	data, _ := io.ReadAll(transform.NewReader(io.LimitReader(file, maxInstructions), unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	if stamp.Size > maxInstructions {
		problem = fmt.Sprintf("is cut: the model gets the first %d KiB of its %d", maxInstructions>>10, stamp.Size>>10)
	}
	return strings.TrimSpace(strings.ReplaceAll(string(data), "\r\n", "\n")), problem
}

// describeSkills lists the SKILL.md files of the project and of the user, by name and description.
func describeSkills(scope *tools.Scope) string {
	places := scope.Policy.Places
	var lines []string
	names := map[string]bool{}
	for _, place := range []struct{ base, below, root string }{
		{places.Project, ".agents/skills", places.Project}, {places.Project, ".claude/skills", places.Project},
		{scope.Paths.Config, "skills", ""}, {places.Home, ".agents/skills", ""}, {places.Home, ".claude/skills", ""},
	} {
		if place.base == "" {
			continue
		}
		dir := filepath.Join(place.base, place.below)
		entries, _ := os.ReadDir(dir) // most have none
		for _, entry := range entries[:min(len(entries), maxSkills-len(lines))] {
			file := instructionFile{path: filepath.Join(dir, entry.Name(), "SKILL.md"), root: place.root}
			text, _ := file.read(scope)
			var head struct{ Name, Description string }
			front, _, _ := strings.Cut(strings.TrimPrefix(text, "---"), "\n---")
			_ = yaml.Unmarshal([]byte(front), &head) // without one, the folder's name must do
			if name := cmp.Or(head.Name, entry.Name()); text != "" && !names[name] {
				names[name] = true
				lines = append(lines, fmt.Sprintf("- %.64s (%s): %.1024s", name, file.path, strings.Join(strings.Fields(head.Description), " ")))
			}
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return "Skills. When one fits the task, read its file first, and follow it:\n" + strings.Join(lines, "\n")
}
