package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/tools/patch"
)

var errInputTooLarge = fmt.Errorf("the text is larger than %d MiB, the most that a file tool writes", maxEditable>>20)

// WriteFile is the write_file tool.
type WriteFile struct{}

// Spec describes the tool.
func (WriteFile) Spec() model.Tool {
	return model.Tool{
		Name: "write_file",
		Description: "Create a file, with its directories, or replace all of its text. An existing file keeps its mode " +
			"and line endings. To change part of a file, use edit.",
		Schema: json.RawMessage(`{"type":"object","properties":{` + pathField + `,` +
			`"content":{"type":"string","description":"The whole text."}},"required":["path","content"]}`),
	}
}

// Prepare reads the input.
func (WriteFile) Prepare(_ context.Context, scope *Scope, input []byte) (*Prepared, error) {
	var in struct {
		Path    string `json:"path"`
		Content string `json:"content"`
	}
	switch err := readFields(input, &in, "path", "content"); {
	case err != nil:
		return nil, err
	case len(in.Content) > maxEditable:
		return nil, errInputTooLarge
	case strings.HasSuffix(in.Path, "/"):
		return nil, errors.New("the path ends in /; name a file, and its directories are made")
	}
	file, err := scope.findFile(in.Path, true)
	if err != nil {
		return nil, err
	}
	return changeCall(scope, scope.shown(file), []rules.Effect{file.effect(rules.Write)}, func(set *changeSet) (string, error) {
		f, err := set.open(file)
		if err != nil {
			return "", err
		}
		if !isBinary(f.content) && !utf8.ValidString(f.content) {
			return "", fmt.Errorf("%s %w", file.name, errNotUTF8)
		}
		f.replace(in.Content)
		return fmt.Sprintf("Wrote %s (%d bytes).", file.name, len(f.content)), nil
	}), nil
}

// Edit is the edit tool.
type Edit struct{}

// Spec describes the tool.
func (Edit) Spec() model.Tool {
	return model.Tool{
		Name: "edit",
		Description: "Replace a piece of a file's text. old must match exactly, white space included, and only once " +
			"unless all is set. For several places or files at once, use apply_patch.",
		Schema: json.RawMessage(`{"type":"object","properties":{` + pathField + `,` +
			`"old":{"type":"string","description":"The text to replace."},` +
			`"new":{"type":"string","description":"The text to put there."},` +
			`"all":{"type":"boolean","description":"Replace every occurrence."}},"required":["path","old","new"]}`),
	}
}

// Prepare reads the input.
func (Edit) Prepare(_ context.Context, scope *Scope, input []byte) (*Prepared, error) {
	var in struct {
		Path string `json:"path"`
		Old  string `json:"old"`
		New  string `json:"new"`
		All  bool   `json:"all"`
	}
	if err := readFields(input, &in, "path", "old", "new"); err != nil {
		return nil, err
	}
	file, err := scope.findFile(in.Path, true)
	if err != nil {
		return nil, err
	}
	// It is a read too: whether old matches tells what the file holds.
	effects := []rules.Effect{file.effect(rules.Write), file.effect(rules.Read)}
	return changeCall(scope, scope.shown(file), effects, func(set *changeSet) (string, error) {
		f, err := set.openText(file)
		if err != nil {
			return "", err
		}
		var places int
		if f.content, places, err = patch.Replace(f.content, in.Old, in.New, in.All, maxEditable); err != nil {
			return "", fmt.Errorf("cannot edit %s: %w", file.name, err)
		}
		switch {
		case !f.changed():
			return "", errors.New("old and new are the same")
		case places > 1:
			return fmt.Sprintf("Edited %s in %d places.", file.name, places), nil
		}
		return fmt.Sprintf("Edited %s.", file.name), nil
	}), nil
}
