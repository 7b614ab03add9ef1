package rules

import (
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A masked file is one that may hold a secret. A call that names one asks, and no confined call reads its secrets.

var (
	// envKin are the other files of a work tree that people keep keys in.
	envKin = setOf(".npmrc .yarnrc.yml .pypirc .netrc .dev.vars .flaskenv .secrets master.key local.settings.json secrets.toml " +
		"credentials.json id_rsa id_ecdsa id_ed25519")
	// envKinEndings are the same, by the end of their name.
	envKinEndings = strings.Fields(".env .tfvars .tfvars.json")
)

// EnvFile reports whether a file of a work tree is, by its name, a .env file or one of its kin, or a backup of one.
func EnvFile(name string) bool {
	name = originalOf(name)
	switch {
	case envKin[name], slices.ContainsFunc(envKinEndings, func(ending string) bool { return strings.HasSuffix(name, ending) }):
		return !envTemplates[strings.TrimLeft(strings.TrimSuffix(name, filepath.Ext(name)), ".")]
	case strings.HasPrefix(name, ".env."), strings.HasPrefix(name, ".dev.vars."):
		return !envTemplates[filepath.Ext(name)[1:]]
	}
	return false
}

var (
	speaksOfLogin = regexp.MustCompile(`(?i)credential|token|auth|cookie|secret|passw|api[-_]?key`)
	// innocentWords hold one of speaksOfLogin and mean something else.
	innocentWords = regexp.MustCompile(`(?i)authors?\b|tokeniz`)
	sourceEndings = setOf(`.c .h .cc .cpp .hpp .go .rs .py .pyi .pyc .js .mjs .cjs .ts .tsx .jsx .map .java .class .jar .kt .rb .php .pl .pm
		.lua .vim .el .elc .sh .zsh .bash .fish .so .a .md .rst .html .css`)
)

// InDotEntry reports whether a resolved path lies at or below an entry of a home in which programs keep their things.
func (p *Places) InDotEntry(path string) bool { return p.belowDotEntry(path) != "" }

// belowDotEntry returns such a path relative to its home, or "".
func (p *Places) belowDotEntry(path string) string {
	home := p.HomeOf(path)
	if home == "" || home == path {
		return ""
	}
	rel := path[len(home)+1:]
	if rel[0] == '.' || (inWindowsHomes(path) && Within(strings.ToLower(rel), "appdata")) {
		return rel
	}
	return ""
}

// MayHoldLogin reports whether a regular file below a dot entry of a home is masked: its name speaks of a login, or it
// was made private to its owner.
func (p *Places) MayHoldLogin(path string, mode fs.FileMode) bool {
	rel := p.belowDotEntry(path)
	inOwnPlace := Within(path, p.Scratch) || p.at(path)&(ownConfig|ownFile) != 0
	inProject := Within(path, p.Project) && !HoldsHome(p.Project, p.Home)
	if rel == "" || inOwnPlace || inProject {
		return false
	}
	const others = 0o044
	// Under a umask that makes every file private, the mode says nothing. Nor does it on a disk of Windows.
	if mode&others == 0 && p.Umask&others != others {
		return true
	}
	if rel[0] != '.' {
		return true
	}
	name := filepath.Base(path)
	if sourceEndings[filepath.Ext(name)] || Within(rel, ".cache") || hasPart(rel, packageFolders) {
		return false
	}
	return speaksOfLogin.MatchString(innocentWords.ReplaceAllString(rel, "")) || p.copiesSecret(name)
}

// copiesSecret reports whether a name is that of one of the home's secret dot files, or starts with it.
func (p *Places) copiesSecret(name string) bool {
	for end := len(name); end > 0; end = strings.LastIndexAny(name[:end], ".-_~") {
		if p.byPath[p.Home+"/"+name[:end]]&secret != 0 {
			return true
		}
	}
	return false
}

// EnvTemplateEndings are those of the .env files that hold no secrets.
func EnvTemplateEndings() []string { return slices.Sorted(maps.Keys(envTemplates)) }
