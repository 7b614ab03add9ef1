package objects

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/efr-dev/efr/internal/snapshot/disk"
)

// A tree is the State of a folder whose ID and Size name a stored Listing. The listing's folders are
// trees in turn, so two states of a large folder share all that did not change between them.

// Listing is the entries of a folder, by name.
type Listing map[string]State

// IsTree reports whether the state refers to a listing.
func (s State) IsTree() bool { return s.IsDir() && s.ID != ID{} }

// Plain returns a tree as the state of the folder alone, and any other state as it is.
func (s State) Plain() State {
	if s.IsDir() {
		s.ID, s.Size = ID{}, 0
	}
	return s
}

// PutTree stores the listing of a folder, and returns the tree.
func (w *Writer) PutTree(folder disk.Stat, listing Listing) State {
	var data []byte
	for _, name := range slices.Sorted(maps.Keys(listing)) {
		data = append(binary.AppendUvarint(data, uint64(len(name))), name...)
		data = listing[name].appendTo(data)
	}
	return w.PutBytes(folder, data)
}

// PutBytes stores contents that are in memory, and returns st with them.
func (w *Writer) PutBytes(st disk.Stat, data []byte) State {
	st.Size = int64(len(data))
	if len(data) <= ChunkSize {
		return State{Stat: st, ID: w.put(data)}
	}
	var list []byte
	for chunk := range slices.Chunk(data, ChunkSize) {
		id := w.put(chunk)
		list = append(list, id[:]...)
	}
	return State{Stat: st, ID: w.put(list)}
}

// Bytes returns stored contents whole.
func (r *Reader) Bytes(s State) ([]byte, error) {
	var data bytes.Buffer
	err := r.CopyTo(&data, s)
	return data.Bytes(), err
}

// List returns the entries of a tree. Any other state has none.
func (r *Reader) List(tree State) (Listing, error) {
	listing := Listing{}
	if !tree.IsTree() {
		return listing, nil
	}
	data, err := r.Bytes(tree)
	for err == nil && len(data) > 0 {
		length, used := binary.Uvarint(data)
		if used <= 0 || length > uint64(len(data)) || used+int(length)+stateSize > len(data) {
			return nil, ErrDamaged
		}
		name, rest := data[used:used+int(length)], data[used+int(length):]
		var entry State
		err = entry.UnmarshalBinary(rest[:stateSize])
		listing[string(name)], data = entry, rest[stateSize:]
	}
	return listing, err
}

// Compare calls f with each path that differs between two states of path, parents first. It reads only
// the listings that differ, and goes below only those folders for which enter is true.
func (r *Reader) Compare(path string, before, after State, enter func(path string, before, after Listing) bool, f func(Change)) error {
	if c := (Change{Path: path, Before: before.Plain(), After: after.Plain()}); c.Matters() {
		f(c)
	}
	leftOut := (before.IsDir() && !before.IsTree()) || (after.IsDir() && !after.IsTree())
	if before.ID == after.ID || leftOut || (!before.IsTree() && !after.IsTree()) {
		return nil
	}
	was, err := r.List(before)
	if err != nil {
		return err
	}
	is, err := r.List(after)
	if err != nil || !enter(path, was, is) {
		return err
	}
	names := maps.Clone(was)
	maps.Copy(names, is)
	for name := range names {
		if err := r.Compare(disk.Join(path, name), was[name], is[name], enter, f); err != nil {
			return err
		}
	}
	return nil
}

// Move is the rename of a folder with all that is in it.
type Move struct {
	From, To string
	// Folder is its state when it was renamed.
	Folder State
	// Tree is what it held then. Only a journal has it, and not for a large folder.
	Tree State
}

// TreeChange is what happened to a folder that undo treats as a whole: a git directory or a program's store.
type TreeChange struct {
	Path string
	// Index is the root of the watched tree that it lies in, or empty.
	Index string
	Git   bool
	// Before is recorded ahead of the changes in the folder. A git directory's After follows them, in a
	// record that has Closed set.
	Before, After State
	Closed        bool
}
