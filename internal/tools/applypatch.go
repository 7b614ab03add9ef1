package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/tools/patch"
)

// maxPatchFiles bounds what one patch holds open and in memory.
const maxPatchFiles = 400

// ApplyPatch is the apply_patch tool.
type ApplyPatch struct{}

// Spec describes the tool.
func (ApplyPatch) Spec() model.Tool {
	return model.Tool{
		Name: "apply_patch",
		Description: `Add, change, move and delete files in one step: all of them or none. Give a unified diff, or this form:
*** Begin Patch
*** Add File: path
+each line
*** Update File: path
*** Move to: new/path (optional)
@@ a line above the change, such as its function (optional)
 context, about three lines
-old line
+new line
*** Delete File: path
*** End Patch`,
		Schema: json.RawMessage(`{"type":"object","properties":{"patch":{"type":"string"}},"required":["patch"]}`),
	}
}

// Prepare reads the input.
func (ApplyPatch) Prepare(_ context.Context, scope *Scope, input []byte) (*Prepared, error) {
	var in struct {
		Patch string `json:"patch"`
	}
	if err := readFields(input, &in, "patch"); err != nil {
		return nil, err
	}
	parts, err := readPatch(scope, in.Patch)
	if err != nil {
		return nil, err
	}
	var effects []rules.Effect
	var names []string
	for _, part := range parts {
		effects, names = append(effects, part.effects()...), append(names, scope.shown(part.target))
	}
	return changeCall(scope, strings.Join(names, ", "), effects, func(set *changeSet) (string, error) {
		report := make([]string, len(parts))
		for i, part := range parts {
			var err error
			if report[i], err = part.plan(set); err != nil {
				return "", err
			}
		}
		return strings.Join(report, "\n"), nil
	}), nil
}

// patchPart is one file's part of a patch, with its paths resolved.
type patchPart struct {
	patch.File
	// source has the old text, and target gets the new or is deleted. A move also removes entry, which
	// is not source if it is a link.
	source, target, entry namedFile
}

func readPatch(scope *Scope, text string) ([]patchPart, error) {
	if len(text) > maxEditable {
		return nil, errInputTooLarge
	}
	files, err := patch.Parse(text)
	if err != nil {
		return nil, err
	}
	if len(files) > maxPatchFiles {
		return nil, fmt.Errorf("the patch has more than %d files; split it", maxPatchFiles)
	}
	parts := make([]patchPart, len(files))
	for i, file := range files {
		part := &parts[i]
		part.File = file
		part.source, err = scope.findFile(file.Path, file.Op != patch.Delete)
		part.target = part.source
		if err == nil && file.MoveTo != "" {
			if part.entry, err = scope.findFile(file.Path, false); err == nil {
				part.target, err = scope.findFile(file.MoveTo, true)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("file %d of the patch: %w", i+1, err)
		}
	}
	return parts, nil
}

func (p patchPart) moves() bool { return p.source.OnHost != p.target.OnHost }

func (p patchPart) effects() []rules.Effect {
	switch {
	case p.Op == patch.Add:
		return []rules.Effect{p.target.effect(rules.Write)}
	case p.Op == patch.Delete:
		return []rules.Effect{p.target.effect(rules.Delete)}
	case p.moves():
		return []rules.Effect{p.target.effect(rules.Write), p.source.effect(rules.Read), p.entry.effect(rules.Delete)}
	}
	return []rules.Effect{p.target.effect(rules.Write), p.source.effect(rules.Read)}
}

func (p patchPart) plan(set *changeSet) (report string, err error) {
	target, err := set.open(p.target)
	switch {
	case err != nil:
		return "", err
	case p.Op == patch.Delete && !target.exists:
		return "", fmt.Errorf("cannot delete %s: it does not exist", p.target.name)
	case p.Op == patch.Delete:
		target.exists, target.content = false, ""
		return "Deleted " + p.target.name + ".", nil
	case target.exists && (p.Op == patch.Add || p.moves()):
		return "", fmt.Errorf("%s exists already; update it, or delete it earlier in the patch", p.target.name)
	case p.Op == patch.Add:
		text, err := p.Apply("")
		if err != nil {
			return "", fmt.Errorf("cannot add %s: %w", p.target.name, err)
		}
		target.replace(text)
		target.mode = p.Mode(0o644)
		return "Added " + p.target.name + ".", nil
	}
	return p.update(set, target)
}

func (p patchPart) update(set *changeSet, target *changedFile) (report string, err error) {
	source, err := set.openText(p.source)
	if err != nil {
		return "", err
	}
	text, err := p.Apply(source.content)
	if err != nil {
		return "", fmt.Errorf("cannot patch %s: %w", p.source.name, err)
	}
	mode := cmp.Or(source.mode, source.before.stamp.Mode)
	target.exists, target.content, target.mode = true, text, cmp.Or(p.Mode(mode), source.mode)
	if !p.moves() {
		return "Updated " + p.target.name + ".", nil
	}
	entry, err := set.open(p.entry)
	if err != nil {
		return "", err
	}
	target.mode, target.origin = cmp.Or(target.mode, mode), source
	entry.exists, entry.content, entry.mode = false, "", 0
	return "Moved " + p.source.name + " to " + p.target.name + ".", nil
}
