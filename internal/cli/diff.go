package cli

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/screen"
)

func newDiffCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "diff [PATH...]", Short: "Show what the last turn here changed"}
	req := &efrv1.DiffRequest{}
	turnFlag(cmd, &req.Turn, "efr undo --list")
	raw := cmd.Flags().Bool("raw", false, "write control characters as they are, to a file or a pipe")
	stat := cmd.Flags().Bool("stat", false, "show only how many lines of each file changed")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if req.Paths, err = absolutePaths(args); err != nil {
			return err
		}
		client, err := dial(a, efrv1.NewUndoServiceClient)
		if err != nil {
			return err
		}
		req.Caller = a.caller()
		stream, err := client.Diff(cmd.Context(), req)
		if err != nil {
			return err
		}
		render := safePatch
		var counts diffStat
		switch {
		case *stat:
			render = counts.count
		case term.IsTerminal(int(os.Stdout.Fd())):
			render = a.style().Diff
		case *raw:
			render = func(diff string) string { return diff }
		}
		for part, err := range received(stream) {
			if err != nil {
				return err
			}
			if _, err := fmt.Print(render(string(part.GetDiff()))); err != nil {
				return err
			}
			if turn := part.GetTurn(); turn.GetGit() {
				a.warnf("turn %d changed git's state, which a diff does not show; efr undo --dry-run --turn %[1]d does", turn.GetTurn())
			}
		}
		if *stat {
			return a.printTable(counts.rows())
		}
		return nil
	}
	return cmd
}

// diffStat counts the lines of a diff in git's form, by file.
type diffStat struct {
	files []fileStat
	// inHunk says that the file's heading is over.
	inHunk bool
}

type fileStat struct {
	name           string
	added, removed int
}

// count takes a part of the diff, and returns nothing to print.
func (d *diffStat) count(diff string) string {
	for line := range strings.Lines(diff) {
		switch names, starts := strings.CutPrefix(line, "diff --git "); {
		case starts: // the name stands twice, as a/NAME and b/NAME
			d.files, d.inHunk = append(d.files, fileStat{name: strings.Replace(strings.TrimSpace(names[len(names)/2:]), "b/", "", 1)}), false
		case !d.inHunk && strings.HasPrefix(line, "rename from "):
			d.files[len(d.files)-1].name = strings.TrimSpace(strings.TrimPrefix(line, "rename from ")) + " =>"
		case !d.inHunk && strings.HasPrefix(line, "rename to "):
			d.files[len(d.files)-1].name += " " + strings.TrimSpace(strings.TrimPrefix(line, "rename to "))
		case !d.inHunk:
			d.inHunk = strings.HasPrefix(line, "@@") && len(d.files) > 0
		case line[0] == '+':
			d.files[len(d.files)-1].added++
		case line[0] == '-':
			d.files[len(d.files)-1].removed++
		}
	}
	return ""
}

func (d *diffStat) rows() (rows [][]string) {
	total := fileStat{name: plural(len(d.files), "file") + " changed"}
	for _, f := range d.files {
		total.added, total.removed = total.added+f.added, total.removed+f.removed
	}
	for _, f := range append(d.files, total) {
		rows = append(rows, []string{f.name, "+" + strconv.Itoa(f.added), "-" + strconv.Itoa(f.removed)})
	}
	return rows
}

// safePatch spells out control characters, since a pipe may end in a terminal. It keeps CRLF, so that
// git can apply the patch.
func safePatch(diff string) string {
	lines := strings.Split(diff, "\r\n")
	for i, line := range lines {
		lines[i] = screen.Text(line)
	}
	return strings.Join(lines, "\r\n")
}
