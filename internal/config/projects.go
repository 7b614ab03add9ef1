package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/efr-dev/efr/internal/safepath"
)

// Projects lists the roots of the registered projects, in the order of projects.toml.
//
// A root is resolved once, when it is added. Links are not followed again on loading, or a call that
// replaced a project inside another by a link would register whatever the link points to.
type Projects []string

var projectsKey = keyOf("projects")

// LoadProjects reads projects.toml. With no such file there are no projects.
func LoadProjects(paths Paths) (Projects, error) {
	doc, err := readDocument(paths.ProjectsFile())
	if err != nil {
		return nil, err
	}
	return doc.projects(paths)
}

func (d *document) projects(paths Paths) (Projects, error) {
	var file struct {
		Version  int `toml:"version"`
		Projects []struct {
			Root string `toml:"root"`
		} `toml:"projects"`
	}
	dec := &decoder{doc: d}
	dec.decodeFile(&file)
	roots := make(Projects, len(file.Projects))
	for i, project := range file.Projects {
		if !isRooted(project.Root) {
			dec.reject(projectsKey.item(i), "give a root that starts with / or ~/")
		}
		roots[i] = filepath.Clean(paths.ExpandHome(project.Root))
	}
	if err := dec.err(); err != nil {
		return nil, err
	}
	return roots, nil
}

// Containing returns the root of the innermost project that holds the absolute path dir, or "".
func (p Projects) Containing(dir string) string {
	for dir = safepath.Resolve(dir); !slices.Contains(p, dir); dir = filepath.Dir(dir) {
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
	return dir
}

// AddProject registers the directory at the absolute path dir. It returns the root that this
// resolves to, and whether that is new.
func AddProject(paths Paths, dir string) (root string, added bool, err error) {
	root = safepath.Resolve(dir)
	switch info, err := os.Stat(root); {
	case err != nil:
		return "", false, fmt.Errorf("%s: %w", dir, errors.Unwrap(err))
	case !info.IsDir():
		return "", false, fmt.Errorf("%s is not a directory", dir)
	case !utf8.ValidString(root):
		return "", false, fmt.Errorf("%q is not UTF-8, which projects.toml cannot hold; rename it", root)
	}
	err = editProjects(paths, func(doc *document, roots Projects) error {
		if added = !slices.Contains(roots, root); !added {
			return nil
		}
		if strings.TrimSpace(doc.text) == "" {
			version := &value{kind: unstable.Integer, text: fmt.Sprint(formatVersion)}
			if err := doc.set(keyOf("version"), version); err != nil {
				return err
			}
		}
		entry := newTable()
		entry.add("root", newString(root))
		return doc.appendEntry(projectsKey, entry)
	})
	return root, added, err
}

// RemoveProject forgets the project at the absolute path dir, which need not exist any more, and
// returns its root.
func RemoveProject(paths Paths, dir string) (root string, err error) {
	err = editProjects(paths, func(doc *document, roots Projects) error {
		if root = filepath.Clean(dir); !slices.Contains(roots, root) {
			root = safepath.Resolve(dir)
		}
		if !slices.Contains(roots, root) {
			return fmt.Errorf("%s is not a registered project; efr project list shows them", dir)
		}
		for i, listed := range slices.Backward(roots) {
			if listed != root {
				continue
			}
			if err := doc.unset(projectsKey.item(i)); err != nil {
				return err
			}
		}
		return nil
	})
	return root, err
}

func editProjects(paths Paths, edit func(*document, Projects) error) error {
	return locked(paths.Config, func() error {
		doc, err := readDocument(paths.ProjectsFile())
		if err != nil {
			return err
		}
		roots, err := doc.projects(paths)
		if err != nil {
			return err
		}
		before := doc.text
		if err := edit(doc, roots); err != nil || doc.text == before {
			return err
		}
		return WriteFile(doc.file, []byte(doc.bom+doc.text))
	})
}
