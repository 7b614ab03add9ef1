package gate

import "time"

// Rewind has a conversation forget what its calls have set in the hidden shell, and seen of files, since a moment.
func (c *Conversation) Rewind(to time.Time) {
	c.Shell.Rewind(to)
	c.seen.ForgetSince(to)
}
