package gitrepo

import (
	"regexp"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

// harmlessKeys are what ordinary git work sets and what can run no code, by section. A star stands for
// any subsection or key. Git has too many keys that run programs to list those instead.
var harmlessKeys = map[string]string{
	"core": `repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode symlinks autocrlf eol
		safecrlf quotepath abbrev sparsecheckout sparsecheckoutcone untrackedcache longpaths whitespace excludesfile`,
	"extensions":    "objectformat refstorage worktreeconfig relativeworktrees partialclone",
	"index":         "sparse version",
	"user":          "name email useconfigonly",
	"init":          "defaultbranch",
	"remote":        "pushdefault",
	"remote.*":      "url pushurl fetch push tagopt prune mirror promisor partialclonefilter gh-resolved",
	"branch":        "autosetupmerge autosetuprebase sort",
	"branch.*":      "remote pushremote merge rebase description",
	"submodule":     "active recurse",
	"submodule.*":   "url active branch shallow ignore update",
	"pull":          "rebase ff",
	"push":          "default autosetupremote followtags",
	"fetch":         "prune prunetags parallel",
	"merge":         "ff conflictstyle",
	"rebase":        "autosquash autostash updaterefs",
	"rerere":        "enabled autoupdate",
	"commit":        "gpgsign verbose cleanup",
	"tag":           "gpgsign sort",
	"checkout":      "defaultremote guess",
	"gc":            "auto",
	"color":         "*",
	"color.*":       "*",
	"advice":        "*",
	"status":        "*",
	"column":        "*",
	"i18n":          "*",
	"feature":       "*",
	"grep":          "*",
	"safe":          "directory",
	"log":           "date decorate follow abbrevcommit",
	"diff":          "algorithm renames colormoved context mnemonicprefix noprefix submodule",
	"blame":         "ignorerevsfile date",
	"protocol":      "version",
	"protocol.file": "allow",
	"receive":       "denydeletes denynonfastforwards",
	"http":          "postbuffer",
	"lfs.*":         "access locksverify",
	"lfs":           "repositoryformatversion",
}

// runsProgram matches the values of harmless keys that are not harmless: an option, a shell command,
// or an address for a remote helper such as ext.
var runsProgram = regexp.MustCompile(`^[-!]|^[A-Za-z][A-Za-z0-9+.-]*::`)

// idlePrograms are the pagers and editors that only turn paging or editing off.
var idlePrograms = []string{"", "cat", "true", "false", ":"}

// Harmless reports whether a setting can make git run no code, now or later.
func (s Setting) Harmless() bool {
	section, subsection, name := splitKey(s.Key)
	switch {
	case slices.Contains([]string{"core.pager", "core.editor", "sequence.editor"}, s.Key):
		return slices.Contains(idlePrograms, s.Value)
	case !listed(section, subsection, name):
		return false
	case name == "description":
		return true // free text
	case name == "tagopt":
		return s.Value == "--tags" || s.Value == "--no-tags"
	}
	return !runsProgram.MatchString(s.Value)
}

func listed(section, subsection, name string) bool {
	names := harmlessKeys[section]
	if subsection != "" {
		names = harmlessKeys[section+".*"] + " " + harmlessKeys[section+"."+subsection]
	}
	return slices.ContainsFunc(strings.Fields(names), func(entry string) bool { return entry == "*" || entry == name })
}

// HarmlessIn is [Setting.Harmless] for the config of a git directory, whose work tree may lie in one of
// the roots, as a submodule's does.
func (s Setting) HarmlessIn(gitDir string, roots []string) bool {
	if s.Key != "core.worktree" {
		return s.Harmless()
	}
	workTree := resolveFrom(gitDir, s.Value)
	return slices.ContainsFunc(roots, func(root string) bool { return rules.Within(workTree, root) })
}

// lfsHook matches the hooks that Git LFS installs, whose message differs from release to release.
var lfsHook = regexp.MustCompile(`^#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 \|\| \{ (echo|printf) >&2( "([^"$\\` + "`" + `]|\\n)*")+; exit 2; \}\n` +
	`git lfs (pre-push|post-checkout|post-commit|post-merge) "\$@"\n?$`)

// HarmlessHook reports whether a file in a folder of hooks runs nothing of its own: it is one of git's samples, or it
// only starts Git LFS. Without those, a push would leave the large files behind.
func HarmlessHook(path, text string) bool {
	return strings.HasSuffix(path, ".sample") || lfsHook.MatchString(text)
}
