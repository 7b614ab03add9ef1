package sandbox

import (
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/efr-dev/efr/internal/rules"
)

func named(report Report, status Status) (names []string) {
	for _, f := range report.Findings {
		if f.Status == status {
			names = append(names, f.Name)
		}
	}
	return names
}

func TestCheckTriesEachPromise(t *testing.T) {
	everywhere(t, func(t *testing.T, f *fixture) {
		report := f.manager.Check(t.Context(), 1)
		if !report.Usable() || len(named(report, Holds)) < len(promises(0)) {
			t.Errorf("got %+v", report)
		}
		for _, finding := range report.Findings {
			if strings.Contains(finding.Detail, "not shown") {
				t.Errorf("%s: %s", finding.Name, finding.Detail)
			}
		}
		if weaker := named(report, Weaker); slices.Contains(weaker, "Unix sockets") != (f.manager.abi < fullABI) ||
			slices.Contains(weaker, "launcher") != f.manager.alwaysFresh {
			t.Errorf("weaker: %q", weaker)
		}
		if left := entriesOf(f.path(".local/share/efr/sandbox/boxes"), fs.ModeDir); slices.ContainsFunc(left, func(dir string) bool { return strings.Contains(dir, "check-") }) {
			t.Errorf("left behind: %q", left)
		}
	})
}

func TestCheckFindsALayerThatDoesNotHold(t *testing.T) {
	f := newFixture(t, usual)
	if report := f.manager.Check(t.Context(), 99); !slices.Equal(named(report, Broken), []string{"Landlock"}) {
		t.Errorf("got %+v", report)
	}
	f.manager.abi = 0 // a held call gets no Landlock then
	trial := trial{box: f.box, places: rules.NewPlaces(f.layout)}
	if finding, err := trial.try(t.Context(), promise{probe: "write", arg: "file", held: true}); err != nil || finding.Status != Broken {
		t.Errorf("got %+v, %v", finding, err)
	}
}

func TestNamespaceFix(t *testing.T) {
	for file, want := range map[string]string{
		"/proc/sys/kernel/apparmor_restrict_unprivileged_userns=1": "AppArmor",
		"/proc/sys/kernel/apparmor_restrict_unprivileged_userns=0": "see why",
		"/proc/sys/user/max_user_namespaces=0":                     "max_user_namespaces",
		"/.dockerenv=":                                             "container",
	} {
		contains(t, namespaceFix(func(path string) (string, bool) { return strings.CutPrefix(file, path+"=") }), want)
	}
}
