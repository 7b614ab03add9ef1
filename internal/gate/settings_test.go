package gate

import (
	"os"
	"testing"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/rules"
)

func TestAFullTurnHoldsOnlyWhatLoosens(t *testing.T) {
	paths := config.Paths{Home: t.TempDir(), Config: t.TempDir()}
	settings := NewSettings(paths, func(Setup) {})
	write := func(mode string) {
		if err := os.WriteFile(paths.ConfigFile(), []byte("[permissions]\nmode = '"+mode+"'\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	expect := func(when string, want rules.Mode) {
		t.Helper()
		if setup, err := settings.Current(); err != nil || setup.Config.Permissions.Mode != want {
			t.Errorf("%s: want %v in force, got %+v, %v", when, want, setup.Config, err)
		}
	}
	write("auto")
	release := settings.holdDuring()
	expect("a change before the turn", rules.Auto)
	write("manual")
	expect("a tighter one in the turn", rules.Manual)
	settings.approved(func() { write("cautious") })
	expect("a looser one that the user approved", rules.Cautious)
	write("auto")
	release()
	expect("a looser one, as the turn's last act", rules.Cautious)
	settings.approved(func() { write("auto") })
	expect("an approved one on top of a held one", rules.Cautious)
	if err := settings.Reload(); err != nil {
		t.Fatal(err)
	}
	expect("after a reload", rules.Auto)
}
