package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

func filledLog(t *testing.T, turns int) (path string, conversations []string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "efr.db")
	log, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	conversations = []string{NewID(), NewID()}
	var events []*efrv1.Event
	for i := range turns {
		started := &efrv1.TurnStarted{Prompt: fmt.Sprintf("prompt of %s %s", conversations[i%2], strings.Repeat("x", 500))}
		events = append(events, &efrv1.Event{Conversation: conversations[i%2], TurnId: NewID(), Turn: uint64(i + 1), Kind: &efrv1.Event_TurnStarted{TurnStarted: started}})
	}
	if err := errors.Join(log.Append(events...), log.Close()); err != nil {
		t.Fatal(err)
	}
	return path, conversations
}

func countEvents(t *testing.T, log *Store) (count int) {
	t.Helper()
	for _, err := range log.After("", 0) {
		count++
		if err != nil {
			t.Fatal(err)
		}
	}
	return count
}

func TestADamagedLogIsSetAsideAndItsEventsAreSaved(t *testing.T) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	// bbolt writes its buckets in any order, so the damage is placed by where the events lie.
	amidEvents := func(data []byte) int { return bytes.Index(data, []byte("prompt of"))&^4095 + 80<<10 }
	for name, damage := range map[string]func([]byte) []byte{
		"cut short":           func(data []byte) []byte { return data[:amidEvents(data)] },
		"cut within a page":   func(data []byte) []byte { return data[:amidEvents(data)+1001] },
		"zeros at its start":  func(data []byte) []byte { clear(data[:8<<10]); return data },
		"zeros in its middle": func(data []byte) []byte { clear(data[amidEvents(data):][:40<<10]); return data },
	} {
		path, conversations := filledLog(t, 400)
		data, err := os.ReadFile(path)
		if err = cmp.Or(err, os.WriteFile(path, damage(data), 0o600)); err != nil {
			t.Fatal(err)
		}
		log, err := Open(path)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		saved := countEvents(t, log)
		aside, _ := filepath.Glob(path + ".damaged-*")
		if saved < 10 || len(aside) != 1 || !strings.Contains(log.Damage(), aside[0]) {
			t.Errorf("%s: %d events are saved, %q set aside, and the user is told %q", name, saved, aside, log.Damage())
		}
		if err := errors.Join(log.Append(&efrv1.Event{Conversation: conversations[0]}), log.Close()); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestADeletedConversationIsGoneFromTheFile(t *testing.T) {
	path, conversations := filledLog(t, 40)
	log, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	err = log.Delete(conversations[0])
	data, readErr := os.ReadFile(path)
	if err = cmp.Or(err, readErr); err != nil || countEvents(t, log) != 20 || bytes.Contains(data, []byte(conversations[0])) {
		t.Errorf("%d events are left, %v", countEvents(t, log), err)
	}
}

func FuzzSalvage(f *testing.F) {
	f.Add([]byte("\x02\x00\x00\x00\x00\x00\x00\x00\x02\x00\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x10\x00\x00\x00\x08\x00\x00\x00\x05\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01\x08\x01\xa2\x01\x00"))
	f.Fuzz(func(t *testing.T, file []byte) {
		for _, event := range salvage(file) {
			if event.Seq == 0 || event.Kind == nil {
				t.Errorf("it saved %v", event)
			}
		}
	})
}
