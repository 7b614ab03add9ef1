package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

// closingLines tell the user what the turn did that they may not have seen.
func (t *Turn) closingLines() (lines []string, changes string) {
	changed, err := t.Snapshots.Changed(t.Number)
	if err != nil {
		lines = append(lines, "efr cannot tell which files this turn changed: "+err.Error())
	} else if t.wentInSteps.Load() {
		changes = fmt.Sprintf("its changes are recorded in steps, from turn %d on; efr undo --list shows them", t.Number)
		lines = append(lines, changes)
	} else if changes = changed.String(); changes != "" {
		lines = append(lines, changes)
	}
	var later []string
	for _, file := range changed.Files {
		if rel, inside := strings.CutPrefix(file, t.Started.Project+"/"); inside && t.Started.Project != "" && rules.RunsCodeLater(rel) {
			later = append(later, rel)
		}
	}
	if len(later) > 0 {
		lines = append(lines, "changed files that run code later: "+list(later))
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if seen := distinct(t.letThrough); len(seen) == 1 {
		lines = append(lines, "efr saw 1 action that full mode let through: "+seen[0])
	} else if len(seen) > 1 {
		lines = append(lines, fmt.Sprintf("efr saw %d actions that full mode let through: %s", len(seen), list(seen)))
	}
	if unanswered := t.panel.Unanswered(); len(unanswered) > 0 {
		lines = append(lines, "did not run, since nobody answered in time: "+list(unanswered))
	}
	return lines, changes
}

func distinct(items []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}

func list(items []string) string {
	const most = 10
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}
