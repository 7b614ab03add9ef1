package undo

import (
	"encoding/hex"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// An undo removes no object, since a later commit may build on one. It brings back those that the repository had
// before the turn and has no longer, whoever has pruned them: the old refs and the old index may need any of them.

var (
	looseObject = regexp.MustCompile(`^objects/([0-9a-f]{2})/([0-9a-f]{38,62})$`)
	packFile    = regexp.MustCompile(`^(objects/pack/\w+-([0-9a-f]{40,64}))\.\w+$`)
)

func (r *repository) planObjects(pt *part) error {
	gone, err := r.goneObjectFiles(pt)
	if err != nil || len(gone) == 0 {
		return err
	}
	present := &objectSet{repository: r, part: pt, listings: map[string]objects.Listing{}}
	neededPacks := map[string]bool{}
	for rel := range gone {
		if pack := packFile.FindStringSubmatch(rel); pack != nil && path.Ext(rel) == ".pack" {
			neededPacks[pack[1]] = !present.hasPack(pack[1]+".idx", gone[pack[1]+".idx"], len(pack[2])/2)
		} else if pack != nil && path.Ext(rel) == ".idx" && gone[pack[1]+".pack"].Absent() {
			neededPacks[pack[1]] = true
		}
	}
	for _, rel := range slices.Sorted(maps.Keys(gone)) {
		needed := !strings.HasPrefix(rel, "objects/") || rel == "objects/pack" || rel == "objects/info"
		if loose := looseObject.FindStringSubmatch(rel); loose != nil {
			name, _ := hex.DecodeString(loose[1] + loose[2]) // one of an odd length is in no pack
			needed = !present.isPacked(name)
		} else if pack := packFile.FindStringSubmatch(rel); pack != nil {
			needed = neededPacks[pack[1]]
		}
		if needed {
			r.add(r.addRestore(disk.Join(pt.dir, rel), objects.State{}, gone[rel], objects.State{}))
		}
	}
	return nil
}

// goneObjectFiles returns those that the turn has deleted and, if any of git's state goes back, all others that are gone.
func (r *repository) goneObjectFiles(pt *part) (gitFiles, error) {
	gone := gitFiles{}
	for _, s := range pt.own {
		if rel := disk.Relative(pt.dir, s.Now); roleOf(rel) == gitObject && s.from.Absent() && !s.Before.Absent() {
			gone[rel] = s.Before
		}
	}
	if !r.hasTrees || !r.hasWork() {
		return gone, nil
	}
	for rel, before := range pt.before {
		if roleOf(rel) != gitObject {
			continue
		}
		err := r.reader.Compare(rel, before, pt.now[rel], func(string, objects.Listing, objects.Listing) bool { return true }, func(c objects.Change) {
			if c.After.Absent() && c.Before.Omit == disk.Covered {
				gone[c.Path] = c.Before
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return gone, nil
}

// objectSet knows which objects a part has now. What it cannot read it does not have.
type objectSet struct {
	*repository
	part     *part
	listings map[string]objects.Listing
	packs    []gitrepo.PackIndex
	loaded   bool
}

func (o *objectSet) list(folder string) objects.Listing {
	if _, known := o.listings[folder]; !known {
		tree := o.part.now["objects"]
		if folder != "" {
			tree = o.list("")[folder]
		}
		o.listings[folder], _ = o.reader.List(tree)
	}
	return o.listings[folder]
}

func (o *objectSet) readIndex(rel string, state objects.State, hashSize int) (gitrepo.PackIndex, bool) {
	data, _ := o.readGitFile(o.part.dir, gitFiles{rel: state}, rel)
	return gitrepo.ParsePackIndex(data, hashSize)
}

func (o *objectSet) isPacked(name []byte) bool {
	if !o.loaded {
		o.loaded = true
		for file, state := range o.list("pack") {
			base, isIndex := strings.CutSuffix(file, ".idx")
			if !isIndex || !o.list("pack")[base+".pack"].IsFile() || len(name) == 0 {
				continue
			}
			if index, sound := o.readIndex("objects/pack/"+file, state, len(name)); sound {
				o.packs = append(o.packs, index)
			}
		}
	}
	return slices.ContainsFunc(o.packs, func(index gitrepo.PackIndex) bool { return index.Has(name) })
}

// hasPack reports whether each object that an old index lists is still there.
func (o *objectSet) hasPack(rel string, state objects.State, hashSize int) bool {
	index, sound := o.readIndex(rel, state, hashSize)
	if !sound {
		return false
	}
	for name := range index.All() {
		if o.isPacked(name) {
			continue
		}
		if text := hex.EncodeToString(name); !o.list(text[:2])[text[2:]].IsFile() {
			return false
		}
	}
	return true
}
