package objects

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"

	"github.com/efr-dev/efr/internal/snapshot/disk"
)

// StartCollection waits for a moment at which every id that is in use is in some log, and from then on
// notes the objects that are asked for. It holds up nobody.
func (o *Objects) StartCollection(ctx context.Context) error {
	release, err := o.Hold()
	if err != nil {
		return err
	}
	quiet := make(chan struct{})
	o.mu.Lock()
	o.quiet = quiet
	o.mu.Unlock()
	release()
	select {
	case <-quiet:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (o *Objects) startCollectionIfQuiet() {
	if o.quiet != nil && o.sessions == 0 {
		close(o.quiet)
		o.collections++
		o.quiet, o.used, o.written = nil, map[Key]struct{}{}, 0
	}
}

// FinishCollection forgets, if sweep is set, the objects that are neither needed nor were used meanwhile.
// It returns the bytes that remain in use in each pack.
func (o *Objects) FinishCollection(needed map[Key]struct{}, sweep bool) map[uint32]int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	live := map[uint32]int64{}
	packs, _ := disk.NumberedFiles(o.Dir) // a pack that is missed now is seen the next time
	for _, pack := range packs {
		live[uint32(pack)] = 0
	}
	maps.DeleteFunc(o.table, func(k Key, at location) bool {
		_, isNeeded := needed[k]
		_, wasUsed := o.used[k]
		if sweep && !isNeeded && !wasUsed {
			return true
		}
		live[at.block.pack] += at.onDisk()
		return false
	})
	o.used = nil
	return live
}

// Waste is the share of a pack, in percent, that has to be unused for a rewrite to be worth its time.
type Waste int64

// In the background only much waste is worth it. A user who asks gets all that the estimate of sizes can tell.
const (
	MuchWaste Waste = 25
	AnyWaste  Waste = 2
)

// Repack rewrites the packs with enough waste. The emptiest go first, since they free room for the others.
func (o *Objects) Repack(ctx context.Context, live map[uint32]int64, waste Waste) error {
	for _, pack := range slices.SortedFunc(maps.Keys(live), func(a, b uint32) int { return cmp.Compare(live[a], live[b]) }) {
		info, err := os.Stat(o.path(pack))
		if err == nil && live[pack] <= info.Size()*int64(100-waste)/100 {
			err = o.rewrite(pack)
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (o *Objects) rewrite(pack uint32) (err error) {
	o.mu.Lock()
	if pack == o.number {
		err = o.seal()
	}
	o.mu.Unlock()
	if err != nil {
		return err
	}
	file, err := os.Open(o.path(pack))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	w := NewWriter(o, 0)
	ScanPack(file, info.Size(), func(b Block, list []Packed) {
		b.pack = pack
		err = cmp.Or(err, o.copyLive(w, b, list))
	})
	if err := cmp.Or(err, w.Close(), o.Sync()); err != nil {
		return err
	}
	return os.Remove(o.path(pack))
}

// copyLive packs anew those objects of a block that the table still finds there.
func (o *Objects) copyLive(w *Writer, b Block, list []Packed) error {
	var plain []byte
	for _, p := range list {
		at, ok := o.find(p.ID)
		if !ok || at.block.pack != b.pack || at.block.at != b.at {
			continue
		}
		if plain == nil {
			var err error
			if plain, err = o.unpack(at.block, nil, nil); errors.Is(err, ErrDamaged) {
				return nil
			} else if err != nil {
				return err
			}
		}
		w.add(p.ID, plain[at.offset:at.offset+at.size])
	}
	return nil
}
