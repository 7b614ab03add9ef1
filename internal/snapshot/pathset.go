package snapshot

import (
	"hash/maphash"
	"slices"
)

var pathSeed = maphash.MakeSeed()

// pathSet keeps only the hashes of its paths, since a call may change a million. The zero value is empty.
type pathSet struct {
	hashes []uint64
	// sorted is how many of them were there when they were last sorted.
	sorted int
}

func (s *pathSet) isEmpty() bool { return len(s.hashes) == 0 }

func (s *pathSet) add(path string) {
	s.hashes = append(s.hashes, maphash.String(pathSeed, path))
	if len(s.hashes) > 2*s.sorted { // a job may change the same few paths for days
		s.sort()
	}
}

func (s *pathSet) has(path string) bool {
	if len(s.hashes) > s.sorted {
		s.sort()
	}
	_, found := slices.BinarySearch(s.hashes, maphash.String(pathSeed, path))
	return found
}

func (s *pathSet) sort() {
	slices.Sort(s.hashes)
	s.hashes = slices.Compact(s.hashes)
	s.sorted = len(s.hashes)
}
