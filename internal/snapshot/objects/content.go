package objects

import (
	"cmp"
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/blake3"
	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/snapshot/disk"
)

// ChunkSize is the most that one object holds. A larger file is cut into chunks, and its id names the list of
// theirs: no file is ever held in memory, and one that grew or changed in a few places costs a few chunks.
const ChunkSize = 512 << 10

// ErrMissing is for an object that the store does not have.
var ErrMissing = errors.New("missing")

// Writer reads files and packs what the store lacks. It belongs to one goroutine.
type Writer struct {
	objects *Objects // nil to hash only
	floor   int64
	// err is the first failure to store. From then on the writer only hashes.
	err error
	// BeingWritten says that a program had the file last read open for writing. Its state is then racy,
	// unless its times will show the next write.
	BeingWritten bool

	list                  []Packed
	listed                map[ID]struct{}
	plain, chunk, encoded []byte
}

var writers = sync.Pool{New: func() any { return &Writer{listed: map[ID]struct{}{}} }}

// NewWriter returns a writer that leaves a floor of free disk. With no objects it only hashes.
func NewWriter(o *Objects, floor int64) *Writer {
	w := writers.Get().(*Writer)
	w.objects, w.floor, w.err = o, floor, nil
	return w
}

// Close stores what is left, and reports whether everything was stored.
func (w *Writer) Close() error {
	err := w.flush()
	writers.Put(w)
	return err
}

func (w *Writer) put(data []byte) ID {
	i := ID(blake3.Sum256(data))
	if _, listed := w.listed[i]; listed || w.objects == nil || w.err != nil {
		return i
	}
	if _, ok := w.objects.find(i); !ok {
		w.add(i, data)
	}
	return i
}

func (w *Writer) add(i ID, data []byte) {
	w.listed[i] = struct{}{}
	w.list = append(w.list, Packed{ID: i, Size: uint32(len(data))})
	w.plain = append(w.plain, data...)
	if len(w.plain) >= blockTarget {
		w.err = w.flush()
	}
}

func (w *Writer) flush() error {
	if len(w.list) > 0 && w.err == nil {
		var b Block
		w.encoded, b = EncodeBlock(w.encoded, w.list, w.plain)
		w.err = w.objects.add(w.encoded, b, w.list, w.floor)
	}
	w.list, w.plain = w.list[:0], w.plain[:0]
	clear(w.listed)
	return w.err
}

// Read returns the state of a file or link that was just seen as st. Its error is about reading it.
func (w *Writer) Read(ctx context.Context, dir int, name string, st disk.Stat, inGit bool) (read State, _ error) {
	w.BeingWritten = false
	if st.IsLink() {
		target := w.buffer(unix.PathMax)
		n, err := unix.Readlinkat(dir, name, target)
		if errors.Is(err, unix.EINVAL) {
			err = unix.ENOENT // it is no link any more
		}
		if err != nil {
			return State{}, err
		}
		st.Size = int64(n)
		return State{Stat: st, ID: w.put(target[:n])}, nil
	}
	// O_NONBLOCK, because a FIFO may have taken the file's place. Only its owner may spare a file's access time.
	const flags = unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY
	fd, err := safepath.OpenAt(dir, name, flags|unix.O_NOATIME)
	if errors.Is(err, unix.EPERM) {
		fd, err = safepath.OpenAt(dir, name, flags)
	}
	if err != nil {
		return State{}, err
	}
	defer disk.CloseFD(fd)
	// A write through a mapping may leave no trace in the file's times, so such a file is read each time.
	// For a large one it costs less to make sure that it leaves one.
	const large = 4 << 20
	w.BeingWritten = !inGit && disk.HasWriter(fd)
	if w.BeingWritten && (st.Size < large || !disk.TimeNextWrite(fd)) {
		defer func() { read.Racy = true }()
	}
	gitIndex := inGit && name == "index"
	// Most files are small and still of the size seen, and then one read is enough. If such a file did
	// change meanwhile, its stat differs from the one kept here, and it is read again.
	if st.Size < ChunkSize && !gitIndex {
		st.Omit, st.Racy = disk.Covered, isRacy(st.Ctime)
		if n, err := unix.Pread(fd, w.buffer(st.Size+1), 0); err == nil && int64(n) == st.Size {
			return State{Stat: st, ID: w.put(w.chunk[:n])}, nil
		}
	}
	return w.ReadFile(ctx, fd, gitIndex)
}

// ReadFile is [Writer.Read] for a file that is open.
func (w *Writer) ReadFile(ctx context.Context, fd int, gitIndex bool) (s State, err error) {
	if s.Stat, _, err = disk.StatAt(fd, ""); err != nil {
		return State{}, err
	}
	if !s.IsFile() {
		return State{}, unix.ENOENT
	}
	s.Racy = isRacy(s.Ctime)
	if s.ID, s.Size, err = w.putChunks(ctx, fd, s.Size); err != nil {
		return State{}, err
	}
	if gitIndex && s.Size <= gitrepo.MaxIndex {
		data, _ := disk.ReadAt(fd, make([]byte, s.Size), 0) // a part is no index
		s.Gist = gitrepo.IndexGist(data)
	}
	return s, nil
}

// spreading is held while one file's chunks are shared out, so that there are never workers of workers.
var spreading sync.Mutex

// putChunks stores up to size bytes of a file, and returns their id and how many there were. A build's
// binary is often all that a call changed, so the chunks of one file are packed side by side.
func (w *Writer) putChunks(ctx context.Context, fd int, size int64) (ID, int64, error) {
	type piece struct {
		id     ID
		length int
		err    error
	}
	pieces := make([]piece, max(1, (size+ChunkSize-1)/ChunkSize))
	var next atomic.Int64
	work := func(w *Writer) {
		for i := next.Add(1) - 1; i < int64(len(pieces)) && ctx.Err() == nil; i = next.Add(1) - 1 {
			chunk, err := disk.ReadAt(fd, w.buffer(min(size-i*ChunkSize, ChunkSize)), i*ChunkSize)
			pieces[i] = piece{w.put(chunk), len(chunk), err}
		}
	}
	var helpers sync.WaitGroup
	var failures []error
	if len(pieces) > 1 && w.err == nil && spreading.TryLock() {
		defer spreading.Unlock()
		failures = make([]error, Workers-1)
		for i := range failures {
			helpers.Go(func() {
				helper := NewWriter(w.objects, w.floor)
				work(helper)
				failures[i] = helper.Close()
			})
		}
	}
	work(w)
	helpers.Wait()
	w.err = cmp.Or(w.err, cmp.Or(failures...))

	var list []byte
	var total int64
	for i, p := range pieces {
		if err := cmp.Or(ctx.Err(), p.err); err != nil {
			return ID{}, 0, err
		}
		if p.length > 0 || i == 0 {
			list, total = append(list, p.id[:]...), total+int64(p.length)
		}
		if p.length < ChunkSize {
			break // the end, or the file has shrunk
		}
	}
	if total <= ChunkSize {
		return pieces[0].id, total, nil
	}
	return w.put(list), total, nil
}

func (w *Writer) buffer(size int64) []byte {
	w.chunk = slices.Grow(w.chunk[:0], int(size))
	return w.chunk[:size]
}

// isRacy reports whether a change made now could get the same time as the one made at ctime.
func isRacy(ctime int64) bool {
	tick := 20 * time.Millisecond
	if ctime%int64(10*time.Millisecond) == 0 {
		tick = 2 * time.Second // as on FAT and old network file systems
	}
	return time.Since(time.Unix(0, ctime)) < tick
}

// Reader gets objects back, checked against their ids. It belongs to one goroutine.
type Reader struct {
	Objects *Objects
	// recent holds the blocks last unpacked, since neighbours in a tree are neighbours in a pack.
	recent []unpacked
	body   []byte
}

type unpacked struct {
	block *Block
	plain []byte
}

// get returns bytes that last until the next call.
func (r *Reader) get(i ID) ([]byte, error) {
	err := ErrMissing
	// A second try finds an object that the collector has just moved.
	for range 2 {
		at, ok := r.Objects.find(i)
		if !ok {
			break
		}
		var plain []byte
		if plain, err = r.unpack(at.block); err != nil {
			continue
		}
		if data := plain[at.offset : at.offset+at.size]; blake3.Sum256(data) == i {
			return data, nil
		}
		r.Objects.forget(at.block)
		err = ErrDamaged
	}
	return nil, err
}

func (r *Reader) unpack(b *Block) ([]byte, error) {
	const keep = 8
	if i := slices.IndexFunc(r.recent, func(u unpacked) bool { return u.block == b }); i >= 0 {
		return r.recent[i].plain, nil
	}
	var spare []byte
	if len(r.recent) == keep {
		r.recent, spare = r.recent[:keep-1], r.recent[keep-1].plain
	}
	r.body = slices.Grow(r.body[:0], int(b.length))
	plain, err := r.Objects.unpack(b, r.body, spare)
	if err == nil {
		r.recent = slices.Insert(r.recent, 0, unpacked{b, plain})
	}
	return plain, err
}

// Chunks returns the objects that make up a stored file or link, in order.
func (r *Reader) Chunks(s State) ([]ID, error) {
	if s.Size <= ChunkSize {
		return []ID{s.ID}, nil
	}
	list, err := r.get(s.ID)
	if err == nil && len(list)%len(ID{}) != 0 {
		err = ErrDamaged
	}
	if err != nil {
		return nil, err
	}
	var ids []ID
	for raw := range slices.Chunk(list, len(ID{})) {
		ids = append(ids, ID(raw))
	}
	return ids, nil
}

// CopyTo writes the contents of a stored file, or the target of a link.
func (r *Reader) CopyTo(w io.Writer, s State) error {
	ids, err := r.Chunks(s)
	if err != nil {
		return err
	}
	for _, i := range ids {
		data, err := r.get(i)
		if err == nil {
			_, err = w.Write(data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Workers is how many goroutines walk and read at once. More than a few only wait for the disk and cost memory.
var Workers = min(runtime.GOMAXPROCS(0), 4)
