package daemon

import "runtime/debug"

// By default Go lets garbage grow as large as what is live, and collects a small heap every 4 MB. The
// first doubles the cost of a large project's index, and the second slows every other call. With
// these, garbage may reach 6 MB and a fifth of what is live.
const (
	gcPercent   = 20
	ballastSize = 32 << 20
)

// ballast counts as live. It is never touched, so it takes no memory.
var ballast []byte //nolint:unused // Its being reachable is its use.

func paceCollector() {
	ballast = make([]byte, ballastSize)
	debug.SetGCPercent(gcPercent)
}
