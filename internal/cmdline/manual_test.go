package cmdline

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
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

func manualRows(prefix string, programs []program) (rows []string) {
	code := func(prefix string, words []string) string {
		return "`" + prefix + strings.Join(words, "`, `"+prefix) + "`"
	}
	for _, p := range programs {
		var asks, limits []string
		for text := range strings.FieldsSeq(p.options) {
			if names, role, _ := strings.Cut(strings.TrimSuffix(text, "!"), "="); strings.HasSuffix(text, "!") || role == "write" {
				asks = append(asks, strings.Split(names, ",")...)
			}
		}
		if p.only != "" {
			limits = append(limits, p.only)
		}
		if len(asks) > 0 {
			limits = append(limits, "not with "+code("", asks))
		}
		if p.is >= readOnly && len(p.does) == 0 {
			rows = append(rows, fmt.Sprintf("| %s | %s |", code(prefix, strings.Fields(p.names)), strings.Join(limits, "; ")))
		}
		if verbs := manualRows(p.names+" ", p.verbs); len(verbs) > 0 && len(limits) > 0 {
			rows = slices.Concat(rows, []string{fmt.Sprintf("| `%s`, before the subcommand | %s |", p.names, limits[0])}, verbs)
		} else {
			rows = append(rows, verbs...)
		}
	}
	return rows
}

func TestManualIsCurrent(t *testing.T) {
	page := manualHead
	for _, f := range families() {
		if rows := manualRows("", f.programs); len(rows) > 0 {
			page += "\n## " + f.title + "\n\n| Command | Read-only |\n|---|---|\n" + strings.Join(rows, "\n") + "\n"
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
	var check func(programs []program, seen map[string]bool)
	check = func(programs []program, seen map[string]bool) {
		for _, p := range programs {
			s := compile(&p)
			roles := slices.Clone(s.roles)
			for _, o := range s.option {
				roles = append(roles, o.role)
			}
			for _, role := range roles {
				if _, isAccess := accesses[role]; !isAccess && role != "" && !setOf("text path names code script url cd command")[role] {
					t.Errorf("%s: unknown role %q", p.names, role)
				}
			}
			for name := range strings.FieldsSeq(p.names) {
				if seen[name] {
					t.Errorf("%s has two rows", name)
				}
				seen[name] = true
			}
			check(p.verbs, map[string]bool{})
		}
	}
	seen := map[string]bool{}
	for _, f := range families() {
		check(f.programs, seen)
	}
}
