package internal_test

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// auditPage is what docs/audit.md says. Its paths start at internal/.
type auditPage struct {
	text string
	// listed maps each file of the reading list to the test that tries it.
	listed map[string]string
	// excused are the files, and the folders with their slash, that the page leaves out for a stated reason.
	excused []string
}

func readAuditPage(t *testing.T) auditPage {
	text, err := os.ReadFile("../docs/audit.md")
	if err != nil {
		t.Fatal(err)
	}
	page := auditPage{text: string(text), listed: map[string]string{}}
	list, rest, _ := strings.Cut(page.text, "\n## What the list uses and leaves out")
	rest, _, _ = strings.Cut(rest, "\n## ")
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\S+\\.go)` \\|.*\\| `(\\w+)` \\|$").FindAllStringSubmatch(list, -1) {
		page.listed[row[1]] = row[2]
	}
	for _, row := range regexp.MustCompile("(?m)^\\| `([^|]+)` \\| \\S.* \\|$").FindAllStringSubmatch(rest, -1) {
		page.excused = append(page.excused, strings.Split(row[1], "`, `")...)
	}
	return page
}

func TestTheAuditListNamesRealFilesAndTestsAndItsTrueSize(t *testing.T) {
	page := readAuditPage(t)
	tests, err := exec.Command("grep", "-rhoE", `^func (Test|Fuzz)\w+\(`, "--include=*_test.go", "..").Output()
	if err != nil {
		t.Fatal(err)
	}
	lines := 0
	for file, test := range page.listed {
		source, err := os.ReadFile(file)
		if err != nil || strings.HasPrefix(file, "cmdline/") || !bytes.Contains(tests, []byte("func "+test+"(")) {
			t.Errorf("%s, tried by %s: %v", file, test, err)
		}
		lines += bytes.Count(source, []byte("\n"))
	}
	const rounding = 500
	stated := regexp.MustCompile(`just under ([\d,]+) lines`).FindStringSubmatch(page.text)
	if stated == nil {
		t.Fatalf("the page does not say that the list comes to %d lines", lines)
	}
	if most, _ := strconv.Atoi(strings.ReplaceAll(stated[1], ",", "")); lines > most || lines <= most-rounding {
		t.Errorf("the list comes to %d lines, and the page says %s", lines, stated[0])
	}
}

func TestAListedFileUsesNoOtherWithoutAReason(t *testing.T) {
	page := readAuditPage(t)
	needed := map[string]bool{}
	users := usesOf(t, slices.Collect(maps.Keys(page.listed)))
	for _, used := range slices.Sorted(maps.Keys(users)) {
		if page.listed[used] != "" {
			continue
		}
		at := slices.IndexFunc(page.excused, func(name string) bool { return name == used || name == path.Dir(used)+"/" })
		if at < 0 {
			t.Errorf("%s is used by %s; list it in docs/audit.md, or say there why it need not be read", used, users[used])
			continue
		}
		needed[page.excused[at]] = true
	}
	for _, name := range page.excused {
		if !needed[name] {
			t.Errorf("docs/audit.md gives a reason for %s, which no listed file needs", name)
		}
	}
}

// builtPackage is what go list says of a package.
type builtPackage struct {
	ImportPath, Export string
	GoFiles            []string
}

// usesOf maps each file of ours that declares something which one of some files names to one such use.
func usesOf(t *testing.T, files []string) map[string]string {
	var dirs []string
	for _, file := range files {
		dirs = append(dirs, "./"+path.Dir(file))
	}
	slices.Sort(dirs)
	dirs = slices.Compact(dirs)
	packages := buildPackages(t, dirs)
	positions := token.NewFileSet()
	config := types.Config{Importer: importer.ForCompiler(positions, "gc", func(name string) (io.ReadCloser, error) { return os.Open(packages[name].Export) })}
	users := map[string]string{}
	for _, dir := range dirs {
		pkg := packages[path.Join(module, "internal", dir)]
		var sources []*ast.File
		for _, name := range pkg.GoFiles {
			source, err := parser.ParseFile(positions, path.Join(dir, name), nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			sources = append(sources, source)
		}
		info := &types.Info{Uses: map[*ast.Ident]types.Object{}}
		if _, err := config.Check(pkg.ImportPath, positions, sources, info); err != nil {
			t.Fatal(err)
		}
		for name, object := range info.Uses {
			user := positions.Position(name.Pos()).Filename
			if object.Pkg() == nil || !slices.Contains(files, user) {
				continue
			}
			if home, isOurs := strings.CutPrefix(object.Pkg().Path(), module+"internal/"); isOurs {
				users[path.Join(home, path.Base(positions.Position(object.Pos()).Filename))] = user + " (" + name.Name + ")"
			}
		}
	}
	return users
}

func buildPackages(t *testing.T, dirs []string) map[string]builtPackage {
	listing, err := exec.Command("go", append([]string{"list", "-deps", "-export", "-json=ImportPath,Export,GoFiles"}, dirs...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string]builtPackage{}
	for decoder := json.NewDecoder(bytes.NewReader(listing)); decoder.More(); {
		var pkg builtPackage
		if err := decoder.Decode(&pkg); err != nil {
			t.Fatal(err)
		}
		packages[pkg.ImportPath] = pkg
	}
	return packages
}
