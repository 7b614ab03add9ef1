// Package stack spares a short-lived goroutine the growth of its stack.
package stack

import "runtime"

// Grow takes the goroutine's stack to 64 KiB in one step. Left alone it doubles several times, each time
// from deep down, where the runtime has many frames to look up and copy.
//
//go:noinline
func Grow() {
	var room [40 << 10]byte
	runtime.KeepAlive(&room)
}
