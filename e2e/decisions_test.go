package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
)

// TestDecisionsOfTheOutsideCases puts decisions.tsv to efr explain, in the home that fixture.sh makes. A
// row holds what cautious, auto and full must decide, and a line or a batch request. No row is ever run.
func TestDecisionsOfTheOutsideCases(t *testing.T) { checkDecisions(t, rig.Case(t, "")) }

func TestDecisions(t *testing.T) {
	dir, err := filepath.Abs("testdata/decisions")
	rig.Must(t, err)
	checkDecisions(t, dir)
}

// checkDecisions decides the rows of a folder's tables, in the home that its fixture builds. It runs none.
func checkDecisions(t *testing.T, dir string) {
	t.Parallel()
	home := rig.NewHome(t)
	var calls []string
	wanted := map[string][]string{}
	for row := range strings.Lines(home.Read(dir+"/decisions.tsv") + "\n" + home.Read(dir+"/exits.tsv") + "\n" + home.Read(dir+"/closed.tsv")) {
		if row = strings.TrimSuffix(row, "\n"); row == "" || row[0] == '#' {
			continue
		}
		fields := strings.SplitN(row, "\t", 4)
		manual, call := "ask|local", fields[3]
		if fields[0] == "deny" {
			manual = "deny"
		}
		for mode, want := range map[string]string{"manual": manual, "cautious": fields[0], "auto": fields[1], "full": fields[2]} {
			wanted[mode] = append(wanted[mode], want)
		}
		if !strings.HasPrefix(call, `{"`) {
			request, err := json.Marshal(map[string]string{"line": call})
			rig.Must(t, err)
			call = string(request)
		}
		calls = append(calls, call)
	}
	if len(calls) == 0 {
		t.Fatal("decisions.tsv has no rows")
	}
	t.Logf("%d rows", len(calls))

	rig.Must(t, os.RemoveAll(home.Dir)) // the fixture wants an empty home
	rig.Must(t, os.Mkdir(home.Dir, 0o755))
	home.Sh("", "sh "+dir+"/fixture.sh .")
	rig.Must(t, rig.PrepareHome(home.Dir))
	home.MustEfr("p/app", "project", "add")

	for mode, wants := range wanted {
		cmd := home.Command("p/app", "efr", "explain", "--batch", "--mode", mode)
		cmd.Stdin = strings.NewReader(strings.Join(calls, "\n"))
		answers := json.NewDecoder(strings.NewReader(home.Run(cmd).Stdout))
		for i, want := range wants {
			var got struct {
				Decision, Error string
				LocalOnly       bool `json:"local_only"`
				Reasons         []string
			}
			rig.Must(t, answers.Decode(&got))
			if got.LocalOnly {
				got.Decision = "local"
			}
			if got.Error != "" || !slices.Contains(strings.Split(want, "|"), got.Decision) {
				t.Errorf("%s: %s is %+v, want %s", mode, calls[i], got, want)
			}
		}
	}
}
