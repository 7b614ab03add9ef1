package gitrepo

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"crypto/sha1" //nolint:gosec // git's object names
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"slices"
	"strings"
)

// The format is in git's Documentation/technical/reftable. A table is sorted records of refs and of log
// entries, and a later table of the stack overrides an earlier one.

var errReftable = errors.New("a reftable cannot be read")

const (
	refBlock, logBlock = 'r', 'g'
	// deletion is the type of a record that takes an earlier one back.
	deletion     = 0
	maxBlockSize = 1<<24 - 1
)

// tableRecord is a record without its key. A ref's value lacks the update index.
type tableRecord struct {
	kind  byte
	value string
}

// reftableStack is all tables of a git directory, merged.
type reftableStack struct {
	list     string
	hashSize int
	// last is the highest update index.
	last uint64
	refs map[string]tableRecord
	// logs holds each ref's entries by their keys.
	logs map[string]map[string]tableRecord
}

func newReftableStack(list string) *reftableStack {
	return &reftableStack{list: list, hashSize: sha1.Size, refs: map[string]tableRecord{}, logs: map[string]map[string]tableRecord{}}
}

func (r *Refs) readStack() error {
	list, err := r.read(tablesFile)
	r.stack = newReftableStack(string(list))
	for name := range strings.FieldsSeq(r.stack.list) {
		table, readErr := r.read("reftable/" + name)
		err = cmp.Or(err, readErr, r.stack.add(table))
	}
	for name, record := range r.stack.refs {
		const symbolic = 3
		if in := (cursor{data: []byte(record.value)}); record.kind == symbolic {
			r.Values[name] = SymbolicPrefix + string(in.sized())
		} else {
			r.Values[name] = hex.EncodeToString(in.take(r.stack.hashSize))
		}
	}
	return err
}

// cursor reads from a block. Past its end it returns nothing, and notes that.
type cursor struct {
	data  []byte
	short bool
}

func (c *cursor) take(n int) []byte {
	if n < 0 || n > len(c.data) {
		c.data, c.short = nil, true
		return nil
	}
	taken := c.data[:n]
	c.data = c.data[n:]
	return taken
}

func (c *cursor) number() (value int) {
	for range 8 { // more than any size or time needs
		b := c.take(1)
		if b == nil {
			return 0
		}
		value = value<<7 | int(b[0]&0x7f)
		if b[0]&0x80 == 0 {
			return value
		}
		value++
	}
	c.short = true
	return 0
}

func (c *cursor) sized() []byte { return c.take(c.number()) }

// logEntry reads the value of a log record.
func (c *cursor) logEntry(hashSize int) (object, message []byte) {
	c.take(hashSize)
	object = c.take(hashSize)
	c.sized()  // the name
	c.sized()  // the address
	c.number() // the time
	c.take(2)  // its zone
	return object, c.sized()
}

func appendNumber(data []byte, value int) []byte {
	number := []byte{byte(value & 0x7f)}
	for value >>= 7; value > 0; value >>= 7 {
		value--
		number = slices.Insert(number, 0, 0x80|byte(value&0x7f))
	}
	return append(data, number...)
}

func uint24(b []byte) int { return int(b[0])<<16 | int(b[1])<<8 | int(b[2]) }

func appendUint24(data []byte, n int) []byte { return append(data, byte(n>>16), byte(n>>8), byte(n)) }

// add lays a table over those before it.
func (s *reftableStack) add(table []byte) error {
	const positionsAndChecksum = 5*8 + 4
	headerSize := 24
	if len(table) < 2*headerSize+positionsAndChecksum || string(table[:4]) != "REFT" || table[4] < 1 || table[4] > 2 {
		return errReftable
	}
	if table[4] == 2 {
		headerSize += 4
		if string(table[24:28]) == "s256" {
			s.hashSize = sha256.Size
		}
	}
	s.last = max(s.last, binary.BigEndian.Uint64(table[16:]))
	rest := table[:len(table)-headerSize-positionsAndChecksum]
	// The length of the first block counts the table's header.
	for skip := headerSize; len(rest) >= skip+4; skip = 0 {
		kind, length, body := rest[skip], uint24(rest[skip+1:])-skip-4, rest[skip+4:]
		block, used, err := readBlock(kind, length, body)
		if err == nil && (kind == refBlock || kind == logBlock) {
			err = s.addRecords(kind, block)
		}
		if err != nil {
			return err
		}
		rest = bytes.TrimLeft(body[used:], "\x00")
	}
	return nil
}

func readBlock(kind byte, length int, body []byte) (block []byte, used int, err error) {
	if length < 2 || (kind != logBlock && length > len(body)) {
		return nil, 0, errReftable
	}
	if kind != logBlock {
		return body[:length], length, nil
	}
	packed := bytes.NewReader(body)
	plain, err := zlib.NewReader(packed)
	if err == nil {
		block, err = io.ReadAll(io.LimitReader(plain, int64(length)+1))
	}
	if err != nil || len(block) != length {
		return nil, 0, errReftable
	}
	return block, len(body) - packed.Len(), nil
}

func (s *reftableStack) addRecords(kind byte, block []byte) error {
	const maxKey = 4096 // keys share their starts, so a small block could stand for endless text
	end := len(block) - 2 - 3*int(binary.BigEndian.Uint16(block[len(block)-2:]))
	in, key := cursor{data: block[:max(end, 0)], short: end < 0}, ""
	for len(in.data) > 0 {
		shared, lengthAndKind := in.number(), in.number()
		if shared > min(len(key), maxKey) {
			return errReftable
		}
		key = key[:shared] + string(in.take(lengthAndKind>>3))
		record, records := tableRecord{kind: byte(lengthAndKind & 7)}, s.refs
		if kind == refBlock {
			in.number() // the update index
		} else {
			records = s.logOf(key)
		}
		start := in.data
		switch {
		case record.kind == deletion:
			delete(records, key)
			continue
		case kind == logBlock:
			in.logEntry(s.hashSize)
		case record.kind <= 2: // an object, and what it peels to
			in.take(int(record.kind) * s.hashSize)
		default:
			in.sized()
		}
		record.value = string(start[:len(start)-len(in.data)])
		records[key] = record
	}
	if in.short {
		return errReftable
	}
	return nil
}

// logOf returns the log that a key belongs to: a ref's name, a zero, and the inverse of an update index.
func (s *reftableStack) logOf(key string) map[string]tableRecord {
	name, _, _ := strings.Cut(key, "\x00")
	if s.logs[name] == nil {
		s.logs[name] = map[string]tableRecord{}
	}
	return s.logs[name]
}

func (s *reftableStack) log(name string) (log []LogEntry) {
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(s.logs[name]))) {
		value := s.logs[name][key].value
		object, message := (&cursor{data: []byte(value)}).logEntry(s.hashSize)
		log = append(log, LogEntry{Key: value, New: hex.EncodeToString(object), Message: strings.TrimSpace(string(message))})
	}
	return log
}

// revert returns one more table for the stack, and the list that names it.
func (s *reftableStack) revert(old *reftableStack, names, logs []string) (map[string][]byte, error) {
	refs, entries := map[string]tableRecord{}, map[string]tableRecord{}
	for _, name := range names {
		record := old.refs[name]
		record.value = "\x00" + record.value // its update index is the table's
		refs[name] = record
	}
	for _, name := range logs {
		for key := range s.logs[name] {
			if _, was := old.logs[name][key]; !was {
				entries[key] = tableRecord{kind: deletion}
			}
		}
		for key, record := range old.logs[name] {
			if s.logs[name][key] != record {
				entries[key] = record
			}
		}
	}
	if len(refs)+len(entries) == 0 {
		return nil, nil
	}
	index := max(s.last, old.last) + 1
	table, err := encodeTable(s.hashSize, index, refs, entries)
	name := fmt.Sprintf("0x%012x-0x%012x-%08x.ref", index, index, crc32.ChecksumIEEE(table))
	return map[string][]byte{"reftable/" + name: table, tablesFile: []byte(s.list + name + "\n")}, err
}

// encodeTable writes one block of each kind, and so needs neither padding nor an index.
func encodeTable(hashSize int, index uint64, refs, logs map[string]tableRecord) ([]byte, error) {
	version, hashName := byte(1), ""
	if hashSize == sha256.Size {
		version, hashName = 2, "s256"
	}
	header := appendUint24([]byte{'R', 'E', 'F', 'T', version}, maxBlockSize)
	header = append(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(header, index), index), hashName...)

	table, start, logPosition := slices.Clone(header), 0, 0
	for _, kind := range []byte{refBlock, logBlock} {
		records := refs
		if kind == logBlock {
			records = logs
		}
		if len(records) == 0 {
			continue
		}
		firstRecord := len(table) - start + 4
		body := binary.BigEndian.AppendUint16(appendUint24(encodeRecords(records), firstRecord), 1)
		if firstRecord+len(body) > maxBlockSize {
			return nil, errors.New("too many refs have changed")
		}
		table = appendUint24(append(table, kind), firstRecord+len(body))
		if kind == logBlock {
			body, logPosition = deflate(body), start
		}
		table = append(table, body...)
		start = len(table)
	}
	footer := header
	for _, position := range []int{0, 0, 0, logPosition, 0} {
		footer = binary.BigEndian.AppendUint64(footer, uint64(position))
	}
	return append(table, binary.BigEndian.AppendUint32(footer, crc32.ChecksumIEEE(footer))...), nil
}

func encodeRecords(records map[string]tableRecord) (data []byte) {
	for _, key := range slices.Sorted(maps.Keys(records)) {
		data = appendNumber(appendNumber(data, 0), len(key)<<3|int(records[key].kind))
		data = append(append(data, key...), records[key].value...)
	}
	return data
}

func deflate(data []byte) []byte {
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	_, _ = w.Write(data) // a buffer takes everything
	_ = w.Close()
	return packed.Bytes()
}
