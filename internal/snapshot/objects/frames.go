package objects

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
)

// Every file of the store but the packs is a log: frames that are only ever appended. A frame is its
// payload's length, the payload's checksum, a checksum of those two, and one value in gob.
const frameHeaderSize = 12

var (
	// ErrDamaged is for data that does not match its checksum.
	ErrDamaged = errors.New("damaged")
	// ErrEnough ends the reading of a log early.
	ErrEnough = errors.New("read no further")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

// AppendFrame adds the frame of v to log.
func AppendFrame[T any](log []byte, v T) []byte {
	buf := bytes.NewBuffer(append(log, make([]byte, frameHeaderSize)...))
	if err := gob.NewEncoder(buf).Encode(v); err != nil {
		panic(err) // only a type that gob cannot encode fails
	}
	frame := buf.Bytes()[len(log):]
	binary.LittleEndian.PutUint32(frame, uint32(len(frame)-frameHeaderSize))
	binary.LittleEndian.PutUint32(frame[4:], checksum(frame[frameHeaderSize:]))
	binary.LittleEndian.PutUint32(frame[8:], checksum(frame[:8]))
	return buf.Bytes()
}

// ReadFrames calls f with each value and returns the length of the frames that were whole. A last frame
// that is cut short is what a crash leaves, and no error. f may return ErrEnough.
func ReadFrames[T any](r io.Reader, f func(T) error) (whole int64, err error) {
	var header [frameHeaderSize]byte
	var payload bytes.Buffer
	for {
		if _, err := io.ReadFull(r, header[:]); err != nil {
			return whole, unlessCutShort(err)
		}
		if checksum(header[:8]) != binary.LittleEndian.Uint32(header[8:]) {
			return whole, ErrDamaged
		}
		payload.Reset()
		length, err := io.CopyN(&payload, r, int64(binary.LittleEndian.Uint32(header[:])))
		if err != nil {
			return whole, unlessCutShort(err)
		}
		var v T
		if checksum(payload.Bytes()) != binary.LittleEndian.Uint32(header[4:]) || gob.NewDecoder(&payload).Decode(&v) != nil {
			return whole, ErrDamaged
		}
		if err := f(v); errors.Is(err, ErrEnough) {
			return whole, nil
		} else if err != nil {
			return whole, err
		}
		whole += frameHeaderSize + length
	}
}

func unlessCutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return err
}

// ReadLog is [ReadFrames] for a file.
func ReadLog[T any](path string, f func(T) error) (whole int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if whole, err = ReadFrames(bufio.NewReader(file), f); errors.Is(err, ErrDamaged) {
		err = fmt.Errorf("%s is %w", path, err)
	}
	return whole, err
}

// AppendLog adds frames to a log, all or none.
func AppendLog(path string, frames []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	end, err := file.Seek(0, io.SeekEnd)
	if err == nil {
		if _, err = file.Write(frames); err != nil {
			err = errors.Join(err, file.Truncate(end))
		}
	}
	return errors.Join(err, file.Close())
}

// CutLog drops what follows a log's whole frames, so that more can be appended.
func CutLog(path string, whole int64) error {
	if info, err := os.Stat(path); err != nil || info.Size() <= whole {
		return err
	}
	return os.Truncate(path, whole)
}

// BatchSize bounds the paths of one frame, and so the memory of a capture and what a crash makes it repeat.
const BatchSize = 4096
