package view

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/efr-dev/efr/internal/proxy/registry"
	"github.com/efr-dev/efr/internal/redact"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/standin"
)

// maxText is the size above which a masked file reads as empty, and a settings file is not shown.
const maxText = 1 << 20

var standInKeys sync.Map // data directory to standin.Key

func (f *Finder) standIns() (standin.Maker, error) {
	places := f.places()
	if key, ok := standInKeys.Load(places.DataDir); ok {
		return key.(standin.Key).For(places.Project), nil
	}
	key, err := standin.LoadKey(filepath.Join(places.DataDir, "secrets"))
	if err == nil {
		standInKeys.Store(places.DataDir, key)
	}
	return key.For(places.Project), err
}

// StandIns returns the maker that a confined call with no grant has.
func (f *Finder) StandIns() (standin.Maker, error) {
	masks, _ := f.ProjectMasks() // no call runs either
	return f.standInsWith(masks)
}

func (f *Finder) standInsWith(masks []Mask) (standin.Maker, error) {
	maker, err := f.standIns()
	v := &View{Places: f.places(), finder: f, maker: maker}
	v.learnSecrets(masks)
	return v.maker, err
}

// HideSecrets has a redactor hide all that a confined call cannot read of the project's masked files.
func (f *Finder) HideSecrets(redactor *redact.Redactor) {
	masks, _ := f.ProjectMasks() // a call then fails, or asks
	for _, mask := range masks {
		if !mask.Secret {
			redactor.LearnEnvFiles(mask.Path)
		}
	}
	maker, _ := f.standInsWith(masks) // the real values need no key
	for _, secret := range maker.Secrets() {
		redactor.LearnSecret(secret.Name, secret.Real, secret.Distinct)
	}
}

// learnSecrets tells the view's maker what the masks hide, and what direnv or mise loads from .env files outside the project.
func (v *View) learnSecrets(masks []Mask) {
	var entries, public []standin.Entry
	masks = slices.Clone(masks)
	for _, loader := range loadersAbove(v.Places.Getenv("PWD")) {
		for _, path := range v.finder.loadedBy(loader).files {
			if rules.EnvFile(filepath.Base(path)) && !rules.Within(path, v.Places.Project) {
				masks = append(masks, Mask{Path: path})
			}
		}
	}
	for _, mask := range masks {
		text, _ := safepath.ReadNoLink(mask.Path, maxText) // no loader has read a folder or a pipe
		if text == "" || (v.lifts(mask.Path) && !mask.Secret) {
			continue
		}
		mask, _ = v.fill(mask, false)
		entries, public = append(entries, standin.Entries(text)...), append(public, standin.Entries(mask.Text)...)
	}
	v.maker = v.maker.Knowing(entries, public)
}

// Env returns the environment of a confined call. It replaces the secrets of the terminal. What a call has exported
// itself stays, whatever its name, unless it is a secret of a masked file.
func (v *View) Env(env []string) (shown []string) {
	const longestKey = 512
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		replace := v.maker.Exported
		if value == v.Places.Getenv(name) {
			replace = v.maker.Variable
		}
		madeUp := replace(name, value)
		// Mise and direnv keep other variables in such a record, packed. They do without it, but cannot read a made-up one.
		isRecord := strings.HasPrefix(name, "__") || strings.HasPrefix(name, "DIRENV_")
		switch {
		case isRecord && (madeUp != value || strings.HasSuffix(name, "_DIFF")):
		case madeUp == value:
			shown = append(shown, entry)
		case len(value) <= longestKey || rules.SecretVariable(name) || v.maker.Masks(name):
			shown = append(shown, name+"="+madeUp)
		}
	}
	return shown
}

// StandInNames lists the names whose values a confined call finds made up: the terminal's variables, and the keys of
// the project's masked files.
func (f *Finder) StandInNames() (names []string) {
	masks, _ := f.ProjectMasks()
	maker, err := f.standInsWith(masks)
	if err != nil {
		return nil // no call runs either
	}
	places := f.places()
	v := &View{Places: places, finder: f, maker: maker}
	for _, entry := range v.Env(places.Env) {
		if name, value, _ := strings.Cut(entry, "="); strings.Contains(value, standin.Mark) {
			names = append(names, name)
		}
	}
	for _, mask := range masks {
		filled, _ := v.fill(mask, false)
		names = append(names, filled.StandIns...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// SecretValue reports whether a variable may be a secret, by its name or by the look of its value.
func SecretValue(name, value string) bool {
	return standin.Maker{}.Variable(name, value) != value
}

// fill gives a masked file the text that a call reads in its place. It reports false for one that needs no mask,
// since nothing in it can be a secret. A .env itself keeps its mask all the same, or git would take it in.
func (v *View) fill(m Mask, isNew bool) (Mask, bool) {
	name := filepath.Base(m.Path)
	m.Sealed = m.Tracked
	if isCondaVariables(m.Path) && !m.Secret {
		text, _ := safepath.ReadNoLink(m.Path, maxText) // it then reads as empty
		m.Text = withoutLogins(text)
		if name == "state" {
			m.Text = "{}"
		}
		return m, m.Text != text
	}
	if m.Secret || !mayBeEnv(m.Path) {
		return m, true
	}
	text, err := safepath.ReadNoLink(m.Path, maxText)
	settings, isSettings := registry.WithoutLogins(m.Path, text)
	switch {
	case err != nil:
		return m, true
	case setsUpPrompt(m.Path):
		m.Text = withoutLogins(text)
		return m, true
	case isSettings:
		m.Text = settings
		return m, withoutLogins(text) != text
	case !strings.Contains(name, "env") && !strings.Contains(name, "vars"), strings.HasSuffix(name, ".json"):
		return m, text != ""
	}
	m.Text, m.StandIns = v.maker.EnvFile(text, templateOf(m.Path))
	isPrivate := name == ".env" || strings.HasSuffix(name, ".local")
	m.AllReal = len(m.StandIns) == 0 && onlyAssigns(text)
	return m, !m.AllReal || (isPrivate && !isNew)
}

// onlyAssigns reports whether the lines of a .env file that are no assignments plainly hold no key.
func onlyAssigns(text string) bool {
	return !slices.ContainsFunc(strings.Split(text, "\n"), func(line string) bool {
		line = strings.TrimSpace(line)
		comment, isComment := strings.CutPrefix(line, "#")
		if !isComment {
			_, comment, _ = strings.Cut(line, " #")
		}
		isStray := line != "" && !isComment && len(standin.Entries(line)) == 0
		return isStray || withoutLogins(comment) != comment || slices.ContainsFunc(strings.Fields(comment), redact.LooksLikeKey)
	})
}

// templateOf returns the text of the templates beside a .env file. A call can read those, so their values are no secrets.
func templateOf(path string) (text string) {
	for _, ending := range rules.EnvTemplateEndings() {
		if template, err := safepath.ReadNoLink(filepath.Join(filepath.Dir(path), ".env."+ending), maxText); err == nil {
			text += template + "\n"
		}
	}
	return text
}
