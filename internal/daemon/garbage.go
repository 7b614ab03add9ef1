package daemon

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// paceCollector lets garbage grow to half of the live heap, and a small heap to five times its size. Go's default
// would double the cost of a large project's index, while half of a small heap is filled by every single call.
// It runs again after each collection.
func paceCollector() {
	const leastGarbage, leastPercent, mostPercent = 16 << 20, 50, 400
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	percent := 100 * leastGarbage / max(live[0].Value.Uint64(), 1)
	debug.SetGCPercent(int(min(max(percent, leastPercent), mostPercent)))
	runtime.AddCleanup(new([64]byte), func(struct{}) { paceCollector() }, struct{}{})
}
