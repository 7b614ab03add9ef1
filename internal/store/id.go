package store

import (
	"crypto/rand"
	"strings"
)

const idLength = 12

// NewID returns an id for a conversation, a turn, a call or a question. It is short enough to type,
// and its 60 random bits keep it unique when an export carries it to another machine.
func NewID() string { return strings.ToLower(rand.Text()[:idLength]) }

// ValidID reports whether [NewID] could have made an id. A conversation's id names its directories.
func ValidID(id string) bool {
	return len(id) == idLength && strings.Trim(id, "abcdefghijklmnopqrstuvwxyz234567") == ""
}
