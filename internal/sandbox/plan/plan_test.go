package plan

import (
	"errors"
	"slices"
	"testing"

	"github.com/efr-dev/efr/internal/sandbox/wire"
)

func TestALandlockedLineOnlyReadsWhatIsUnmasked(t *testing.T) {
	hold := Access{Hidden: []string{"/h/notes/diary"}, Revealed: []string{"/h/notes"}}
	all := Landlocked(hold, Kernel{ABI: SocketABI}).Landlock.Rules
	at := slices.IndexFunc(all, func(rule wire.Rule) bool { return rule.Path == "/h/notes" })
	if at < 0 || all[at].Access != readRights || !slices.Equal(all[at].Except, hold.Hidden) {
		t.Errorf("the rules are %+v", all)
	}
}

func TestAKernelWithoutLandlockIsAskedForNoRights(t *testing.T) {
	launch := Landlocked(Access{}, Kernel{})
	if launch.Landlock.Handled != 0 || len(launch.Filter) == 0 {
		t.Errorf("it handles %#x, with a filter of %d bytes", launch.Landlock.Handled, len(launch.Filter))
	}
}

func TestAFilterThatCannotBeBuiltIsNeverLeftOut(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("the plan went on")
		}
	}()
	must("", errors.New("no such machine"))
}
