package store

import (
	"slices"
	"time"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// recent orders the conversations by their last turn, oldest first. It is nil until [Store.Latest] has read them, and may
// name some that have been deleted since.
type recent []lastTurn

type lastTurn struct {
	conversation string
	at           time.Time
}

// note moves the conversation of each turn that starts. An imported turn can be older than others.
func (r *recent) note(events []*efrv1.Event) {
	for _, event := range events {
		if *r == nil || event.GetTurnStarted() == nil {
			continue
		}
		turn := lastTurn{event.Conversation, event.Time.AsTime()}
		others := slices.DeleteFunc(*r, func(other lastTurn) bool { return other.conversation == turn.conversation })
		place, _ := slices.BinarySearchFunc(others, turn, func(a, b lastTurn) int { return a.at.Compare(b.at) })
		*r = slices.Insert(others, place, turn)
	}
}

// Latest returns at most limit conversations, latest first, or all for a limit of 0. Only its first use reads them all.
func (s *Store) Latest(limit int) (list []*efrv1.Conversation, err error) {
	if limit == 0 {
		return s.Conversations("")
	}
	s.appending.Lock()
	defer s.appending.Unlock()
	if s.recent == nil {
		all, err := s.Conversations("")
		if err != nil {
			return nil, err
		}
		for _, entry := range slices.Backward(all) {
			s.recent = append(s.recent, lastTurn{entry.Id, entry.Updated.AsTime()})
		}
	}
	err = s.view(func(tx *bbolt.Tx) error {
		list = nil
		for i := len(s.recent) - 1; i >= 0 && len(list) < limit; i-- {
			data, entry := tx.Bucket(conversationsBucket).Get([]byte(s.recent[i].conversation)), &efrv1.Conversation{}
			if data == nil {
				continue
			}
			if err := proto.Unmarshal(data, entry); err != nil {
				return err
			}
			list = append(list, entry)
		}
		return nil
	})
	return list, err
}
