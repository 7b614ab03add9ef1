package objects

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// A pack is a file of blocks. A block compresses many objects together, which for source files is both
// smaller and several times faster than compressing each alone:
//
//	magic, object count, body length, body checksum
//	for each object: id, size
//	checksum of the above
//	body: the objects, one after the other, as one zstd frame
const (
	BlockMagic      = "efrblock"
	blockPrefixSize = len(BlockMagic) + 3*4
	blockEntrySize  = len(ID{}) + 4

	// blockTarget bounds what reading one small object costs, and what one damaged byte takes with it.
	blockTarget = 256 << 10
	// maxBlockSize is reached only by the chunk list of a file of a terabyte.
	maxBlockSize = 64 << 20
	// packTarget bounds what the collector copies to free one dead object.
	packTarget = 32 << 20
)

// Block says where a block's body lies.
type Block struct {
	pack             uint32
	at               int64
	length, checksum uint32
	// Plain is the body's length before compression.
	Plain uint32
}

// Packed is an object in a block's header.
type Packed struct {
	ID   ID
	Size uint32
}

var encoder = sync.OnceValue(func() *zstd.Encoder {
	e, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(Workers),
		zstd.WithWindowSize(ChunkSize), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false),
		zstd.WithAllLitEntropyCompression(true))
	if err != nil {
		panic(err) // the options are constants
	}
	return e
})

var decoder = sync.OnceValue(func() *zstd.Decoder {
	d, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBlockSize))
	if err != nil {
		panic(err) // the options are constants
	}
	return d
})

// EncodeBlock builds a block in buf. The result's place is relative to the block's start.
func EncodeBlock(buf []byte, objects []Packed, plain []byte) ([]byte, Block) {
	buf = append(buf[:0], BlockMagic...)
	buf = binary.LittleEndian.AppendUint32(buf, uint32(len(objects)))
	buf = append(buf, make([]byte, 2*4)...)
	for _, o := range objects {
		buf = binary.LittleEndian.AppendUint32(append(buf, o.ID[:]...), o.Size)
	}
	header := len(buf)
	buf = encoder().EncodeAll(plain, append(buf, make([]byte, 4)...))
	body := buf[header+4:]
	b := Block{at: int64(header + 4), length: uint32(len(body)), checksum: checksum(body), Plain: uint32(len(plain))}
	binary.LittleEndian.PutUint32(buf[blockPrefixSize-8:], b.length)
	binary.LittleEndian.PutUint32(buf[blockPrefixSize-4:], b.checksum)
	binary.LittleEndian.PutUint32(buf[header:], checksum(buf[:header]))
	return buf, b
}

// ScanPack calls f with each block whose header is sound, and reports whether the pack held nothing else.
func ScanPack(pack io.ReaderAt, size int64, f func(Block, []Packed)) (sound bool) {
	sound = true
	for at := int64(0); at < size; {
		b, objects, ok := readBlockHeader(pack, at, size)
		if !ok {
			sound, at = false, findMagic(pack, at+1, size)
			continue
		}
		f(b, objects)
		at = b.at + int64(b.length)
	}
	return sound
}

func readBlockHeader(pack io.ReaderAt, at, size int64) (b Block, objects []Packed, ok bool) {
	header := make([]byte, blockPrefixSize)
	if _, err := pack.ReadAt(header, at); err != nil || !bytes.HasPrefix(header, []byte(BlockMagic)) {
		return b, nil, false
	}
	number := func(at int) uint32 { return binary.LittleEndian.Uint32(header[at:]) }
	end := int64(blockPrefixSize) + int64(number(len(BlockMagic)))*int64(blockEntrySize)
	b = Block{at: at + end + 4, length: number(blockPrefixSize - 8), checksum: number(blockPrefixSize - 4)}
	if b.at+int64(b.length) > size {
		return b, nil, false
	}
	header = make([]byte, end+4)
	if _, err := pack.ReadAt(header, at); err != nil || checksum(header[:end]) != number(int(end)) {
		return b, nil, false
	}
	for i := blockPrefixSize; i < int(end); i += blockEntrySize {
		o := Packed{ID: ID(header[i:]), Size: number(i + len(ID{}))}
		if o.Size > maxBlockSize-b.Plain {
			return b, nil, false
		}
		b.Plain += o.Size
		objects = append(objects, o)
	}
	return b, objects, true
}

// findMagic returns where the next block may start, so that a damaged header costs one block only.
func findMagic(pack io.ReaderAt, at, size int64) int64 {
	buf := make([]byte, 64<<10)
	for ; at < size; at += int64(len(buf) - len(BlockMagic)) {
		n, _ := pack.ReadAt(buf, at) // what cannot be read holds no block
		if i := bytes.Index(buf[:n], []byte(BlockMagic)); i >= 0 {
			return at + int64(i)
		}
	}
	return size
}

// body reads the block's compressed body, into buf if that has room.
func (b *Block) body(pack io.ReaderAt, buf []byte) ([]byte, error) {
	body := slices.Grow(buf[:0], int(b.length))[:b.length]
	if _, err := pack.ReadAt(body, b.at); unlessCutShort(err) != nil {
		return nil, err
	}
	if checksum(body) != b.checksum {
		return nil, ErrDamaged
	}
	return body, nil
}

// Unpack reads the block's objects. It uses the two buffers if they have room.
func (b *Block) Unpack(pack io.ReaderAt, body, plain []byte) ([]byte, error) {
	body, err := b.body(pack, body)
	if err != nil {
		return nil, err
	}
	plain, err = decoder().DecodeAll(body, plain[:0])
	if err != nil || len(plain) != int(b.Plain) {
		return nil, ErrDamaged
	}
	return plain, nil
}
