package tools

import "testing"

func TestASuggestionMeansTheSameAtAPrompt(t *testing.T) {
	const refused = ""
	for command, want := range map[string]string{
		"rm old.log  # keeps notes.txt":   "rm old.log",
		"ls # later; rm b.txt":            "ls",
		"# first!x\nls # one\npwd":        "ls \npwd",
		"for f in *; do # each\nls; done": "for f in *; do \nls; done",
		"echo $(ls # in\n)":               "echo $(ls \n)",
		"echo '# a' \"# b\" c#d $#":       "echo '# a' \"# b\" c#d $#",
		"find . ! -name 'a!b'":            "find . ! -name 'a!b'",
		`[ a != b ] && echo \!x`:          `[ a != b ] && echo \!x`,
		"git show HEAD^":                  "git show HEAD^",
		"# nothing":                       refused,
		"echo hi; !rm":                    refused,
		`echo "it's !! isn't it"`:         refused,
		`echo \\!rm`:                      refused,
		"^old^new":                        refused,
	} {
		if got, err := asTyped(command); got != want || (err != nil) != (want == refused) {
			t.Errorf("%q: got %q, %v; want %q", command, got, err, want)
		}
	}
}
