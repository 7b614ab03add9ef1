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
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	bolterrors "go.etcd.io/bbolt/errors"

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
	path string
	// replacing is held for reading by each transaction, and for writing while db is replaced.
	replacing sync.RWMutex
	db        *bbolt.DB
	// damage tells the user of the last repair, or is empty.
	damage   string
	lastTurn atomic.Uint64

	// appending keeps followers in the order of the log, and guards recent.
	appending sync.Mutex
	recent    recent
	followers followers
}

// Open opens or creates the log. One that is damaged, now or at any later read, is set aside, and what can
// be read of it is kept; see [Store.Damage].
func Open(path string) (*Store, error) {
	s := &Store{path: path}
	err := guarded(s.open)
	if errors.Is(err, errDamaged) {
		err = s.repair(s.db, err)
	}
	if err != nil {
		return nil, fmt.Errorf("open the database %s: %w", path, err)
	}
	return s, nil
}

func (s *Store) open() (err error) {
	if s.db, err = openFile(s.path); err != nil {
		return err
	}
	turn, err := prepare(s.db)
	if err != nil && !errors.Is(err, errDamaged) {
		return errors.Join(err, s.db.Close())
	}
	s.SkipTurns(turn)
	return err
}

func openFile(path string) (*bbolt.DB, error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: 5 * time.Second})
	if _, ofSystem := errors.AsType[syscall.Errno](err); err != nil && !ofSystem && !errors.Is(err, bolterrors.ErrTimeout) {
		err = fmt.Errorf("%w: %w", errDamaged, err)
	}
	return db, err
}

// prepare returns the highest number of a turn. It writes only to a new file, so that a log on a full disk can
// still be read.
func prepare(db *bbolt.DB) (lastTurn uint64, err error) {
	var version uint64
	err = db.View(func(tx *bbolt.Tx) error {
		if info, err := os.Stat(db.Path()); err == nil && info.Size() < tx.Size() {
			return fmt.Errorf("%w: its end is missing", errDamaged)
		}
		if meta := tx.Bucket(metaBucket); meta != nil {
			version, lastTurn = number(meta.Get(versionKey)), number(meta.Get(turnKey))
		}
		return nil
	})
	switch {
	case err != nil || version == formatVersion:
		return lastTurn, err
	case version > formatVersion:
		return 0, fmt.Errorf("a newer efr wrote it (format %d; this one reads %d); upgrade efr", version, formatVersion)
	}
	return 0, db.Update(func(tx *bbolt.Tx) error {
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
func (s *Store) Close() error {
	s.replacing.Lock()
	defer s.replacing.Unlock()
	return s.db.Close()
}

// NextTurn returns a turn number that no stored turn has.
func (s *Store) NextTurn() uint64 { return s.lastTurn.Add(1) }

// SkipTurns keeps [Store.NextTurn] above a number that is in use elsewhere. It is for start-up.
func (s *Store) SkipTurns(last uint64) {
	if last > s.lastTurn.Load() {
		s.lastTurn.Store(last)
	}
}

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
