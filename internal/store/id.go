package store

import (
	"crypto/rand"
	"strings"
)

// NewID returns an id for a conversation, a turn, a call or a question. It is short enough to type,
// and its 60 random bits keep it unique when an export carries it to another machine.
func NewID() string { return strings.ToLower(rand.Text()[:12]) }
