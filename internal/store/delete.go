package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"go.etcd.io/bbolt"
)

// Delete removes conversations with all their events. The file is then written anew, so that their text is
// gone from it and the disk is freed.
func (s *Store) Delete(conversations ...string) error {
	s.appending.Lock()
	defer s.appending.Unlock()
	err := s.update(func(tx *bbolt.Tx) (err error) {
		for _, id := range conversations {
			err = cmp.Or(err, deleteConversation(tx, id))
		}
		return err
	})
	if err == nil {
		err = s.compact()
	}
	if err != nil {
		return fmt.Errorf("delete from the database %s: %w", s.path, err)
	}
	return nil
}

func deleteConversation(tx *bbolt.Tx, id string) error {
	var places [][]byte
	prefix, cursor := append([]byte(id), 0), tx.Bucket(threadsBucket).Cursor()
	for place, _ := cursor.Seek(prefix); bytes.HasPrefix(place, prefix); place, _ = cursor.Next() {
		places = append(places, slices.Clone(place))
	}
	for _, place := range places {
		seq := place[len(prefix):]
		event, err := load(tx, seq)
		if err := errors.Join(err,
			tx.Bucket(eventsBucket).Delete(seq), tx.Bucket(threadsBucket).Delete(place), tx.Bucket(dialoguesBucket).Delete(place),
			tx.Bucket(openTurnsBucket).Delete([]byte(event.GetTurnId())), tx.Bucket(questionsBucket).Delete([]byte(event.GetQuestion().GetId())),
		); err != nil {
			return err
		}
	}
	return tx.Bucket(conversationsBucket).Delete([]byte(id))
}

func (s *Store) compact() error {
	s.replacing.Lock()
	defer s.replacing.Unlock()
	temporary := s.path + ".new"
	_ = os.Remove(temporary) // a crash may have left one
	defer os.Remove(temporary)
	fresh, err := openFile(temporary)
	if err != nil {
		return err
	}
	const perTransaction = 16 << 20
	err = guarded(func() error { return bbolt.Compact(fresh, s.db, perTransaction) })
	if err = cmp.Or(err, fresh.Close()); err != nil {
		return err
	}
	if err := os.Rename(temporary, s.path); err != nil {
		return err
	}
	// The new name must be on the disk before an event is written under it.
	dir, err := os.Open(filepath.Dir(s.path))
	if err == nil {
		err = errors.Join(dir.Sync(), dir.Close())
	}
	return errors.Join(err, s.db.Close(), s.open())
}
