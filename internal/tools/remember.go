package tools

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/tools/patch"
)

// OwnInstructions is the user's own AGENTS.md.
func OwnInstructions(paths config.Paths) string { return filepath.Join(paths.Config, "AGENTS.md") }

// ClaudeInstructions is the user's own CLAUDE.md, which counts where they have no AGENTS.md.
func ClaudeInstructions(paths config.Paths) string {
	return filepath.Join(paths.Home, ".claude", "CLAUDE.md")
}

// remember adds a note to the user's own instructions. Every later conversation obeys those, so it is a
// change of settings, which always asks.
func remember(scope *Scope, note string) (*Prepared, error) {
	if note = strings.TrimPrefix(strings.TrimSpace(note), "- "); note == "" {
		return nil, errors.New("remember needs the note as its value")
	}
	path := OwnInstructions(scope.Paths)
	read := func() (string, error) {
		data, err := os.ReadFile(path)
		return string(data), err
	}
	before, err := read()
	after := before
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(ClaudeInstructions(scope.Paths)); err == nil {
			after = "@~/.claude/CLAUDE.md\n\n" // the new file takes that one's place
		}
	} else if err != nil {
		return nil, err
	}
	added := "- " + note + "\n"
	if after != "" && !strings.HasSuffix(after, "\n") {
		added = "\n" + added
	}
	if strings.Contains(before, "\r\n") {
		added = strings.ReplaceAll(added, "\n", "\r\n")
	}
	after += added
	name := scope.Policy.Places.Short(path)
	diff := udiff.Unified(name, name, patch.Plain(before), patch.Plain(after))
	return &Prepared{
		Summary: "remember " + note,
		Effects: []rules.Effect{{Kind: rules.Settings, Source: rules.FromAgent, Part: "add to " + name}},
		Preview: func() (string, error) { return diff, nil },
		Run: func(context.Context, Permit) (Result, error) {
			if now, _ := read(); now != before {
				return Result{Text: name + " has changed meanwhile; make the call again", Failed: true}, nil
			}
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), config.WriteFile(path, []byte(after))); err != nil {
				return failedWith(err), nil
			}
			return Result{Text: "Saved " + name + ".", Diff: diff}, nil
		},
	}, nil
}
