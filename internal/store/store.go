// Package store is efr's log: every event, in one bbolt file.
//
//	err := log.Append(started, decided)
//	feed := log.Follow(conversation, after)
//
// Events are the truth, and the other buckets are indexes that are written in the same transaction.
// An event reaches a follower only after its commit, so nothing that a client has seen can be lost.
package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"
)

// formatVersion is the layout of the buckets below. A change of it needs a migration from each
// earlier one.
const formatVersion = 1

var (
	metaBucket          = []byte("meta")          // versionKey, turnKey
	eventsBucket        = []byte("events")        // seq → Event
	threadsBucket       = []byte("threads")       // conversation, 0, seq → nothing
	dialoguesBucket     = []byte("dialogues")     // the same, for what a model's turn is built from
	conversationsBucket = []byte("conversations") // id → Conversation
	openTurnsBucket     = []byte("open_turns")    // turn id → seq of its start, origin
	questionsBucket     = []byte("questions")     // id of a waiting question → its seq
	terminalsBucket     = []byte("terminals")     // id → Terminal as JSON

	versionKey = []byte("version")
	turnKey    = []byte("turn")
)

// Store is an open log.
type Store struct {
	db       *bbolt.DB
	lastTurn atomic.Uint64

	// appending keeps followers in the order of the log.
	appending sync.Mutex
	followers followers
}

// Open opens or creates the log.
func Open(path string) (*Store, error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: 5 * time.Second})
	if err != nil {
		return nil, fmt.Errorf("open the database %s: %w; if it is damaged, move it aside and efr starts a new one", path, err)
	}
	s := &Store{db: db}
	if err := s.prepare(); err != nil {
		return nil, errors.Join(fmt.Errorf("open the database %s: %w", path, err), db.Close())
	}
	return s, nil
}

// prepare writes only to a new file, so that a log on a full disk can still be read.
func (s *Store) prepare() error {
	var version uint64
	err := s.db.View(func(tx *bbolt.Tx) error {
		if meta := tx.Bucket(metaBucket); meta != nil {
			version = number(meta.Get(versionKey))
			s.lastTurn.Store(number(meta.Get(turnKey)))
		}
		return nil
	})
	switch {
	case err != nil || version == formatVersion:
		return err
	case version > formatVersion:
		return fmt.Errorf("a newer efr wrote it (format %d; this one reads %d); upgrade efr", version, formatVersion)
	}
	return s.db.Update(func(tx *bbolt.Tx) error {
		for _, name := range [][]byte{
			metaBucket, eventsBucket, threadsBucket, dialoguesBucket,
			conversationsBucket, openTurnsBucket, questionsBucket, terminalsBucket,
		} {
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		return tx.Bucket(metaBucket).Put(versionKey, key(formatVersion))
	})
}

// Close closes the file.
func (s *Store) Close() error { return s.db.Close() }

// NextTurn returns a turn number that no stored turn has.
func (s *Store) NextTurn() uint64 { return s.lastTurn.Add(1) }

// SkipTurns keeps [Store.NextTurn] above a number that is in use elsewhere. It is for start-up.
func (s *Store) SkipTurns(last uint64) { s.lastTurn.Store(max(last, s.lastTurn.Load())) }

func key(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

// number reads the number that a value starts with, or 0.
func number(value []byte) uint64 {
	if len(value) < 8 {
		return 0
	}
	return binary.BigEndian.Uint64(value)
}

func threadKey(conversation string, seq uint64) []byte {
	return binary.BigEndian.AppendUint64(append([]byte(conversation), 0), seq)
}
