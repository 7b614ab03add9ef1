package store

import (
	"errors"
	"fmt"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// Append stores events, all or none, in one synced commit. It gives each its seq, and its time if it
// has none. The events are shared with followers from then on, and must not be changed.
func (s *Store) Append(events ...*efrv1.Event) error {
	if len(events) == 0 {
		return nil
	}
	s.appending.Lock()
	defer s.appending.Unlock()
	err := s.update(func(tx *bbolt.Tx) error {
		for _, event := range events {
			if err := put(tx, event); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("write to the database %s: %w", s.path, err)
	}
	s.recent.note(events)
	s.followers.publish(events...)
	return nil
}

// Publish sends a live event to the conversation's followers, and stores nothing.
func (s *Store) Publish(event *efrv1.Event) {
	event.Seq, event.Time = 0, timestamppb.Now()
	s.followers.publish(event)
}

func put(tx *bbolt.Tx, event *efrv1.Event) (err error) {
	events := tx.Bucket(eventsBucket)
	events.FillPercent = 1 // keys only ever grow, so a page never needs room again
	if event.Seq, err = events.NextSequence(); err != nil {
		return err
	}
	if event.Time == nil {
		event.Time = timestamppb.Now()
	}
	data, err := proto.Marshal(event)
	if err != nil {
		return err
	}
	return errors.Join(events.Put(key(event.Seq), data), index(tx, event))
}

func index(tx *bbolt.Tx, event *efrv1.Event) error {
	open, turn := tx.Bucket(openTurnsBucket), []byte(event.TurnId)
	if started := event.GetTurnStarted(); started != nil {
		if err := errors.Join(open.Put(turn, append(key(event.Seq), byte(started.Origin))), noteTurn(tx, event)); err != nil {
			return err
		}
	}
	place := threadKey(event.Conversation, event.Seq)
	err := tx.Bucket(threadsBucket).Put(place, nil)
	if entry := open.Get(turn); event.GetUndone() != nil || event.GetRewound() != nil || (entry != nil && HasModel(efrv1.Origin(entry[8]))) {
		err = errors.Join(err, tx.Bucket(dialoguesBucket).Put(place, nil))
	}
	switch kind := event.Kind.(type) {
	case *efrv1.Event_Question:
		return errors.Join(err, tx.Bucket(questionsBucket).Put([]byte(kind.Question.Id), key(event.Seq)))
	case *efrv1.Event_Answered:
		return errors.Join(err, tx.Bucket(questionsBucket).Delete([]byte(kind.Answered.QuestionId)))
	case *efrv1.Event_TurnEnded:
		return errors.Join(err, open.Delete(turn))
	case *efrv1.Event_Rewound:
		return errors.Join(err, countTurn(tx, event.Turn))
	}
	return err
}

// HasModel reports whether turns of an origin are a model's, rather than one call.
func HasModel(origin efrv1.Origin) bool {
	return origin != efrv1.Origin_ORIGIN_RUN && origin != efrv1.Origin_ORIGIN_AGENT
}

// noteTurn brings a conversation's entry and the turn counter up to a new turn.
func noteTurn(tx *bbolt.Tx, event *efrv1.Event) error {
	conversations, started := tx.Bucket(conversationsBucket), event.GetTurnStarted()
	entry := &efrv1.Conversation{}
	if err := proto.Unmarshal(conversations.Get([]byte(event.Conversation)), entry); err != nil {
		return err
	}
	entry.Id, entry.Dir, entry.Updated = event.Conversation, started.Dir, event.Time
	entry.Turns++
	if namesConversation(tx, entry, started) {
		entry.Title = titleOf(started)
	}
	data, err := proto.Marshal(entry)
	if err != nil {
		return err
	}
	return errors.Join(conversations.Put([]byte(event.Conversation), data), countTurn(tx, event.Turn))
}

// countTurn keeps a turn's number from being given out again.
func countTurn(tx *bbolt.Tx, turn uint64) error {
	meta := tx.Bucket(metaBucket)
	return meta.Put(turnKey, key(max(turn, number(meta.Get(turnKey)))))
}
