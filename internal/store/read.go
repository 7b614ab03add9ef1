package store

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// A read takes this much in one transaction, so that a slow reader holds none: an open one would keep
// a writer from growing the file.
const (
	batchEvents = 128
	batchBytes  = 1 << 20
)

// Events is a run of events. It ends after an error.
type Events = iter.Seq2[*efrv1.Event, error]

// After returns a conversation's events with a greater seq, oldest first. An empty conversation
// stands for all.
func (s *Store) After(conversation string, seq uint64) Events {
	return s.scan(span{index: threadsBucket, conversation: conversation, from: seq})
}

// Back returns a conversation's events, latest first. An empty conversation stands for all.
func (s *Store) Back(conversation string) Events {
	return s.scan(span{index: threadsBucket, conversation: conversation, from: math.MaxUint64, back: true})
}

// DialogueBack is [Store.Back] without the turns that had no model, and those that a rewind dropped.
func (s *Store) DialogueBack(conversation string) Events {
	return WithoutRewound(s.scan(span{index: dialoguesBucket, conversation: conversation, from: math.MaxUint64, back: true}))
}

// WithoutRewound leaves the turns that a rewind dropped out of one conversation's events, latest first.
func WithoutRewound(back Events) Events {
	return func(yield func(*efrv1.Event, error) bool) {
		droppedFrom := uint64(math.MaxUint64)
		for event, err := range back {
			if err == nil && event.Turn >= droppedFrom {
				continue
			}
			if rewound := event.GetRewound(); rewound != nil {
				droppedFrom = rewound.BeforeTurn
			}
			if !yield(event, err) {
				return
			}
		}
	}
}

// span is the events beyond a seq, in one direction.
type span struct {
	index        []byte
	conversation string
	from         uint64
	back         bool
}

func (s *Store) scan(all span) Events {
	return func(yield func(*efrv1.Event, error) bool) {
		for rest := all; ; {
			var batch []*efrv1.Event
			if err := s.view(func(tx *bbolt.Tx) (err error) { batch, err = rest.read(tx); return err }); err != nil {
				yield(nil, err)
				return
			}
			if len(batch) == 0 {
				return
			}
			for _, event := range batch {
				rest.from = event.Seq
				if !yield(event, nil) {
					return
				}
			}
		}
	}
}

func (sp span) read(tx *bbolt.Tx) (batch []*efrv1.Event, err error) {
	bucket, start := sp.index, threadKey(sp.conversation, sp.from)
	if sp.conversation == "" {
		bucket, start = eventsBucket, key(sp.from)
	}
	prefix, cursor := start[:len(start)-8], tx.Bucket(bucket).Cursor()
	step := cursor.Next
	k, _ := cursor.Seek(start)
	switch {
	case sp.back && k == nil:
		step = cursor.Prev
		k, _ = cursor.Last()
	case sp.back:
		step = cursor.Prev
		k, _ = step()
	case bytes.Equal(k, start):
		k, _ = step()
	}
	for size := 0; k != nil && bytes.HasPrefix(k, prefix) && len(batch) < batchEvents && size < batchBytes; k, _ = step() {
		event, err := load(tx, k[len(prefix):])
		if err != nil {
			return nil, err
		}
		batch, size = append(batch, event), size+proto.Size(event)
	}
	return batch, nil
}

func load(tx *bbolt.Tx, seq []byte) (*efrv1.Event, error) {
	event := &efrv1.Event{}
	if err := proto.Unmarshal(tx.Bucket(eventsBucket).Get(seq[:8]), event); err != nil || event.Seq != number(seq) {
		return nil, fmt.Errorf("%w: event %d cannot be read", errDamaged, number(seq))
	}
	return event, nil
}

// LastSeq is the seq of the latest event.
func (s *Store) LastSeq() (seq uint64, err error) {
	err = s.view(func(tx *bbolt.Tx) error { seq = tx.Bucket(eventsBucket).Sequence(); return nil })
	return seq, err
}

// OpenTurns returns the TurnStarted event of each turn that has not ended, oldest first.
func (s *Store) OpenTurns() ([]*efrv1.Event, error) { return s.listed(openTurnsBucket) }

// Questions returns the Question event of each question that has no answer, oldest first.
func (s *Store) Questions() ([]*efrv1.Event, error) { return s.listed(questionsBucket) }

// OpenTurn returns the TurnStarted event of a turn that has not ended, or nil.
func (s *Store) OpenTurn(id string) (*efrv1.Event, error) { return s.entry(openTurnsBucket, id) }

// Question returns the event of a question that has no answer, or nil.
func (s *Store) Question(id string) (*efrv1.Event, error) { return s.entry(questionsBucket, id) }

func (s *Store) entry(bucket []byte, id string) (event *efrv1.Event, err error) {
	err = s.view(func(tx *bbolt.Tx) (err error) {
		if seq := tx.Bucket(bucket).Get([]byte(id)); seq != nil {
			event, err = load(tx, seq)
		}
		return err
	})
	return event, err
}

func (s *Store) listed(bucket []byte) (events []*efrv1.Event, err error) {
	err = s.view(func(tx *bbolt.Tx) error {
		events = nil
		return tx.Bucket(bucket).ForEach(func(_, seq []byte) error {
			event, err := load(tx, seq)
			events = append(events, event)
			return err
		})
	})
	slices.SortFunc(events, func(a, b *efrv1.Event) int { return cmp.Compare(a.GetSeq(), b.GetSeq()) })
	return events, err
}

// Turn returns the events of the turn that an event starts, as far as it has come.
func (s *Store) Turn(started *efrv1.Event) (events []*efrv1.Event, err error) {
	for event, err := range s.After(started.Conversation, started.Seq-1) {
		if err != nil {
			return nil, err
		}
		if event.TurnId == started.TurnId {
			events = append(events, event)
		}
	}
	return events, nil
}

// Conversations returns the conversations whose id starts with prefix, latest first.
func (s *Store) Conversations(prefix string) (list []*efrv1.Conversation, err error) {
	err = s.view(func(tx *bbolt.Tx) error {
		list = nil
		cursor := tx.Bucket(conversationsBucket).Cursor()
		for id, data := cursor.Seek([]byte(prefix)); id != nil && bytes.HasPrefix(id, []byte(prefix)); id, data = cursor.Next() {
			entry := &efrv1.Conversation{}
			if err := proto.Unmarshal(data, entry); err != nil {
				return err
			}
			list = append(list, entry)
		}
		return nil
	})
	slices.SortFunc(list, func(a, b *efrv1.Conversation) int { return b.Updated.AsTime().Compare(a.Updated.AsTime()) })
	return list, err
}
