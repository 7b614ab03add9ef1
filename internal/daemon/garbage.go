package daemon

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// paceCollector lets garbage grow to half of the live heap, and a small heap to five times its size. Go's default
// would double the cost of a large project's index, while half of a small heap is filled by every single call.
// Garbage is also held to 64 MiB, or to a sixth of a heap that is larger still, for projects of a million files.
// It runs again after each collection.
func paceCollector() {
	const leastGarbage, mostGarbage, leastPercent, mostPercent = 16 << 20, 64 << 20, 16, 400
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	heap := max(live[0].Value.Uint64(), 1)
	percent := 100 * min(max(heap/2, leastGarbage), mostGarbage) / heap
	debug.SetGCPercent(int(min(max(percent, leastPercent), mostPercent)))
	runtime.AddCleanup(new([64]byte), func(struct{}) { paceCollector() }, struct{}{})
}
