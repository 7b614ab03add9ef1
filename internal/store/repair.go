package store

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

var errDamaged = errors.New("it is damaged")

// guarded turns what bbolt does at a damaged page, a panic or a fault, into an error.
func guarded(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: a page cannot be read", errDamaged)
			slog.Error("read the database", "cause", cause)
		}
	}()
	return f()
}

// view and update run a transaction. After a repair they run it a second time.
func (s *Store) view(f func(*bbolt.Tx) error) error { return s.transact((*bbolt.DB).View, f) }

func (s *Store) update(f func(*bbolt.Tx) error) error { return s.transact((*bbolt.DB).Update, f) }

func (s *Store) transact(run func(*bbolt.DB, func(*bbolt.Tx) error) error, f func(*bbolt.Tx) error) error {
	try := func() (*bbolt.DB, error) {
		s.replacing.RLock()
		defer s.replacing.RUnlock()
		return s.db, guarded(func() error { return run(s.db, f) })
	}
	db, err := try()
	if errors.Is(err, errDamaged) {
		if err = s.repair(db, err); err == nil {
			_, err = try()
		}
	}
	return err
}

// Damage says that the log was found damaged since it was opened, and what became of it. Else it is "".
func (s *Store) Damage() string {
	s.replacing.RLock()
	defer s.replacing.RUnlock()
	return s.damage
}

// repair sets the file aside, and makes a new one of the events that can be read. The old handle is never
// closed: a panic may have left its locks taken.
func (s *Store) repair(damaged *bbolt.DB, cause error) error {
	s.replacing.Lock()
	defer s.replacing.Unlock()
	if s.db != damaged {
		return nil // another reader has been first
	}
	aside := s.path + ".damaged-" + time.Now().Format("20060102-150405.000")
	data, err := os.ReadFile(s.path)
	if err = cmp.Or(err, os.Rename(s.path, aside)); err != nil {
		return fmt.Errorf("%w, and cannot be set aside: %w", cause, err)
	}
	events := withoutOpenQuestions(salvage(data))
	if err := s.open(); err != nil {
		return fmt.Errorf("%w; it is now %s, and a new one cannot be made: %w", cause, aside, err)
	}
	s.damage = fmt.Sprintf("the log %s was damaged, and is now %s; %d events were saved from it, the terminals' choices were not, and efr undo is not affected",
		s.path, aside, len(events))
	slog.Error(s.damage, "cause", cause)
	return s.db.Update(func(tx *bbolt.Tx) error {
		for _, event := range events {
			s.SkipTurns(event.Turn)
			if err := cmp.Or(tx.Bucket(eventsBucket).SetSequence(event.Seq-1), put(tx, event)); err != nil {
				return err
			}
		}
		return nil
	})
}

// withoutOpenQuestions drops the questions whose answers may be among what was lost, so that no call runs twice.
func withoutOpenQuestions(events []*efrv1.Event) []*efrv1.Event {
	answered := map[string]bool{}
	for _, event := range events {
		answered[event.GetAnswered().GetQuestionId()] = true
	}
	return slices.DeleteFunc(events, func(e *efrv1.Event) bool { return e.GetQuestion() != nil && !answered[e.GetQuestion().Id] })
}

// salvage returns the events in the leaf pages of a bbolt file, in order. It follows no pointer from one
// page to another, so a damaged page costs only its own events.
func salvage(file []byte) []*efrv1.Event {
	const smallestPage = 4 << 10
	found := map[uint64]*efrv1.Event{}
	for at := 0; at < len(file); at += smallestPage {
		readLeaf(file[at:], found, true)
	}
	return slices.SortedFunc(maps.Values(found), func(a, b *efrv1.Event) int { return cmp.Compare(a.Seq, b.Seq) })
}

// readLeaf reads a page if it is a leaf. A small bucket is such a page within a value of the outer one.
func readLeaf(page []byte, into map[uint64]*efrv1.Event, outer bool) {
	const headerSize, elementSize, leafFlag, bucketFlag, bucketHeaderSize = 16, 16, 2, 1, 16
	if len(page) < headerSize || binary.NativeEndian.Uint16(page[8:]) != leafFlag {
		return
	}
	for i := range int(binary.NativeEndian.Uint16(page[10:])) {
		element := page[min(headerSize+i*elementSize, len(page)):]
		if len(element) < elementSize {
			return
		}
		field := func(n int) int { return int(binary.NativeEndian.Uint32(element[4*n:])) }
		flags, keyAt, keySize, valueSize := field(0), field(1), field(2), field(3)
		if keyAt+keySize+valueSize > len(element) {
			return
		}
		name, value := element[keyAt:][:keySize], element[keyAt+keySize:][:valueSize]
		if flags == bucketFlag && outer && len(value) > bucketHeaderSize {
			readLeaf(value[bucketHeaderSize:], into, false)
		} else if event := (&efrv1.Event{}); keySize == 8 && proto.Unmarshal(value, event) == nil && event.Kind != nil && event.Seq == number(name) && event.Seq > 0 {
			into[event.Seq] = event
		}
	}
}
