package tools

// Seen remembers the files that a conversation's model has read. The zero value is ready for use.
type Seen struct{}
