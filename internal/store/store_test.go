package store

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/proto"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

const (
	first  = "aaaaaaaaaaaa"
	second = "bbbbbbbbbbbb"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openAt(t testing.TB, path string) *Store {
	t.Helper()
	s, err := Open(path)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func fresh(t testing.TB) *Store { return openAt(t, filepath.Join(t.TempDir(), "efr.db")) }

func started(conversation, turn string, origin efrv1.Origin) *efrv1.Event {
	return &efrv1.Event{Conversation: conversation, TurnId: turn, Turn: 7, Kind: &efrv1.Event_TurnStarted{
		TurnStarted: &efrv1.TurnStarted{Prompt: "a title\nand more", Origin: origin, Settings: &efrv1.Settings{}},
	}}
}

func notice(conversation, turn, text string) *efrv1.Event {
	return &efrv1.Event{Conversation: conversation, TurnId: turn, Kind: &efrv1.Event_Notice{Notice: &efrv1.Notice{Text: text}}}
}

func collect(t testing.TB, events Events) (list []*efrv1.Event) {
	t.Helper()
	for event, err := range events {
		must(t, err)
		list = append(list, event)
	}
	return list
}

func seqs(t testing.TB, events Events) (list []uint64) {
	t.Helper()
	for _, event := range collect(t, events) {
		list = append(list, event.Seq)
	}
	return list
}

func TestConversationsKeepTheirOwnEventsAcrossBatches(t *testing.T) {
	s := fresh(t)
	var events []*efrv1.Event
	want := map[string][]uint64{}
	for i := range 3*batchEvents + 1 {
		conversation := []string{first, second}[i%2]
		events = append(events, notice(conversation, "", ""))
		want[conversation], want[""] = append(want[conversation], uint64(i+1)), append(want[""], uint64(i+1))
	}
	must(t, s.Append(events...))
	for conversation, own := range want {
		if got := seqs(t, s.After(conversation, own[2])); !slices.Equal(got, own[3:]) {
			t.Errorf("After(%q) = %v", conversation, got)
		}
		slices.Reverse(own)
		if got := seqs(t, s.Back(conversation)); !slices.Equal(got, own) {
			t.Errorf("Back(%q) = %v", conversation, got)
		}
	}
}

func TestADialogueLeavesOutTurnsWithNoModel(t *testing.T) {
	s := fresh(t)
	undone := &efrv1.Event{Conversation: first, Kind: &efrv1.Event_Undone{Undone: &efrv1.Undone{}}}
	must(t, s.Append(
		started(first, "model", efrv1.Origin_ORIGIN_TERMINAL), started(first, "run", efrv1.Origin_ORIGIN_RUN),
		notice(first, "run", ""), notice(first, "model", ""), undone))
	if got := seqs(t, s.DialogueBack(first)); !slices.Equal(got, []uint64{5, 4, 1}) {
		t.Errorf("the dialogue is %v", got)
	}
}

func TestAFailedAppendStoresAndShowsNothing(t *testing.T) {
	s := fresh(t)
	feed := s.Follow(first, 0)
	defer feed.Close()
	if err := s.Append(notice(first, "", "fine"), notice(first, "", "\xff")); err == nil {
		t.Fatal("an event that cannot be encoded was taken")
	}
	must(t, feed.Drain(func(event *efrv1.Event) error { t.Errorf("got %v", event); return nil }))
}

func TestAFollowerGetsEachStoredEventOnceInOrder(t *testing.T) {
	const count = 300
	s := fresh(t)
	big := strings.Repeat("x", 64<<10) // enough to overflow the queue of a follower that waits
	done := make(chan struct{})
	var group sync.WaitGroup
	for _, late := range []bool{false, true} {
		feed, err := s.FollowNew(first)
		must(t, err)
		group.Go(func() {
			defer feed.Close()
			if late {
				<-done
			}
			var last uint64
			err := feed.Until(context.Background(), done, func(event *efrv1.Event) error {
				// A live event names the stored one that it precedes.
				if next := strconv.FormatUint(last+1, 10); (event.Seq == 0 && event.GetNotice().Text != next) || (event.Seq != 0 && event.Seq != last+1) {
					t.Errorf("after %d came %d %.9q", last, event.Seq, event.GetNotice().Text)
				}
				last = max(last, event.Seq)
				return nil
			})
			if err != nil || last != count {
				t.Errorf("the feed ended at %d: %v", last, err)
			}
		})
	}
	for i := range count {
		s.Publish(notice(first, "", strconv.Itoa(i+1)))
		must(t, s.Append(notice(first, "", big)))
	}
	close(done)
	group.Wait()
}

// The files in testdata/v1 were written by the first release, and must open whole in every later one.
func TestTheFirstReleasesFilesOpen(t *testing.T) {
	packed, err := os.ReadFile("testdata/v1/efr.db.gz")
	must(t, err)
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	data, err := io.ReadAll(unpacked)
	must(t, err)
	path := filepath.Join(t.TempDir(), "efr.db")
	must(t, os.WriteFile(path, data, 0o600))
	s := openAt(t, path)

	terminal, err := s.Terminal("test")
	must(t, err)
	questions, err := s.Questions()
	must(t, err)
	conversations, err := s.Conversations("")
	must(t, err)
	if terminal.Mode != efrv1.Mode_MODE_CAUTIOUS || len(questions) != 1 || questions[0].GetQuestion().Summary != "mkdir made" ||
		len(conversations) != 1 || conversations[0].Id != terminal.Conversation || conversations[0].Turns != 2 || s.NextTurn() != 3 {
		t.Errorf("got %+v, %v and %v", terminal, questions, conversations)
	}

	text, err := os.ReadFile("testdata/v1/export.json")
	must(t, err)
	export, err := ReadExport(text)
	must(t, err)
	stored := collect(t, s.After(terminal.Conversation, 0))
	if len(stored) < 10 || !slices.EqualFunc(stored, export.Events, func(a, b *efrv1.Event) bool { return proto.Equal(Portable(a, nil), b) }) {
		t.Errorf("the database has %d events, and its export has %d others", len(stored), len(export.Events))
	}
}
