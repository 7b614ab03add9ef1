package objects

import (
	"bytes"
	"maps"
	"testing"

	"github.com/zeebo/blake3"
	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/snapshot/disk"
)

func FuzzFrames(f *testing.F) {
	f.Add(AppendFrame(AppendFrame(nil, Change{Path: "/a"}), Change{Path: "/b", After: State{Stat: disk.Stat{Mode: unix.S_IFREG}}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		whole, _ := ReadFrames(bytes.NewReader(data), func(Change) error { return nil })
		// What was whole can be appended to.
		var last Change
		_, err := ReadFrames(bytes.NewReader(AppendFrame(data[:whole:whole], Change{Path: "/last"})), func(c Change) error { last = c; return nil })
		if err != nil || last.Path != "/last" {
			t.Errorf("after %d whole bytes: %+v, %v", whole, last, err)
		}
	})
}

func FuzzPack(f *testing.F) {
	sound, _ := EncodeBlock(nil, []Packed{{ID: blake3.Sum256([]byte("text")), Size: 4}}, []byte("text"))
	f.Add(sound[:len(sound)-1])
	f.Add([]byte(BlockMagic + "\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, before []byte) {
		pack, blocks := bytes.NewReader(append(before[:len(before):len(before)], sound...)), 0
		ScanPack(pack, pack.Size(), func(b Block, _ []Packed) {
			if plain, err := b.Unpack(pack, nil, nil); err == nil && len(plain) != int(b.Plain) {
				t.Errorf("a block of %d bytes unpacks to %d", b.Plain, len(plain))
			}
			blocks++
		})
		if blocks == 0 {
			t.Error("garbage hid the block after it")
		}
	})
}

// FuzzListing wants any bytes to be refused, or to give entries that are stored and read back the same.
func FuzzListing(f *testing.F) {
	f.Add(State{Stat: disk.Stat{Mode: unix.S_IFREG, Size: 3}}.appendTo([]byte("\x01a")))
	f.Add([]byte("\xff\xff\xff\xff\xff\xff\xff\xff\x7f"))
	store := NewObjects(f.TempDir())
	release, err := store.Hold()
	if err != nil {
		f.Fatal(err)
	}
	defer release()
	folder := disk.Stat{Mode: unix.S_IFDIR}
	f.Fuzz(func(t *testing.T, data []byte) {
		list := func(put func(*Writer) State) (Listing, error) {
			w := NewWriter(store, 0)
			tree := put(w)
			if err := w.Close(); err != nil {
				t.Fatal(err)
			}
			return (&Reader{Objects: store}).List(tree)
		}
		first, err := list(func(w *Writer) State { return w.PutBytes(folder, data) })
		if err != nil {
			return
		}
		if again, err := list(func(w *Writer) State { return w.PutTree(folder, first) }); err != nil || !maps.Equal(first, again) {
			t.Errorf("%v came back as %v, %v", first, again, err)
		}
	})
}
