package netrc

import (
	"slices"
	"strings"
	"testing"
)

const sample = `# machine old.example password commented
machine a.example login me password one#1
macdef init
machine macro.example password no

machine b.example
  login "my name"
  account password
  password "t\"wo"
default login anyone password three
machine cut.example`

func TestParse(t *testing.T) {
	want := []Entry{{"a.example", "me", "one#1"}, {"b.example", "my name", `t"wo`}}
	for _, text := range []string{sample, "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n")} {
		if got := Parse(text); !slices.Equal(got, want) {
			t.Errorf("Parse(%q) = %q", text, got)
		}
	}
}

// FuzzParse checks that whatever follows an entry cannot give its password to another machine.
func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, rest string) {
		for _, entry := range Parse("machine a.example password first-secret\n" + rest) {
			if entry.Password == "first-secret" && entry.Machine != "a.example" && !strings.Contains(rest, "first-") {
				t.Errorf("%q gives the password to %q", rest, entry.Machine)
			}
		}
	})
}
