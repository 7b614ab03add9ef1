package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/screen"
)

// coverageOf asks what the snapshots of a project leave out. It is nil if efrd does not say, as to a tool call.
func (a *app) coverageOf(ctx context.Context, root string) *efrv1.CoverageResponse {
	undo, err := dial(a, efrv1.NewUndoServiceClient)
	if err != nil || root == "" {
		return nil
	}
	coverage, _ := undo.Coverage(ctx, &efrv1.CoverageRequest{Root: []byte(root)})
	return coverage
}

// coverageRows names it, with what no build makes again first.
func coverageRows(coverage *efrv1.CoverageResponse, root string) (rows [][]string) {
	const shown = 5
	var lost, built []string
	for _, left := range coverage.GetLeftOut() {
		name := string(left.GetPath())
		if rel, err := filepath.Rel(root, name); err == nil && filepath.IsLocal(rel) {
			name = rel
		}
		if left.GetRebuildable() {
			built = append(built, screen.Line(name))
		} else {
			lost = append(lost, screen.Line(name)+": "+left.GetReason())
		}
	}
	shorten := func(items []string) []string {
		if len(items) > shown {
			return append(items[:shown], fmt.Sprintf("and %d more", len(items)-shown))
		}
		return items
	}
	lines := shorten(lost)
	if len(built) > 0 {
		lines = append(lines, "build output: "+strings.Join(shorten(built), ", "))
	}
	if coverage.GetPending() {
		lines = []string{"efrd is still looking at the project; efr status will say"}
	}
	title := "undo leaves out"
	for _, line := range lines {
		rows, title = append(rows, []string{title, line}), ""
	}
	if n := coverage.GetUnwatchedFolders(); n > 0 {
		rows = append(rows, []string{"watch limit", fmt.Sprintf(
			"reached, so each snapshot lists %s; raise fs.inotify.max_user_watches and max_user_instances, then run efr daemon restart", plural(int(n), "folder"))})
	}
	return rows
}

// nameLeftOut tells of a project that has just been registered.
func (a *app) nameLeftOut(ctx context.Context, root string) {
	for _, row := range coverageRows(a.coverageOf(ctx, root), root) {
		a.printf("%-15s  %s\n", row[0], row[1])
	}
}
