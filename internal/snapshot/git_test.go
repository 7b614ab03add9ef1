package snapshot

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/index"
)

var indexSetups = map[string]string{
	"version 2": "git init -q",
	"version 4": "git init -q; git config index.version 4",
	"SHA-256":   "git init -q --object-format=sha256",
	"split":     "git init -q; git config core.splitIndex true; git config splitIndex.maxPercentChange 100",
}

func TestIndexAgreesWithGit(t *testing.T) {
	for name, setup := range indexSetups {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, setup+`; mkdir -p a/b; touch a.c a/b/c "$(printf 'x\ny')" $(seq 200); git add -A; git update-index --refresh
				if git config core.splitIndex; then git update-index --split-index; fi
				git rm -q --cached 7 $(seq 100 199); echo x > 8; touch later; git add 8; git add -N later`)
			read := func(name string) []byte { return disk.ReadRegular(w.path(".git/"+name), gitrepo.MaxIndex) }
			entries, err := gitrepo.LoadIndex(read("index"), read)
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, entry := range entries {
				if entry.Path != "" {
					got = append(got, entry.Path)
				}
			}
			if want := strings.Split(strings.TrimSuffix(w.sh("git ls-files -z"), "\x00"), "\x00"); !slices.Equal(got, want) {
				t.Errorf("the index lists %q, git %q", got, want)
			}
		})
	}
}

func TestIgnoreAgreesWithGit(t *testing.T) {
	w := newWorld(t, `git init -q; git config --global core.excludesFile '~/ignore'; echo '*.user' > ~/ignore; echo local > .git/info/exclude
		printf '\357\273\277*.o\r\n!keep.o\n/top\nout/\ndoc/**\n**/gen/x\na/**/z\n{a,b}\n\\#hash\nspace  \n[0-9].n\n[!q].m\n# note\n!out/in\n' > .gitignore
		mkdir -p sub/out sub/gen out doc a/b; printf '!*.o\n/own\n' > sub/.gitignore`)
	paths := strings.Fields(`x.o keep.o sub/x.o top sub/top out out/in sub/out a/out doc doc/x gen/x sub/gen/x a/z a/b/z a b {a,b} #hash
		space 1.n x.n q.m r.m sub/own own x.user local sub/local`)
	ignored := strings.Fields(w.sh("git check-ignore '" + strings.Join(paths, "' '") + "'"))
	git := index.NewGitView(w.root)
	git.Reset(w.home)
	for _, rel := range paths {
		info, err := os.Stat(w.path(rel))
		if got := git.Ignored(w.path(rel), err == nil && info.IsDir()); got != slices.Contains(ignored, rel) {
			t.Errorf("ignored(%s) = %v, unlike git", rel, got)
		}
	}
}

func TestPlantedGitFilesDoNotHang(t *testing.T) {
	w := newWorld(t, "mkdir -p .git/info node_modules; mkfifo .gitignore .git/index; ln -s /dev/zero .git/info/exclude; echo x > node_modules/x")
	w.run("rm -r node_modules")
	w.undo()
	w.wantOutput("cat node_modules/x", "x")
}

func FuzzGitIndex(f *testing.F) {
	entry := strings.Repeat("\x00", 60) + "\x00\x01"
	trailer := strings.Repeat("\x00", 20)
	f.Add([]byte("DIRC\x00\x00\x00\x02\x00\x00\x00\x01" + entry + "a\x00" + trailer))
	f.Add([]byte("DIRC\x00\x00\x00\x04\x00\x00\x00\x01" + entry + "\x00a\x00" +
		"link\x00\x00\x00\x24" + strings.Repeat("\x01", 20) + "\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x03" + trailer))
	f.Fuzz(func(t *testing.T, data []byte) {
		index, _ := gitrepo.LoadIndex(data, func(string) []byte { return data })
		for _, entry := range index {
			if !index.Tracks(entry.Path) {
				t.Errorf("%q is listed but not found", entry.Path)
			}
		}
	})
}

func FuzzIgnore(f *testing.F) {
	f.Add("*.o\n!keep.o\n/a/**/b/\n[a-\n\\", "a/x.o")
	f.Fuzz(func(t *testing.T, text, rel string) {
		files := []gitrepo.IgnoreFile{{Base: "/p", Rules: gitrepo.ParseIgnore([]byte(text + "\n!*\n"))}}
		if gitrepo.IgnoredBy(files, "/p/"+rel+"x", false) {
			t.Errorf("the last rule does not win for %q", rel)
		}
		files[0].Rules = gitrepo.ParseIgnore([]byte(text))
		gitrepo.IgnoredBy(files, "/p/"+rel, true) // it must come back, whatever the patterns
	})
}
