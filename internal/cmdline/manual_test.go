package cmdline

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/efr-dev/efr/internal/cmdline/programs"
)

var update = flag.Bool("update", false, "write docs/read-only-commands.md from the table")

const manualPage = "../../docs/read-only-commands.md"

const manualHead = `# Read-only commands

In ` + "`cautious`" + `, a line of these commands runs with no question. Its output may go into the project or
` + "`$SCRATCH`" + `. An option in the last column makes the command ask, in any spelling.

- Any installed program is read-only with nothing but ` + "`--version` or `--help`" + `.
- A wrapper is read-only if the command that it starts is.
- A program in the project, in ` + "`$SCRATCH`" + ` or off ` + "`$PATH`" + ` is never read-only, whatever its name.
- Neither is a command under a variable that changes which code runs, such as ` + "`PATH`, `LD_PRELOAD` or `GIT_DIR`" + `.
- What a command reads is judged by itself: see [Modes](modes.md).

This page is made from the table in ` + "`internal/cmdline`" + ` by ` + "`go test ./internal/cmdline -run Manual -update`" + `.
`

func manualRows(prefix string, table []programs.Row) (rows []string) {
	code := func(prefix string, words []string) string {
		return "`" + prefix + strings.Join(words, "`, `"+prefix) + "`"
	}
	for _, p := range table {
		var asks, limits []string
		for text := range strings.FieldsSeq(p.Options) {
			if names, role, _ := strings.Cut(strings.TrimSuffix(text, "!"), "="); strings.HasSuffix(text, "!") || role == "write" {
				asks = append(asks, strings.Split(names, ",")...)
			}
		}
		if p.Only != "" {
			limits = append(limits, p.Only)
		}
		if len(asks) > 0 {
			limits = append(limits, "not with "+code("", asks))
		}
		if p.Is >= programs.ReadOnly && len(p.Does) == 0 {
			rows = append(rows, fmt.Sprintf("| %s | %s |", code(prefix, strings.Fields(p.Names)), strings.Join(limits, "; ")))
		}
		if verbs := manualRows(p.Names+" ", p.Verbs); len(verbs) > 0 && len(limits) > 0 {
			rows = slices.Concat(rows, []string{fmt.Sprintf("| `%s`, before the subcommand | %s |", p.Names, limits[0])}, verbs)
		} else {
			rows = append(rows, verbs...)
		}
	}
	return rows
}

func TestManualIsCurrent(t *testing.T) {
	page := manualHead
	for _, f := range programs.Families() {
		if rows := manualRows("", f.Programs); len(rows) > 0 {
			page += "\n## " + f.Title + "\n\n| Command | Read-only |\n|---|---|\n" + strings.Join(rows, "\n") + "\n"
		}
	}
	if *update {
		if err := os.WriteFile(manualPage, []byte(page), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if saved, err := os.ReadFile(manualPage); err != nil || string(saved) != page {
		t.Errorf("%s is not current (%v); run this test with -update", manualPage, err)
	}
}

// TestTableIsWellFormed catches a misspelt role, which would leave its operand unjudged.
func TestTableIsWellFormed(t *testing.T) {
	var check func(rows []programs.Row, seen map[string]bool)
	check = func(rows []programs.Row, seen map[string]bool) {
		for _, p := range rows {
			s := programs.Compile(&p)
			roles := slices.Clone(s.Roles)
			for _, o := range s.Option {
				roles = append(roles, o.Role)
			}
			for _, role := range roles {
				if _, isAccess := accesses[role]; !isAccess && role != "" && !setOf("text path names code script url cd command")[role] {
					t.Errorf("%s: unknown role %q", p.Names, role)
				}
			}
			for name := range strings.FieldsSeq(p.Names) {
				if seen[name] {
					t.Errorf("%s has two rows", name)
				}
				seen[name] = true
			}
			check(p.Verbs, map[string]bool{})
		}
	}
	seen := map[string]bool{}
	for _, f := range programs.Families() {
		check(f.Programs, seen)
	}
}
