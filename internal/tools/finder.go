package tools

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/efr-dev/efr/internal/proxy/registry"
	"github.com/efr-dev/efr/internal/redact"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/sandbox/view"
	"github.com/efr-dev/efr/internal/spawn"
)

// newFinder returns what finds the masked and protected files of the scope. It outlasts any context, since the
// check after a call must also run when the call was interrupted, or is a job.
func (s *Scope) newFinder() *view.Finder {
	ctx, places := context.Background(), s.Policy.Places
	finder := &view.Finder{Policy: s.Policy, ConfigFile: safepath.Resolve(s.Paths.ConfigFile())}
	finder.Hide = func(text string) string {
		redactor := redact.NewRedactor(nil)
		s.LearnConfig(redactor)
		text, _ = redact.Keys(redactor.Hide(text))
		return text
	}
	finder.Settings = sync.OnceValue(func() map[string][]byte {
		return registry.ReadSettings(append(slices.Clip(s.Env), "HOME="+places.Home), spawn.In(places)).StandIns
	})
	finder.Watched = func(root string) ([]view.Entry, error) {
		found, err := s.Snapshots.Notable(ctx, root, places.NotableKey(), func(rel string) bool { return places.Notable(root, rel) })
		entries := make([]view.Entry, len(found))
		for i, path := range found {
			entries[i] = view.Entry{Path: path.Rel, Tracked: path.Tracked, Unreadable: path.Unreadable}
		}
		return entries, err
	}
	if s.Policy.Mode == rules.Auto && places.Project != "" && s.Config.Snapshot.Enabled {
		finder.Unsaved = func() ([]string, error) { return s.Snapshots.Unprotected(ctx, places.Project) }
	}
	return finder
}

// LearnConfig has a redactor hide the keys that stand in efr's own config.
func (s *Scope) LearnConfig(redactor *redact.Redactor) {
	learn := func(values map[string]string) {
		for name, value := range values {
			redactor.Learn(name, value)
		}
	}
	for _, server := range s.Config.MCP {
		learn(server.Env)
		learn(server.Headers)
	}
	for _, provider := range s.Config.Providers {
		learn(provider.Headers)
	}
}

// LearnMasked has a redactor hide the secrets of the project's masked files.
func (s *Scope) LearnMasked(redactor *redact.Redactor) { s.newFinder().HideSecrets(redactor) }

// EnvFiles lists the masked files of the project, or of the work tree that the turn starts in.
func (s *Scope) EnvFiles() (files []string) {
	masks, _ := s.newFinder().ProjectMasks() // a call then fails, or asks
	for _, mask := range masks {
		if !mask.Secret {
			files = append(files, mask.Path)
		}
	}
	return files
}

// Confinement tells a model what its confined calls do not find as the user has it, or returns "".
func (s *Scope) Confinement() string {
	if s.Policy.Mode == rules.Full {
		return ""
	}
	var sentences []string
	if files := s.EnvFiles(); len(files) > 0 {
		for i, file := range files {
			files[i] = s.Policy.Places.Short(strings.TrimPrefix(file, s.Dir+"/"))
		}
		sentences = append(sentences, "These files are masked, and to name one asks the user: "+firstFew(files)+".")
	}
	if names := s.newFinder().StandInNames(); len(names) > 0 {
		sentences = append(sentences, "A confined command finds made-up values for "+firstFew(names)+".")
	}
	return strings.Join(sentences, " ")
}

func firstFew(items []string) string {
	const most = 12
	if len(items) > most {
		return strings.Join(items[:most], ", ") + " and more"
	}
	return strings.Join(items, ", ")
}
