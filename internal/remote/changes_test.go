package remote

import (
	"slices"
	"strings"
	"testing"
)

func TestADiffIsSplitByFileHoweverItArrives(t *testing.T) {
	long := strings.Repeat("+"+strings.Repeat("x", 1022)+"\n", maxFileDiff/1024)
	diff := "diff --git a/a b/c.txt b/a b/c.txt\n@@ -1 +1 @@\n-diff --git a/x b/x\n+y\n" +
		"diff --git \"a/q\\n\" \"b/q\\n\"\ndeleted file mode 100644\n" +
		"diff --git a/big b/big\nnew file mode 100644\n" + long + "+more\n"
	want := []changedFile{
		{Name: "a b/c.txt", Change: "changed", Diff: "@@ -1 +1 @@\n-diff --git a/x b/x\n+y\n"},
		{Name: `"q\n"`, Change: "deleted"},
		{Name: "big", Change: "new", Diff: long, Cut: true},
	}
	for _, size := range []int{7, len(diff)} {
		var list changeList
		for part := range slices.Chunk([]byte(diff), size) {
			list.write(string(part))
		}
		list.endFile()
		if !slices.Equal(list.files, want) {
			t.Errorf("in parts of %d bytes: %.60v", size, list.files)
		}
	}
}
