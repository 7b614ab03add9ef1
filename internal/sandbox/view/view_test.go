package view

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
)

// testHome is a home with a project in app.
type testHome struct {
	*testing.T
	rules.Layout
}

// newHome makes one with a script, which runs in the project.
func newHome(t *testing.T, script string) *testHome {
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	h := &testHome{t, rules.Layout{
		Home: home, Project: home + "/app", Projects: []string{home + "/app"}, DataDir: home + "/.local/share/efr",
		Env: []string{"HOME=" + home, "PATH=/usr/bin:/bin"},
	}}
	h.run(`mkdir app; cd app; git init -q; ` + script)
	return h
}

func (h *testHome) run(script string) {
	h.Helper()
	cmd := exec.Command("sh", "-ec", `put() { mkdir -p "$(dirname "$1")"; printf "${2-x}" >"$1"; }; `+script)
	cmd.Dir, cmd.Env = h.Home, slices.Concat(h.Env, []string{"GIT_AUTHOR_NAME=a", "GIT_COMMITTER_NAME=a", "EMAIL=a@example.org"})
	if out, err := cmd.CombinedOutput(); err != nil {
		h.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func (h *testHome) finder() *Finder {
	return &Finder{Policy: rules.Policy{Places: rules.NewPlaces(h.Layout), Capabilities: rules.AllCapabilities()}}
}

func (h *testHome) view(grant rules.Grant) *View {
	h.Helper()
	v, err := h.finder().Of(Request{Grant: grant, Program: "/bin/sh", Dir: h.Project})
	if err != nil {
		h.Fatal(err)
	}
	return v
}

// wantRead checks which paths of the home a view lets a call read as they are. A leading "!" says that it must not.
func (h *testHome) wantRead(v *View, paths string) {
	h.Helper()
	for name := range strings.FieldsSeq(paths) {
		rel, closed := strings.CutPrefix(name, "!")
		path := filepath.Join(h.Home, rel)
		masked := slices.ContainsFunc(v.Masks, func(m Mask) bool { return rules.Within(path, m.Path) })
		replaced := slices.ContainsFunc(v.Settings, func(s Setting) bool { return s.Path == path })
		if got := v.Opens(path) && !masked && !replaced; got == closed {
			h.Errorf("%s can be read: %v", rel, got)
		}
	}
}

func TestToolchainsAreFoundFromPath(t *testing.T) {
	h := newHome(t, `cd; put .sdk/v1/bin/cc; put .sdk/v1/lib/a; put .sdk/v1/auth.json; put .sdk/v1/README; put .sdk/other; ln -s v1 .sdk/current
		put dotfiles/bin/hello; put dotfiles/private; put tools/t/bin/t; put tools/t/lib/a; put tools/notes; put tools/t/lib/.env TOKEN=hunter2; put .local/bin/keep
		ln -s ~/tools/t/bin/t .local/bin/t; put .local/share/app/db; put secret/bin/x; put secret/lib/key; ln -s ~/secret/bin app/bin
		put hidden/bin/y; put hidden/lib/key; mkdir -p app/.venv/bin; ln -s ~/hidden/bin/y app/.venv/bin/y`)
	var path []string
	for _, dir := range strings.Fields(".sdk/current/bin dotfiles/bin .local/bin app/bin app/.venv/bin .") {
		path = append(path, filepath.Join(h.Home, dir))
	}
	h.Env = append(h.Env, "PATH="+strings.Join(path, ":")+":/usr/bin:/bin")
	v := h.view(rules.Grant{})
	h.wantRead(v, `.sdk/v1/bin/cc .sdk/v1/lib/a .sdk/v1/README !.sdk/v1/auth.json !.sdk/other dotfiles/bin/hello !dotfiles/private
		tools/t/lib/a !tools/t/lib/.env !tools/notes !.local/share/app/db !secret/lib/key !secret/bin/x !hidden/lib/key !hidden/bin/y`)
	if !slices.Contains(v.Links, safepath.Link{Path: h.Home + "/.sdk/current", Target: "v1"}) {
		t.Errorf("the links are %v", v.Links)
	}
}

func TestSettingsLoseTheirLogins(t *testing.T) {
	for text, want := range map[string]string{
		"[user]\n\tsigningKey = 4AEE18F83AFDEB23\n":                      "",
		"index-url = https://me:hunter2@example.org/simple\n":            "index-url = https://example.org/simple\n",
		"[url \"https://0123456789abcdef0123@example.org/\"]\n":          "[url \"https://example.org/\"]\n",
		"[url \"https://short@example.org/\"]\n":                         "[url \"https://example.org/\"]\n",
		"channels:\n  - https://example.org/t/hunter2/main\n":            "channels:\n",
		"url = ssh://git@example.org/a\nalways-auth=true\n":              "",
		"a = 1\r\n\tsmtpPass = hunter2\r\nb = 2\r\n":                     "a = 1\r\nb = 2\r\n",
		"[env]\nSERVICE_KEY = \"hunter2\"\n# token: hunter2\nA = 1\n":    "[env]\nA = 1\n",
		"extraHeader = \"Authorization: \\\n Bearer hunter2\"\nnext = 1": "next = 1",
	} {
		if want == "" {
			want = text
		}
		if got := withoutLogins(text); got != want {
			t.Errorf("%q reads as %q", text, got)
		}
	}
}

func TestGitGetsWhatItsConfigsName(t *testing.T) {
	h := newHome(t, `put ~/.gitconfig '[includeIf "gitdir:~/x/"]\npath = work.cfg\n[core]\nexcludesFile = ~/ignore\n'; put ~/ignore
		put ~/work.cfg '[github]\ntoken = hunter2\n'; git init -q --bare ~/up.git; git remote add o ../up.git
		put ~/private; git config core.excludesFile ~/private`)
	h.wantRead(h.view(rules.Grant{}), ".gitconfig ignore !work.cfg up.git/HEAD !private")
}

func TestANamedTreeIsCheckedForMasks(t *testing.T) {
	h := newHome(t, `cd; put docs/a; put app/.envrc 'export API_TOKEN=hunter2'; put app/sub/.envrc 'export TOKEN=$(pass x)'; put docs/site/.env 'TOKEN=hunter2'; put docs/site/.npmrc 'save-exact=true'; put docs/site/config/master.key
		put .config/t/settings; put .config/t/tokens/a; put .config/t/lib/auth.py; put .config/t/db; chmod 600 .config/t/db`)
	grant := rules.Grant{Read: []string{h.Home + "/docs", h.Home + "/.config"}}
	h.wantRead(h.view(grant), `!app/.envrc app/sub/.envrc docs/a !docs/site/.env docs/site/.npmrc !docs/site/config/master.key
		.config/t/settings !.config/t/tokens/a .config/t/lib/auth.py !.config/t/db`)
	h.Umask = 0o077
	h.wantRead(h.view(grant), ".config/t/db")
}

func TestATreeWithTooManyMasksIsNotChecked(t *testing.T) {
	h := newHome(t, "mkdir ~/.many")
	for i := range maxMasks + 1 {
		if err := os.WriteFile(h.Home+"/.many/token"+strconv.Itoa(i), []byte("x"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := h.finder().MasksIn(h.Home + "/.many"); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestAFileStaysMaskedUntilACommitHoldsIt(t *testing.T) {
	h := newHome(t, "put .env.ci TOKEN=hunter2; git add .env.ci; git commit -qm a; put .env.ci TOKEN=changed; put .env TOKEN=hunter2")
	for _, step := range []struct{ script, want string }{
		{"true", "app/.env.ci !app/.env"},
		{"git add .env", "!app/.env"},
		{"cp .env real; put .env TOKEN=other; git commit -qm b .env; mv real .env", "!app/.env"},
		{"git commit -qm c .env", "app/.env"},
		{"put .env TOKEN=edited", "app/.env"},
	} {
		h.run("cd app; " + step.script)
		h.wantRead(h.view(rules.Grant{}), step.want)
	}
}

// The format of this mark is stored, so a later release must find one that this one has made.
func TestAMarkOfVersion1KeepsAFileMasked(t *testing.T) {
	h := newHome(t, `put .env TOKEN=old; git add .env; git commit -qm a; put .env TOKEN=hunter2
		put ~/.local/share/efr/sandbox/masked/1/$(printf %s "$PWD/.env" | sha256sum | cut -c-64) ''`)
	h.wantRead(h.view(rules.Grant{}), "!app/.env")
}

func TestWhatAPromptLoadsIsProtected(t *testing.T) {
	for _, c := range []struct{ file, text, protected, ordinary string }{
		{".envrc", "source a.sh; . \"$PWD/b.sh\"\r\ndotenv\r\n", "a.sh b.sh .env", "c.sh"},
		{".envrc", "dir=conf; source_env_if_exists $dir/local; watch_file package.json", "conf/local", "package.json"},
		{".envrc", `eval "$(./gen)"; export A=$(python3 -B x.py y.py)`, "gen x.py", "y.py"},
		{".envrc", "for f in env/*.sh; do . $f; done; use flake", "env/one.sh env/new.sh flake.nix flake.lock", "env/README"},
		{".envrc", "source sub; echo 'unclosed", "sub/.envrc", "sub/a"},
		{".envrc", "PATH_add bin; layout node; export PATH=$PWD/tools:$PATH", "bin/ls node_modules/.bin/git tools/sudo", "bin/own"},
		{"mise.toml", "[env]\n_.path = ['./bin']", "bin/ls", "other/ls"},
		{"../.envrc", "source app/a.sh", "a.sh", "b.sh"},
		{"mise.toml", "[env]\n_.source = '{{ config_root }}/a.sh'\n_.file = ['.env.dev']\nB = \"{{ exec(command='./gen') }}\"", "a.sh .env.dev gen", "x.py"},
		{".config/mise.toml", "[hooks]\nenter = 'python3 x.py'\n[tasks.a]\nrun = './y.py'", "x.py", "y.py"},
	} {
		h := newHome(t, "put x.py; put y.py; put env/one.sh; put sub/a")
		path := filepath.Join(h.Project, c.file)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(c.text), 0o644)); err != nil {
			t.Fatal(err)
		}
		protects := h.finder().Protector()
		for name := range strings.FieldsSeq(c.protected + " " + c.ordinary) {
			if got := protects(filepath.Join(h.Project, name)); got == (name == c.ordinary) {
				t.Errorf("with %q, %s is protected: %v", c.text, name, got)
			}
		}
	}
}

func TestTheEnvironmentKeepsNoSecretOfTheTerminals(t *testing.T) {
	h := newHome(t, "true")
	secrets := []string{"API_TOKEN=hunter2", "DB=postgres://me:hunter2@db/x", "WHATEVER=hunter2a0b1c2d3e4f5g6", "DIRENV_DIFF=hunter2" + strings.Repeat("a1", 400)}
	plain := []string{"PORT=8080", "GITHUB_SHA=2a7ad7d9efa2586d9ac92d497f5120a27f30f368", "TOKEN_TTL=60", "SDK=/opt/sdk-1234567890abcdef1234"}
	h.Env = slices.Concat(h.Env, secrets, plain)
	env := h.view(rules.Grant{}).Env(append(h.Env, "OWN_TOKEN=mine"))
	if text := strings.Join(env, "\n"); strings.Contains(text, "hunter2") || !strings.Contains(text, "API_TOKEN=efr-stand-in-") {
		t.Errorf("the call gets:\n%s", text)
	}
	for _, entry := range append(plain, "OWN_TOKEN=mine") {
		if !slices.Contains(env, entry) {
			t.Errorf("%s is not kept", entry)
		}
	}
	if env := h.view(rules.Grant{Variables: []string{"API_TOKEN"}}).Env(h.Env); !slices.Contains(env, secrets[0]) {
		t.Error("a granted variable is made up")
	}
}

func FuzzWhatAPromptLoads(f *testing.F) {
	f.Add("for f in a b; do source ${f:-$(pwd)}/x; done; ./gen <(ls)")
	f.Add("[env]\n_.source = ['a', {path = 'b'}]\n[hooks]\ncd = './x'")
	places := rules.NewPlaces(rules.Layout{Home: f.TempDir()})
	f.Fuzz(func(t *testing.T, text string) {
		l := newLoading(places, places.Home)
		l.follower.Text(text, places.Home+"/.envrc")
		if len(l.files) > maxLoaded || slices.ContainsFunc(l.files, func(path string) bool { return !filepath.IsAbs(path) }) {
			t.Errorf("it loads %q", l.files)
		}
	})
}

func TestTheVariablesOfCondasEnvironmentsAreMasked(t *testing.T) {
	h := newHome(t, `cd; put miniconda3/bin/conda; put miniconda3/lib/a; put miniconda3/envs/a/conda-meta/state '{"env_vars":{"DB":"hunter2"}}'
		put miniconda3/envs/a/etc/conda/activate.d/env_vars.sh 'export MY_API_KEY=hunter2'; put miniconda3/envs/b/etc/conda/activate.d/env_vars.sh 'export A=1'`)
	h.wantRead(h.view(rules.Grant{}), `miniconda3/lib/a !miniconda3/envs/a/conda-meta/state !miniconda3/envs/a/etc/conda/activate.d/env_vars.sh
		miniconda3/envs/b/etc/conda/activate.d/env_vars.sh`)
}

func TestAToolsRecordOfVariablesIsLeftOut(t *testing.T) {
	h := newHome(t, "")
	h.Env = append(h.Env, "__MISE_SESSION=eAHrXJOTn5iSmhJfkp8dX1xaVJZ9", "DIRENV_DIR=-/app")
	if env := strings.Join(h.view(rules.Grant{}).Env(h.Env), " "); strings.Contains(env, "__MISE") || !strings.Contains(env, "DIRENV_DIR") {
		t.Errorf("the call has %s", env)
	}
}
