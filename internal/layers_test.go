// Package internal_test checks what holds for all of efr's packages together.
package internal_test

import (
	"os"
	"os/exec"
	"path"
	"regexp"
	"strings"
	"testing"
)

const module = "github.com/efr-dev/efr/"

// layers gives each path of the table in docs/architecture.md the number of its row.
type layers map[string]int

func readLayers(t *testing.T) layers {
	page, err := os.ReadFile("../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "## Layers")
	section, _, _ = strings.Cut(section, "\n## ")
	table := layers{}
	for row, match := range regexp.MustCompile("(?m)^\\| `([^|]*)` \\|").FindAllStringSubmatch(section, -1) {
		for folder := range strings.SplitSeq(match[1], "`, `") {
			table[folder] = row
		}
	}
	return table
}

// of returns the path of the table that holds a package, or "" if none does.
func (l layers) of(pkg string) string {
	for ; pkg != "."; pkg = path.Dir(pkg) {
		if _, listed := l[pkg]; listed {
			return pkg
		}
	}
	return ""
}

func TestImportsPointDownTheLayers(t *testing.T) {
	table := readLayers(t)
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...", "../api/...", "../cmd/...", "../shell/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		words := strings.Fields(line)
		pkg := strings.TrimPrefix(words[0], module)
		layer := table.of(pkg)
		if layer == "" && pkg != "internal" {
			t.Errorf("%s needs a row under Layers in docs/architecture.md", pkg)
			continue
		}
		for _, imported := range words[1:] {
			imported, ours := strings.CutPrefix(imported, module)
			other := table.of(imported)
			if ours && other != "" && other != layer && table[other] <= table[layer] {
				t.Errorf("%s imports %s, which is not below it in docs/architecture.md", pkg, imported)
			}
		}
	}
}
