package store

import (
	"encoding/json"

	"go.etcd.io/bbolt"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// Terminal is what a terminal has chosen. Its zero value is a new terminal's.
type Terminal struct {
	Conversation string        `json:"conversation,omitempty"`
	Mode         efrv1.Mode    `json:"mode,omitempty"`
	Profile      efrv1.Profile `json:"profile,omitempty"`
	Model        string        `json:"model,omitempty"`
	Effort       string        `json:"effort,omitempty"`
}

// Terminal returns a terminal's choices.
func (s *Store) Terminal(id string) (terminal Terminal, err error) {
	err = s.view(func(tx *bbolt.Tx) error { return readTerminal(tx, id, &terminal) })
	return terminal, err
}

// ChangeTerminal changes a terminal's choices in one step, and returns the result.
func (s *Store) ChangeTerminal(id string, change func(*Terminal)) (terminal Terminal, err error) {
	err = s.update(func(tx *bbolt.Tx) error {
		if err := readTerminal(tx, id, &terminal); err != nil {
			return err
		}
		change(&terminal)
		data, err := json.Marshal(terminal)
		if err != nil {
			return err
		}
		return tx.Bucket(terminalsBucket).Put(terminalKey(id), data)
	})
	return terminal, err
}

func readTerminal(tx *bbolt.Tx, id string, into *Terminal) error {
	if data := tx.Bucket(terminalsBucket).Get(terminalKey(id)); data != nil {
		return json.Unmarshal(data, into)
	}
	return nil
}

// terminalKey is never empty, which bbolt would refuse.
func terminalKey(id string) []byte { return []byte("t" + id) }
