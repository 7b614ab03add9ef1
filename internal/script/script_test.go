package script_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/efr-dev/efr/internal/script"
)

// follow returns what a text sources, and the folders that it puts on a search path.
func follow(text string) (found []string) {
	follower := script.Follower{
		Getenv:   func(name string) string { return map[string]string{"HOME": "/h"}[name] },
		Commands: []string{"source", "."},
		OnCommand: func(words []string, _ string) {
			if file := words[len(words)-1]; file != "" {
				found = append(found, file)
			}
		},
		OnSearchPath: func(_ string, dirs []string) { found = append(found, dirs...) },
	}
	follower.Text(text, "/h/dots/rc")
	return found
}

func TestWhatAScriptRuns(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeff. ~/a\r\n\\. \"$HOME/b\"\r\n":                           "/h/a /h/b",
		"# source ~/a\necho 'source x'":                                "",
		"d=~/x; d=$(tool); f() { source ${d}/a; }":                     "/h/x/a",
		`source "${UNSET:-$HOME}/a"; source $UNSET/*; . $(tool)/b`:     "/h/a",
		`source ${0:A:h}/a; . "$(dirname "${BASH_SOURCE[0]}")/b"`:      "/h/dots/a /h/dots/b",
		"for f (~/{a,b}/*.zsh(N)) source $f":                           "/h/a/*.zsh /h/b/*.zsh",
		"parts=(a b)\nfor p in \"${parts[@]}\"; do\n. ~/$p.sh\ndone":   "/h/a.sh /h/b.sh",
		"export PATH=$UNSET/bin:$HOME/bin; path=(~/go/bin $path)":      "/h/bin /h/go/bin",
		"if x; then\n} ) oops\nfor f in ~/a; do\nsource $f\ndone\nfi":  "/h/a",
		"\" one comment of vim's\nsource ~/a.vim\n\" and another\n":    "/h/a.vim",
		"if test -f ~/a.fish\n  and source ~/a.fish\nend\n":            "/h/a.fish",
		"x=${(j.:.)${(@f)y}}; source ${${z:t}%.zsh}/a; source ~/after": "/h/after",
	} {
		if got := follow(text); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%q runs %q, want %q", text, got, want)
		}
	}
}

// FuzzFollowing holds that no script makes the follower fail, run on, or miss a plain line after it.
func FuzzFollowing(f *testing.F) {
	f.Add("a=$a$a; for f ($b/*(N)) source ${f:-${g:-$HOME}}\nb=(x y)\n. $(dirname $0)/x")
	f.Add("cat <<END\n'\"")
	f.Add("source {1..999999999}")
	f.Fuzz(func(t *testing.T, text string) {
		if found := follow(text + "\nsource ~/last\n"); !slices.Contains(found, "/h/last") {
			t.Errorf("the last line is missed: %q", found)
		}
	})
}
