package gate

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/snapshot"
	"github.com/efr-dev/efr/internal/store"
)

// loggedTurn also returns a function that lists the notices in the turn's log.
func loggedTurn(t *testing.T) (*Turn, func() []string) {
	t.Helper()
	log, err := store.Open(filepath.Join(t.TempDir(), "efr.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = log.Close() })
	snapshots, err := snapshot.Open(t.TempDir(), snapshot.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = snapshots.Close() })
	turn := (&Gate{Log: log, Snapshots: snapshots}).Begin(Start{
		ID: store.NewID(), Conversation: &Conversation{ID: store.NewID()},
		Started: &efrv1.TurnStarted{Settings: &efrv1.Settings{}}, Setup: Setup{Config: config.Default()},
	})
	return turn, func() (notices []string) {
		for event, err := range log.After(turn.Conversation.ID, 0) {
			if err != nil {
				t.Fatal(err)
			}
			notices = append(notices, event.GetNotice().GetText())
		}
		return notices
	}
}

func TestAResultIsStoredThoughNothingFollowsIt(t *testing.T) {
	turn, stored := loggedTurn(t)
	turn.Stage(turn.Main, Notice("result", false))
	turn.commitSoon()
	for deadline := time.Now().Add(time.Minute); len(stored()) == 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the result is not in the log")
		}
	}
}

func TestCommitsKeepTheirOrder(t *testing.T) {
	turn, stored := loggedTurn(t)
	want := []string{"a", "b", "c", "d", "e", "f"}
	for _, text := range want[:len(want)-1] {
		turn.Stage(turn.Main, Notice(text, false))
		turn.commitBehind()
	}
	if err := turn.Commit(turn.Main, Notice("f", false)); err != nil || !slices.Equal(stored(), want) {
		t.Errorf("stored %q, %v; want %q", stored(), err, want)
	}
}

func TestNothingIsStoredAfterALostCommit(t *testing.T) {
	turn, stored := loggedTurn(t)
	// The log refuses a question with no id.
	turn.Stage(turn.Main, &efrv1.Event{Kind: &efrv1.Event_Question{Question: &efrv1.Question{}}})
	turn.commitBehind()
	turn.Stage(turn.Main, Notice("start", false))
	if turn.commitBehind().wait() == nil || turn.Commit(turn.Main, Notice("result", false)) == nil || stored() != nil {
		t.Errorf("want both later commits to fail; the log has %q", stored())
	}
	ended := &efrv1.TurnEnded{Ending: efrv1.Ending_ENDING_DONE}
	if err := turn.End(ended); err != nil || ended.Ending != efrv1.Ending_ENDING_FAILED || len(stored()) != 1 {
		t.Errorf("want only a failed end in the log; got %v, %v and %d events", ended, err, len(stored()))
	}
}
