package doctor

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/sandbox"
	"github.com/efr-dev/efr/internal/sandbox/plan"
)

func TestMain(m *testing.M) { rig.Main(m) }

func named(report Report, status Status) (names []string) {
	for _, f := range report.Findings {
		if f.Status == status {
			names = append(names, f.Name)
		}
	}
	return names
}

func newManager(t *testing.T) (*sandbox.Manager, string) {
	t.Helper()
	rig.NeedSandbox(t)
	dir, err := os.MkdirTemp(rig.TempRoot, "efr-")
	rig.Must(t, err)
	m := sandbox.NewManager(sandbox.Options{Dir: dir, Helper: rig.Bin("efr-sandbox")})
	t.Cleanup(func() { rig.Must(t, errors.Join(m.Close(), rig.RemoveAll(dir))) })
	return m, dir
}

func TestCheckTriesEachPromise(t *testing.T) {
	for _, abi := range []string{"2", "4", "6", "99"} {
		t.Run("ABI "+abi, func(t *testing.T) {
			t.Setenv("EFR_LANDLOCK_ABI", abi)
			m, dir := newManager(t)
			report := Check(t.Context(), m, 2)
			if !report.Usable() || len(named(report, Holds)) < len(promises(plan.Kernel{ABI: plan.SocketABI}, 0)) || len(named(report, Weaker)) > 0 {
				t.Errorf("got %+v", report)
			}
			for _, finding := range report.Findings {
				if strings.Contains(finding.Detail, "not shown") {
					t.Errorf("%s: %s", finding.Name, finding.Detail)
				}
			}
			if left, _ := filepath.Glob(filepath.Join(dir, "boxes/check-*")); len(left) > 0 {
				t.Errorf("left behind: %q", left)
			}
		})
	}
}

func TestCheckFindsALayerThatDoesNotHold(t *testing.T) {
	m, _ := newManager(t)
	if report := Check(t.Context(), m, 99); !slices.Equal(named(report, Broken), []string{"Landlock"}) {
		t.Errorf("got %+v", report)
	}
	box, home := m.TrialBox()
	places, err := makeTrialHome(home)
	rig.Must(t, err)
	// The project is writable, so a promise that it is not must be found broken.
	trial := trial{manager: m, box: box, places: places}
	if finding, err := trial.try(t.Context(), promise{probe: "write", arg: "file"}); err != nil || finding.Status != Broken {
		t.Errorf("got %+v, %v", finding, err)
	}
}
