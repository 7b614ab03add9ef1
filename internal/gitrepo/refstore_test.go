package gitrepo

import (
	"crypto/sha1"
	"maps"
	"slices"
	"strings"
	"testing"
)

// The tests of internal/snapshot hold what is read and written here against git itself.

func refsOf(files map[string][]byte) (*Refs, error) {
	return ReadRefs(slices.Collect(maps.Keys(files)), func(rel string) ([]byte, error) { return files[rel], nil })
}

func TestRevertLeavesTheOtherPackedRefs(t *testing.T) {
	old, _ := refsOf(map[string][]byte{"packed-refs": []byte("aa refs/heads/main\n")})
	now, _ := refsOf(map[string][]byte{"packed-refs": []byte("# sorted\nbb refs/heads/main\ncc refs/tags/turn\n^dd\nee refs/tags/user\n^ff\n")})
	files, err := now.Revert(old, []string{"refs/heads/main", "refs/tags/turn"}, nil)
	if err != nil || len(files) != 2 || string(files["refs/heads/main"]) != "aa\n" ||
		string(files["packed-refs"]) != "# sorted\nbb refs/heads/main\nee refs/tags/user\n^ff\n" {
		t.Errorf("Revert = %q, %v", files, err)
	}
}

func TestAPackedRefCannotNameAPathOutside(t *testing.T) {
	if refs, err := refsOf(map[string][]byte{"packed-refs": []byte("aa refs/../../../x\n")}); err == nil {
		t.Errorf("the refs are %v", refs.Values)
	}
}

// FuzzRefs wants any refs that can be read to be reverted to none, and back.
func FuzzRefs(f *testing.F) {
	object := strings.Repeat("o", sha1.Size)
	table, err := encodeTable(sha1.Size, 1,
		map[string]tableRecord{"HEAD": {3, "\x00\x0crefs/heads/a"}, "refs/heads/a": {1, "\x00" + object}},
		map[string]tableRecord{"HEAD\x00\xff\xff\xff\xff\xff\xff\xff\xfe": {1, object + object + "\x01n\x01e\x01\x00\x00\x01m"}})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(table, true)
	f.Add([]byte("# sorted\naa refs/tags/a\n^bb\n"), false)
	f.Fuzz(func(t *testing.T, data []byte, inTables bool) {
		files, empty := map[string][]byte{"packed-refs": data}, map[string][]byte{}
		if inTables {
			files, empty = map[string][]byte{tablesFile: []byte("t\n"), "reftable/t": data}, map[string][]byte{tablesFile: nil}
		}
		first, err := refsOf(maps.Clone(files))
		if err != nil {
			return
		}
		none, _ := refsOf(empty)
		now := first
		for _, want := range []*Refs{none, first} {
			changed, err := now.Revert(want, slices.Collect(maps.Keys(first.Values)), first.TableLogs())
			maps.Copy(files, changed)
			if err == nil {
				now, err = refsOf(maps.Clone(files))
			}
			if err != nil || !maps.Equal(now.Values, want.Values) || len(now.Log("HEAD")) != len(want.Log("HEAD")) {
				t.Fatalf("the refs are %+v, %v; want %v", now, err, want.Values)
			}
		}
	})
}
