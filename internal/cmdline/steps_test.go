package cmdline

import (
	"maps"
	"testing"

	"github.com/efr-dev/efr/internal/cmdline/programs"
)

func TestEveryStepThatARowNamesExists(t *testing.T) {
	unused := maps.Clone(steps)
	var check func(rows []programs.Row)
	check = func(rows []programs.Row) {
		for _, row := range rows {
			for _, name := range []programs.StepName{row.First, row.Then} {
				delete(unused, name)
				if name != "" && steps[name] == nil {
					t.Errorf("%s: there is no step %q", row.Names, name)
				}
			}
			if row.Prints != "" && printers[row.Prints] == nil {
				t.Errorf("%s: there is no printer %q", row.Names, row.Prints)
			}
			check(row.Verbs)
		}
	}
	for _, f := range programs.Families() {
		check(f.Programs)
	}
	for name := range unused {
		t.Errorf("no row names the step %q", name)
	}
}
