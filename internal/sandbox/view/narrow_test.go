package view

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
)

func TestANarrowingOnlyTakesFromWhatIsWritable(t *testing.T) {
	top := safepath.Resolve(t.TempDir())
	for _, dir := range []string{"app/.git", "app/src/web", "app/src/db", "closed"} {
		if err := os.MkdirAll(filepath.Join(top, dir), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink(top+"/closed", top+"/app/link"); err != nil {
		t.Fatal(err)
	}
	paths := func(names string) (all []string) {
		for name := range strings.FieldsSeq(names) {
			all = append(all, filepath.Join(top, name))
		}
		return all
	}
	for _, c := range []struct{ readOnly, except, want, readable string }{
		{".", "", "app", "app"},
		{". app/.git app/missing", "app", "app/.git", ""},
		{".", "app/src/web", "app/.git app/src/db", ""},
		{"app/src", "app/src", "app/src", ""},
		{"closed app/link", "", "", ""},
	} {
		v := &View{Roots: paths("app"), Request: Request{Grant: rules.Grant{Narrowing: rules.Narrowing{ReadOnly: paths(c.readOnly), Except: paths(c.except)}}}}
		v.narrow()
		if !slices.Equal(v.ReadOnly, paths(c.want)) || !slices.Equal(v.Readable, paths(c.readable)) {
			t.Errorf("%+v: read-only %v, readable %v", c, v.ReadOnly, v.Readable)
		}
	}
}
