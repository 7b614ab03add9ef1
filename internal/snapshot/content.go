package snapshot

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
)

// A file up to chunkSize is one object. A larger one is cut into chunks, and its id names the list of
// theirs: no file is ever held in memory, and one that grew or changed in a few places costs a few chunks.
const chunkSize = 512 << 10

var errMissing = errors.New("missing")

// writer reads files and packs what the store lacks. It belongs to one goroutine.
type writer struct {
	objects *objects // nil to hash only
	floor   int64
	// err is the first failure to store. From then on the writer only hashes.
	err error
	// beingWritten says that a program had the file last read open for writing.
	beingWritten bool

	list                  []packed
	listed                map[id]struct{}
	plain, chunk, encoded []byte
}

var writers = sync.Pool{New: func() any { return &writer{listed: map[id]struct{}{}} }}

func newWriter(o *objects, floor int64) *writer {
	w := writers.Get().(*writer)
	w.objects, w.floor, w.err = o, floor, nil
	return w
}

// close stores what is left, and reports whether everything was stored.
func (w *writer) close() error {
	err := w.flush()
	writers.Put(w)
	return err
}

func (w *writer) put(data []byte) id {
	i := id(blake3.Sum256(data))
	if _, listed := w.listed[i]; listed || w.objects == nil || w.err != nil {
		return i
	}
	if _, ok := w.objects.find(i); !ok {
		w.add(i, data)
	}
	return i
}

func (w *writer) add(i id, data []byte) {
	w.listed[i] = struct{}{}
	w.list = append(w.list, packed{id: i, size: uint32(len(data))})
	if w.plain = append(w.plain, data...); len(w.plain) >= blockTarget {
		w.err = w.flush()
	}
}

func (w *writer) flush() error {
	if len(w.list) > 0 && w.err == nil {
		var b block
		w.encoded, b = encodeBlock(w.encoded, w.list, w.plain)
		w.err = w.objects.add(w.encoded, b, w.list, w.floor)
	}
	w.list, w.plain = w.list[:0], w.plain[:0]
	clear(w.listed)
	return w.err
}

// read returns the state of a file or link that was just seen as st. Its error is about reading it.
func (w *writer) read(ctx context.Context, dir int, name string, st stat, inGit bool) (read state, _ error) {
	if w.beingWritten = false; st.isLink() {
		target := w.buffer(unix.PathMax)
		n, err := unix.Readlinkat(dir, name, target)
		if errors.Is(err, unix.EINVAL) {
			err = unix.ENOENT // it is no link any more
		}
		if err != nil {
			return state{}, err
		}
		st.size = int64(n)
		return state{stat: st, id: w.put(target[:n])}, nil
	}
	// O_NONBLOCK, because a FIFO may have taken the file's place. Only its owner may spare a file's access time.
	const flags = unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY
	fd, err := openAt(dir, name, flags|unix.O_NOATIME)
	if errors.Is(err, unix.EPERM) {
		fd, err = openAt(dir, name, flags)
	}
	if err != nil {
		return state{}, err
	}
	defer closeFD(fd)
	// A write through a mapping may leave no trace in the file's times, so such a file is read each time.
	if w.beingWritten = !inGit && hasWriter(fd); w.beingWritten {
		defer func() { read.racy = true }()
	}
	gitIndex := inGit && name == "index"
	// Most files are small and still of the size seen, and then one read is enough. If such a file did
	// change meanwhile, its stat differs from the one kept here, and it is read again.
	if st.size < chunkSize && !gitIndex {
		st.omit, st.racy = covered, isRacy(st.ctime)
		if n, err := unix.Pread(fd, w.buffer(st.size+1), 0); err == nil && int64(n) == st.size {
			return state{stat: st, id: w.put(w.chunk[:n])}, nil
		}
	}
	return w.readFile(ctx, fd, gitIndex)
}

// hasWriter asks for a read lease, which the kernel refuses while a file is open or mapped for writing.
func hasWriter(fd int) bool {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK) // closing the file would end it too
	}
	return errors.Is(err, unix.EAGAIN) && fileSystemOf(fd) == localFS
}

func (w *writer) readFile(ctx context.Context, fd int, gitIndex bool) (s state, err error) {
	if s.stat, _, err = statAt(fd, ""); err != nil {
		return state{}, err
	}
	if !s.isFile() {
		return state{}, unix.ENOENT
	}
	s.racy = isRacy(s.ctime)
	if s.id, s.size, err = w.putChunks(ctx, fd, s.size); err != nil {
		return state{}, err
	}
	if gitIndex && s.size <= maxGitIndex {
		data, _ := readAt(fd, make([]byte, s.size), 0) // a part is no index
		s.gist = indexGist(data)
	}
	return s, nil
}

// spreading is held while one file's chunks are shared out, so that there are never workers of workers.
var spreading sync.Mutex

// putChunks stores up to size bytes of a file, and returns their id and how many there were. A build's
// binary is often all that a call changed, so the chunks of one file are packed side by side.
func (w *writer) putChunks(ctx context.Context, fd int, size int64) (id, int64, error) {
	type piece struct {
		id     id
		length int
		err    error
	}
	pieces := make([]piece, max(1, (size+chunkSize-1)/chunkSize))
	var next atomic.Int64
	work := func(w *writer) {
		for i := next.Add(1) - 1; i < int64(len(pieces)) && ctx.Err() == nil; i = next.Add(1) - 1 {
			chunk, err := readAt(fd, w.buffer(min(size-i*chunkSize, chunkSize)), i*chunkSize)
			pieces[i] = piece{w.put(chunk), len(chunk), err}
		}
	}
	var helpers sync.WaitGroup
	var failures []error
	if len(pieces) > 1 && w.err == nil && spreading.TryLock() {
		defer spreading.Unlock()
		failures = make([]error, workers-1)
		for i := range failures {
			helpers.Go(func() {
				helper := newWriter(w.objects, w.floor)
				work(helper)
				failures[i] = helper.close()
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
			return id{}, 0, err
		}
		if p.length > 0 || i == 0 {
			list, total = append(list, p.id[:]...), total+int64(p.length)
		}
		if p.length < chunkSize {
			break // the end, or the file has shrunk
		}
	}
	if total <= chunkSize {
		return pieces[0].id, total, nil
	}
	return w.put(list), total, nil
}

func (w *writer) buffer(size int64) []byte {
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

// reader gets objects back, checked against their ids. It belongs to one goroutine.
type reader struct {
	objects *objects
	// recent holds the blocks last unpacked, since neighbours in a tree are neighbours in a pack.
	recent []unpacked
	body   []byte
}

type unpacked struct {
	block *block
	plain []byte
}

// get returns bytes that last until the next call.
func (r *reader) get(i id) ([]byte, error) {
	err := errMissing
	// A second try finds an object that the collector has just moved.
	for range 2 {
		at, ok := r.objects.find(i)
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
		r.objects.forget(at.block)
		err = errDamaged
	}
	return nil, err
}

func (r *reader) unpack(b *block) ([]byte, error) {
	const keep = 8
	if i := slices.IndexFunc(r.recent, func(u unpacked) bool { return u.block == b }); i >= 0 {
		return r.recent[i].plain, nil
	}
	var spare []byte
	if len(r.recent) == keep {
		r.recent, spare = r.recent[:keep-1], r.recent[keep-1].plain
	}
	r.body = slices.Grow(r.body[:0], int(b.length))
	plain, err := r.objects.unpack(b, r.body, spare)
	if err == nil {
		r.recent = slices.Insert(r.recent, 0, unpacked{b, plain})
	}
	return plain, err
}

// chunks returns the objects that make up a stored file or link, in order.
func (r *reader) chunks(s state) ([]id, error) {
	if s.size <= chunkSize {
		return []id{s.id}, nil
	}
	list, err := r.get(s.id)
	if err == nil && len(list)%len(id{}) != 0 {
		err = errDamaged
	}
	if err != nil {
		return nil, err
	}
	var ids []id
	for raw := range slices.Chunk(list, len(id{})) {
		ids = append(ids, id(raw))
	}
	return ids, nil
}

// copyTo writes the contents of a stored file, or the target of a link.
func (r *reader) copyTo(w io.Writer, s state) error {
	ids, err := r.chunks(s)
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

// workers is how many goroutines walk and read at once. More than a few only wait for the disk and cost memory.
var workers = min(runtime.GOMAXPROCS(0), 4)
