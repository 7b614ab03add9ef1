// Package shell is the hidden shell of a conversation.
package shell

// Session is the hidden shell of one conversation.
type Session struct{}
