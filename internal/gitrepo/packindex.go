package gitrepo

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"
	"sort"
)

// PackIndex is the names of the objects in a pack, sorted. The format is in gitformat-pack(5).
type PackIndex struct {
	names    []byte
	hashSize int
}

// ParsePackIndex reports false for anything but an index of version 2.
func ParsePackIndex(data []byte, hashSize int) (PackIndex, bool) {
	const namesAt = 8 + 256*4
	if len(data) < namesAt || string(data[:8]) != "\xfftOc\x00\x00\x00\x02" {
		return PackIndex{}, false
	}
	size := int(binary.BigEndian.Uint32(data[namesAt-4:])) * hashSize
	if size > len(data)-namesAt {
		return PackIndex{}, false
	}
	return PackIndex{data[namesAt : namesAt+size], hashSize}, true
}

// All yields the names.
func (x PackIndex) All() iter.Seq[[]byte] { return slices.Chunk(x.names, x.hashSize) }

// Has reports whether the pack holds an object.
func (x PackIndex) Has(name []byte) bool {
	_, found := sort.Find(len(x.names)/x.hashSize, func(i int) int { return bytes.Compare(name, x.names[i*x.hashSize:][:x.hashSize]) })
	return found
}
