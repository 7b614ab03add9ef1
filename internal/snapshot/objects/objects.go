// Package objects stores contents by their hashes, in compressed packs, and says what a path held at one moment.
package objects

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/snapshot/disk"
)

// Key is the half of an id that the table keeps, to save memory. A read checks the whole id.
type Key [16]byte

// Key is the part of an id by which an object is looked up.
func (i ID) Key() Key { return Key(i[:]) }

// location is where an object lies in the unpacked body of its block.
type location struct {
	block        *Block
	offset, size uint32
}

// Objects is the set of packs, and the table of what is in them.
type Objects struct {
	Dir string
	// Losses counts the blocks found damaged, so that indexes can store their files anew.
	Losses atomic.Int64

	mu    sync.Mutex
	table map[Key]location // nil until first use: a daemon that takes no snapshot pays nothing
	// active is the pack that blocks are appended to, and number its name. All others are synced.
	active   *os.File
	number   uint32
	size     int64
	Unsynced bool
	// written counts the bytes appended since the last collection.
	written int64
	// sessions counts those who may hold ids that no log holds yet.
	sessions int
	// quiet is set while a collection waits for the sessions to end.
	quiet chan struct{}
	// used is set during a collection, and lists the objects that were asked for since it began.
	used map[Key]struct{}
	// collections counts those that have begun.
	collections int64
}

func (o *Objects) path(pack uint32) string { return filepath.Join(o.Dir, fmt.Sprintf("%08d", pack)) }

// Hold starts a session: no collection begins until release is called.
func (o *Objects) Hold() (release func(), err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := o.load(); err != nil {
		return nil, err
	}
	o.sessions++
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.sessions--
		o.startCollectionIfQuiet()
	}, nil
}

func (o *Objects) load() error {
	if o.table != nil {
		return nil
	}
	packs, err := disk.NumberedFiles(o.Dir)
	o.table = map[Key]location{}
	for i := 0; err == nil && i < len(packs); i++ {
		err = o.loadPack(uint32(packs[i]), i == len(packs)-1)
	}
	if err != nil {
		o.table = nil
	}
	return err
}

// loadPack enters a pack's objects. The last pack may not have been synced, so its bodies are checked too.
func (o *Objects) loadPack(number uint32, last bool) error {
	file, err := os.OpenFile(o.path(number), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		return errors.Join(err, file.Close())
	}
	intact := true
	sound := ScanPack(file, info.Size(), func(b Block, list []Packed) {
		if last {
			if _, err := b.body(file, nil); err != nil {
				intact = false
				return
			}
		}
		b.pack = number
		o.enter(&b, list)
	})
	o.number = number
	if !last {
		return file.Close()
	}
	o.active, o.size, o.Unsynced = file, info.Size(), true
	if !sound || !intact {
		return o.seal()
	}
	return nil
}

func (o *Objects) enter(b *Block, list []Packed) {
	var offset uint32
	for _, p := range list {
		o.table[p.ID.Key()] = location{block: b, offset: offset, size: p.Size}
		o.use(p.ID)
		offset += p.Size
	}
}

func (o *Objects) use(i ID) {
	if o.used != nil {
		o.used[i.Key()] = struct{}{}
	}
}

// find looks an object up, and so keeps a running collection from taking it.
func (o *Objects) find(i ID) (location, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	at, ok := o.table[i.Key()]
	if ok {
		o.use(i)
	}
	return at, ok
}

// add appends an encoded block, unless that would leave less than floor bytes of the disk free.
func (o *Objects) add(encoded []byte, b Block, list []Packed, floor int64) error {
	if err := o.checkFloor(int64(len(encoded)), floor); err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.active == nil || o.size >= packTarget {
		if err := o.startPack(); err != nil {
			return err
		}
	}
	if _, err := o.active.WriteAt(encoded, o.size); err != nil {
		return errors.Join(err, o.active.Truncate(o.size))
	}
	b.pack, b.at = o.number, b.at+o.size
	o.enter(&b, list)
	o.size += int64(len(encoded))
	o.written += int64(len(encoded))
	o.Unsynced = true
	return nil
}

func (o *Objects) checkFloor(need, floor int64) error {
	var fs unix.Statfs_t
	if err := unix.Statfs(o.Dir, &fs); err != nil {
		return &os.PathError{Op: "statfs", Path: o.Dir, Err: err}
	}
	// Some file systems give no figures at all.
	if free := int64(fs.Bavail) * fs.Bsize; floor > 0 && fs.Blocks > 0 && free-need < floor {
		return fmt.Errorf("the disk of %s is too full: %s are free, and snapshots leave %s; free some space or lower snapshot.min_free",
			filepath.Dir(o.Dir), disk.FormatSize(free), disk.FormatSize(floor))
	}
	return nil
}

func (o *Objects) startPack() error {
	if err := o.seal(); err != nil {
		return err
	}
	file, err := os.OpenFile(o.path(o.number+1), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	o.number++
	o.active, o.size = file, 0
	return disk.SyncPath(o.Dir)
}

// seal syncs and closes the active pack; the next block starts a new one.
func (o *Objects) seal() error {
	if o.active == nil {
		return nil
	}
	err := errors.Join(o.syncLocked(), o.active.Close())
	o.active, o.Unsynced = nil, false
	return err
}

// Sync makes all objects so far survive a power cut.
func (o *Objects) Sync() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.syncLocked()
}

func (o *Objects) syncLocked() error {
	if !o.Unsynced {
		return nil
	}
	err := o.active.Sync()
	o.Unsynced = err != nil
	return err
}

// Close closes the packs.
func (o *Objects) Close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.seal()
}

// unpack reads a block. A damaged one is forgotten, so that its objects get stored anew.
func (o *Objects) unpack(b *Block, body, plain []byte) ([]byte, error) {
	file, err := os.Open(o.path(b.pack))
	if err == nil {
		defer file.Close()
		plain, err = b.Unpack(file, body, plain)
	}
	if errors.Is(err, ErrDamaged) || errors.Is(err, os.ErrNotExist) {
		o.forget(b)
		return nil, ErrDamaged
	}
	return plain, err
}

func (o *Objects) forget(b *Block) {
	o.mu.Lock()
	defer o.mu.Unlock()
	maps.DeleteFunc(o.table, func(_ Key, at location) bool { return at.block == b })
	o.Losses.Add(1)
}

// NewObjects returns the objects in a directory. It reads nothing before their first use.
func NewObjects(dir string) *Objects { return &Objects{Dir: dir} }

// onDisk estimates an object's share of its block.
func (at location) onDisk() int64 {
	if at.block == nil {
		return 0
	}
	return int64(blockEntrySize) + int64(at.size)*int64(at.block.length)/int64(max(at.block.Plain, 1))
}

// Growth counts the bytes that were written since the last collection.
func (o *Objects) Growth() int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.written
}

// SizeOf estimates the disk that an object takes.
func (o *Objects) SizeOf(i ID) int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.table[i.Key()].onDisk()
}

// Has reports whether an object is stored, and keeps a running collection from taking it.
func (o *Objects) Has(i ID) bool {
	_, ok := o.find(i)
	return ok
}

// Epoch grows whenever an object that no log names may have gone, by a collection or by damage.
func (o *Objects) Epoch() int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.collections + o.Losses.Load()
}
