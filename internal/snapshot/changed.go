package snapshot

// Changed reports whether the call has changed a file that its snapshot covers. Without snapshots it may have.
func (c *Call) Changed() bool {
	if c == nil || c.store == nil {
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.changed) > 0
}
