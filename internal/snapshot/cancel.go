package snapshot

// Cancel takes the place of End for a call that never ran. What has changed meanwhile is not its work.
func (c *Call) Cancel() {
	if c == nil || c.store == nil {
		return
	}
	c.heartbeat.stop()
	c.abandon()
}
