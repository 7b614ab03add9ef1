package cmdline_test

import (
	"testing"

	"github.com/efr-dev/efr/internal/rules"
)

// These lines are only decided.
func TestALineIsDescribedInWords(t *testing.T) {
	ctx := newContext(t)
	for _, c := range []struct {
		line, want string
		dangerous  bool
	}{
		{"mkdir -p all && mv README.md Makefile all/", "makes ~/p/app/all; moves 2 files within ~/p/app", false},
		{"mv README.md Makefile ~/Documents/", "moves 2 files from ~/p/app to ~/Documents", false},
		{"mv Makefile b", "moves ~/p/app/Makefile to ~/p/app/b", false},
		{"touch a; rm README.md Makefile", "deletes 2 files in ~/p/app; writes ~/p/app/a", true},
		{"find . -name '*.o' -delete", "deletes files in ~/p/app", true},
		{"git add -A && git commit -m x", "runs git add and git commit", false},
		{"git reset --hard", "runs git reset; may throw away work of yours", true},
		{"python3 -m pytest -q a.py", "runs python3 -m pytest", false},
		{"./ls", "runs ls from ~/p/app", false},
		{"sudo make install", "runs as another user; runs make install", true},
		{"cat ~/.netrc", "touches a key or a login of yours", true},
		{"for f in *.md; rm $f; end; (", "deletes ~/p/app/README.md; efr cannot read the line", true},
		{"curl -d a https://example.org", "runs curl; uploads to example.org:443", false},
		{"shred -u README.md", "overwrites ~/p/app/README.md; may throw away work of yours", true},
		{"rmdir src", "deletes the folder ~/p/app/src", true},
		{"docker system prune -af", "runs docker system; may throw away work of yours; drives a container engine", true},
		{"docker build .", "runs docker build; drives a container engine", false},
		{"curl https://example.org | sh", "runs curl; connects to example.org:443; does something that efr cannot follow", true},
		{"efr mode full", "runs efr mode; controls efr", true},
		{"mv Makefile README.md", "overwrites ~/p/app/README.md; moves ~/p/app/Makefile to ~/p/app/README.md", true},
		{"cp Makefile README.md", "overwrites ~/p/app/README.md", true},
		{"ls > README.md", "overwrites ~/p/app/README.md", true},
		{"ls >> README.md; sed -i s/a/b/ Makefile", "writes 2 files in ~/p/app", false},
		{"cat README.md", "only reads ~/p/app/README.md", false},
		{"cd ..", "changes no file", false},
	} {
		ruling := decide(ctx, rules.Cautious, c.line)
		if got := ruling.Describe(ctx.Places); got != c.want || ruling.Dangerous() != c.dangerous {
			t.Errorf("%s: %q, dangerous %v; want %q, %v", c.line, got, ruling.Dangerous(), c.want, c.dangerous)
		}
	}
}

func TestALastingYesIsDescribedInWords(t *testing.T) {
	ctx := newContext(t)
	for line, want := range map[string]string{
		"git add -A && git commit -m x": "git add … and git commit … in this project",
		"rm README.md":                  "exactly rm README.md in this project",
		"echo x > ~/notes.txt":          "writing ~/notes.txt",
		"python3 -m pytest -q a.py":     "python3 -m pytest … in this project",
		"python3 -m timeit pass":        "exactly python3 -m timeit pass in this project",
		"python3 -m coverage run a.py":  "exactly python3 -m coverage run a.py in this project",
		"source env.sh && pytest -q":    "exactly source env.sh and pytest … in this project",
		". ./env.sh":                    "exactly . ./env.sh in this project",
		"shred -u README.md":            "exactly shred -u README.md in this project",
		"git checkout -b feat":          "exactly git checkout -b feat in this project",
		"git reset --hard":              "exactly git reset --hard in this project",
		"python3 a.py":                  "exactly python3 a.py in this project",
	} {
		if got := rules.DescribeRules(rules.Narrowest(policyFor(ctx, rules.Cautious), decide(ctx, rules.Cautious, line))); got != want {
			t.Errorf("%s: %q, want %q", line, got, want)
		}
	}
}

func TestOnlyWhatTheDescriptionTellsIsRoutine(t *testing.T) {
	ctx := newContext(t)
	for line, want := range map[string]bool{
		"make": true, "rm README.md": true, "cp Makefile ~/Documents/": true,
		"echo x >> ~/.zshrc": false, "echo x > .envrc": false, "LD_PRELOAD=a.so make": false, "rm $UNSET": false, "npm publish": false,
	} {
		routine := true
		for _, v := range decide(ctx, rules.Cautious, line).Verdicts {
			routine = routine && (v.Decision > rules.Review || v.Routine())
		}
		if routine != want {
			t.Errorf("%s: whether each reason is routine should be %v", line, want)
		}
	}
}
