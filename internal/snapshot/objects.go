package snapshot

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// key is the half of an id that the table keeps, to save memory. A read checks the whole id.
type key [16]byte

func (i id) key() key { return key(i[:]) }

// location is where an object lies in the unpacked body of its block.
type location struct {
	block        *block
	offset, size uint32
}

// objects is the set of packs, and the table of what is in them.
type objects struct {
	dir string
	// losses counts the blocks found damaged, so that indexes can store their files anew.
	losses atomic.Int64

	mu    sync.Mutex
	table map[key]location // nil until first use: a daemon that takes no snapshot pays nothing
	// active is the pack that blocks are appended to, and number its name. All others are synced.
	active   *os.File
	number   uint32
	size     int64
	unsynced bool
	// written counts the bytes appended since the last collection.
	written int64
	// sessions counts those who may hold ids that no log holds yet.
	sessions int
	// quiet is set while a collection waits for the sessions to end.
	quiet chan struct{}
	// used is set during a collection, and lists the objects that were asked for since it began.
	used map[key]struct{}
}

func (o *objects) path(pack uint32) string { return filepath.Join(o.dir, fmt.Sprintf("%08d", pack)) }

// hold starts a session: no collection begins until release is called.
func (o *objects) hold() (release func(), err error) {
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

func (o *objects) load() error {
	if o.table != nil {
		return nil
	}
	packs, err := numberedFiles(o.dir)
	o.table = map[key]location{}
	for i := 0; err == nil && i < len(packs); i++ {
		err = o.loadPack(uint32(packs[i]), i == len(packs)-1)
	}
	if err != nil {
		o.table = nil
	}
	return err
}

// loadPack enters a pack's objects. The last pack may not have been synced, so its bodies are checked too.
func (o *objects) loadPack(number uint32, last bool) error {
	file, err := os.OpenFile(o.path(number), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		return errors.Join(err, file.Close())
	}
	intact := true
	sound := scanPack(file, info.Size(), func(b block, list []packed) {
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
	o.active, o.size, o.unsynced = file, info.Size(), true
	if !sound || !intact {
		return o.seal()
	}
	return nil
}

func (o *objects) enter(b *block, list []packed) {
	var offset uint32
	for _, p := range list {
		o.table[p.id.key()] = location{block: b, offset: offset, size: p.size}
		o.use(p.id)
		offset += p.size
	}
}

func (o *objects) use(i id) {
	if o.used != nil {
		o.used[i.key()] = struct{}{}
	}
}

// find looks an object up, and so keeps a running collection from taking it.
func (o *objects) find(i id) (location, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	at, ok := o.table[i.key()]
	if ok {
		o.use(i)
	}
	return at, ok
}

// add appends an encoded block, unless that would leave less than floor bytes of the disk free.
func (o *objects) add(encoded []byte, b block, list []packed, floor int64) error {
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
	o.unsynced = true
	return nil
}

func (o *objects) checkFloor(need, floor int64) error {
	var fs unix.Statfs_t
	if err := unix.Statfs(o.dir, &fs); err != nil {
		return &os.PathError{Op: "statfs", Path: o.dir, Err: err}
	}
	// Some file systems give no figures at all.
	if free := int64(fs.Bavail) * fs.Bsize; floor > 0 && fs.Blocks > 0 && free-need < floor {
		return fmt.Errorf("the disk of %s is too full: %s are free, and snapshots leave %s; free some space or lower snapshot.min_free",
			filepath.Dir(o.dir), formatSize(free), formatSize(floor))
	}
	return nil
}

func (o *objects) startPack() error {
	if err := o.seal(); err != nil {
		return err
	}
	file, err := os.OpenFile(o.path(o.number+1), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	o.number++
	o.active, o.size = file, 0
	return syncPath(o.dir)
}

// seal syncs and closes the active pack; the next block starts a new one.
func (o *objects) seal() error {
	if o.active == nil {
		return nil
	}
	err := errors.Join(o.syncLocked(), o.active.Close())
	o.active, o.unsynced = nil, false
	return err
}

// sync makes all objects so far survive a power cut.
func (o *objects) sync() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.syncLocked()
}

func (o *objects) syncLocked() error {
	if !o.unsynced {
		return nil
	}
	err := o.active.Sync()
	o.unsynced = err != nil
	return err
}

func (o *objects) close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.seal()
}

// unpack reads a block. A damaged one is forgotten, so that its objects get stored anew.
func (o *objects) unpack(b *block, body, plain []byte) ([]byte, error) {
	file, err := os.Open(o.path(b.pack))
	if err == nil {
		defer file.Close()
		plain, err = b.unpack(file, body, plain)
	}
	if errors.Is(err, errDamaged) || errors.Is(err, os.ErrNotExist) {
		o.forget(b)
		return nil, errDamaged
	}
	return plain, err
}

func (o *objects) forget(b *block) {
	o.mu.Lock()
	defer o.mu.Unlock()
	maps.DeleteFunc(o.table, func(_ key, at location) bool { return at.block == b })
	o.losses.Add(1)
}

// newObjects returns the objects in a directory. It reads nothing before their first use.
func newObjects(dir string) *objects { return &objects{dir: dir} }

// onDisk estimates an object's share of its block.
func (at location) onDisk() int64 {
	if at.block == nil {
		return 0
	}
	return int64(blockEntrySize) + int64(at.size)*int64(at.block.length)/int64(max(at.block.plain, 1))
}

// growth counts the bytes that were written since the last collection.
func (o *objects) growth() int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.written
}

// sizeOf estimates the disk that an object takes.
func (o *objects) sizeOf(i id) int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.table[i.key()].onDisk()
}
