package gitrepo

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // git's object names
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strings"

	"github.com/zeebo/blake3"
)

// Git's index is read here and git is never run, since a repository's config can name programs.
// The format is in gitformat-index(5).

// MaxIndex has room for about two million files.
const MaxIndex = 256 << 20

var errGitIndex = errors.New("not a git index")

// rawEntry is one entry of an index. Its slices last until the next entry is read.
type rawEntry struct {
	path, mode, oid, flags []byte
}

// indexLink is the extension by which a split index names the one that it builds on.
type indexLink struct {
	shared  string
	bitmaps []byte
}

// parseIndex calls entry for each entry, after a call of reset. The file does not say which hash the
// repository uses, so it is read as SHA-1 and, if that does not add up, as SHA-256.
func parseIndex(data []byte, reset func(), entry func(rawEntry)) (link indexLink, err error) {
	for _, hashSize := range []int{sha1.Size, sha256.Size} {
		reset()
		if link, err = parseIndexAs(data, hashSize, entry); err == nil {
			break
		}
	}
	return link, err
}

func parseIndexAs(data []byte, hashSize int, entry func(rawEntry)) (indexLink, error) {
	const headerSize = 12
	if len(data) < headerSize+hashSize || string(data[:4]) != "DIRC" {
		return indexLink{}, errGitIndex
	}
	version, count := binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
	if version < 2 || version > 4 {
		return indexLink{}, errGitIndex
	}
	rest := data[headerSize : len(data)-hashSize]
	var e rawEntry
	unpacked := 0
	for range count {
		var ok bool
		// Version 4 shares prefixes, so a small file could stand for endless text.
		if rest, ok = e.read(rest, version, hashSize); !ok || unpacked > MaxIndex {
			return indexLink{}, errGitIndex
		}
		unpacked += len(e.path)
		entry(e)
	}
	var link indexLink
	for len(rest) > 0 {
		if len(rest) < 8 || int64(binary.BigEndian.Uint32(rest[4:])) > int64(len(rest)-8) {
			return indexLink{}, errGitIndex
		}
		body := rest[8 : 8+int(binary.BigEndian.Uint32(rest[4:]))]
		if string(rest[:4]) == "link" && len(body) >= hashSize {
			link = indexLink{shared: hex.EncodeToString(body[:hashSize]), bitmaps: body[hashSize:]}
		}
		rest = rest[8+len(body):]
	}
	return link, nil
}

// read replaces e, the entry before, with the one that data starts with.
func (e *rawEntry) read(data []byte, version uint32, hashSize int) (rest []byte, ok bool) {
	const (
		modeAt, oidAt = 24, 40
		extended      = 0x4000
		lengthMask    = 0x0fff
	)
	at := oidAt + hashSize + 2
	if len(data) < at+2 {
		return nil, false
	}
	flags := binary.BigEndian.Uint16(data[at-2:])
	if flags&extended != 0 {
		at += 2
	}
	e.mode, e.oid, e.flags = data[modeAt:modeAt+4], data[oidAt:oidAt+hashSize], data[oidAt+hashSize:at]
	keep := 0
	if version == 4 {
		drop, n := gitVarint(data[at:])
		if keep, at = len(e.path)-drop, at+n; n == 0 || keep < 0 {
			return nil, false
		}
	}
	name, _, ok := bytes.Cut(data[at:], []byte{0})
	e.path = append(e.path[:keep], name...)
	at += len(name) + 1
	if version < 4 {
		at = (at + 7) &^ 7
	}
	if !ok || at > len(data) || int(flags&lengthMask) != min(len(e.path), lengthMask) {
		return nil, false
	}
	return data[at:], true
}

// gitVarint reads git's offset encoding and returns the bytes used, or 0.
func gitVarint(data []byte) (value, used int) {
	for i, b := range data[:min(len(data), 4)] {
		value = value<<7 | int(b&0x7f)
		if b&0x80 == 0 {
			return value, i + 1
		}
		value++
	}
	return 0, 0
}

// removed returns a test for the entries of the shared index that the link's first bitmap takes out.
func (l indexLink) removed(entries int) []bool {
	removed := make([]bool, entries)
	if len(l.bitmaps) < 8 {
		return removed
	}
	// An EWAH bitmap: a marker word gives a run of equal words and the number of plain words after it.
	words := l.bitmaps[8:]
	words = words[:min(len(words)/8, int(binary.BigEndian.Uint32(l.bitmaps[4:])))*8]
	at, plain := 0, uint64(0)
	for raw := range slices.Chunk(words, 8) {
		word := binary.BigEndian.Uint64(raw)
		if plain > 0 {
			plain--
			for bit := 0; bit < 64 && at < entries; bit, at = bit+1, at+1 {
				removed[at] = word>>bit&1 != 0
			}
			continue
		}
		plain = word >> 33
		for run := word >> 1 & (1<<32 - 1) * 64; run > 0 && at < entries; run, at = run-1, at+1 {
			removed[at] = word&1 != 0
		}
	}
	return removed
}

// BlobName is the start of the name that git gives to a file's contents.
type BlobName [8]byte

// staged is a path that an index lists.
type staged struct {
	Path string
	Blob BlobName
}

// Index is the paths that a repository tracks, sorted.
type Index []staged

// LoadIndex reads an index. shared reads another file of the same directory.
func LoadIndex(data []byte, shared func(name string) []byte) (Index, error) {
	list := func(data []byte) (index Index, link indexLink, err error) {
		// Counting first spares a large index the garbage of a growing list.
		count := 0
		_, _ = parseIndex(data, func() { count = 0 }, func(rawEntry) { count++ }) // the next pass reports
		link, err = parseIndex(data, func() { index = slices.Grow(index[:0], count) }, func(e rawEntry) {
			index = append(index, staged{string(e.path), BlobName(e.oid)})
		})
		return index, link, err
	}
	index, link, err := list(data)
	if err != nil {
		return nil, err
	}
	if strings.Trim(link.shared, "0") != "" {
		base, _, err := list(shared("sharedindex." + link.shared))
		if err != nil {
			return nil, err
		}
		for i, removed := range link.removed(len(base)) {
			if !removed {
				index = append(index, base[i])
			}
		}
	}
	slices.SortFunc(index, func(a, b staged) int { return strings.Compare(a.Path, b.Path) })
	return index, nil
}

// Search finds a path, or where it would stand.
func (x Index) Search(path string) (int, bool) {
	return slices.BinarySearchFunc(x, path, func(s staged, path string) int { return strings.Compare(s.Path, path) })
}

// Tracks reports whether the index lists rel or something below it.
func (x Index) Tracks(rel string) bool {
	if _, ok := x.Search(rel); ok {
		return true
	}
	i, _ := x.Search(rel + "/")
	return i < len(x) && strings.HasPrefix(x[i].Path, rel+"/")
}

// Differences lists the paths that only one of two indexes has, or that they have with other contents.
func (x Index) Differences(other Index) (paths []string) {
	for _, pair := range [][2]Index{{x, other}, {other, x}} {
		for _, entry := range pair[0] {
			if i, listed := pair[1].Search(entry.Path); !listed || pair[1][i].Blob != entry.Blob {
				paths = append(paths, entry.Path)
			}
		}
	}
	return paths
}

// IndexGist hashes what an index stages, without the times and sizes that it caches. It is 0 for
// anything that is no index.
func IndexGist(data []byte) uint64 {
	hash := blake3.New()
	var buf []byte
	link, err := parseIndex(data, hash.Reset, func(e rawEntry) {
		buf = append(append(append(append(buf[:0], e.mode...), e.oid...), e.flags...), e.path...)
		_, _ = hash.Write(buf) // a hash takes everything
	})
	if err != nil {
		return 0
	}
	_, _ = hash.Write(append([]byte(link.shared), link.bitmaps...))
	return binary.LittleEndian.Uint64(hash.Sum(nil)) | 1
}
