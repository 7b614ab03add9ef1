package sandbox

// HasUnixSockets reports whether a sandboxed call can use any Unix socket on this machine.
func (b *Box) HasUnixSockets() bool {
	kernel, _ := b.manager.Kernel()
	return !kernel.RefusesUnixSockets()
}
