package registry

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/spawn"
)

// user is a home with a project, whose set-up only one package manager is asked about.
type user struct {
	Setup
	t          *testing.T
	home, dir  string
	program    string
	registries *Registries
}

func newUser(t *testing.T, program string) *user {
	u := &user{t: t, home: t.TempDir(), dir: t.TempDir(), program: program}
	rig.Must(t, rig.PrepareHome(u.home))
	u.Project = filepath.Join(u.home, "project")
	u.Env = []string{"HOME=" + u.home, "PATH=" + os.Getenv("PATH"), "RUSTUP_HOME=" + filepath.Join(os.Getenv("HOME"), ".rustup")}
	// The JVM takes the home from the user database.
	u.Env = append(u.Env, "MAVEN_OPTS=-Duser.home="+u.home)
	u.restart()
	return u
}

func (u *user) restart() {
	if u.registries != nil {
		u.registries.Close()
	}
	u.registries = must(Open(u.dir))
	u.registries.managers = slices.DeleteFunc(slices.Clone(managers), func(m manager) bool { return m.Registry.Asked != u.program })
	u.t.Cleanup(u.registries.Close)
}

func (u *user) write(name, text string) {
	path := filepath.Join(u.home, name)
	rig.Must(u.t, os.MkdirAll(filepath.Dir(path), 0o755))
	rig.Must(u.t, os.WriteFile(path, []byte(text), 0o755))
}

// learnt asks about a host that is no registry, which waits for every answer.
func (u *user) learnt() []string {
	u.registries.Lookup(u.t.Context(), u.Setup, "unknown.test:443")
	return slices.DeleteFunc(u.registries.Known(u.t.Context(), u.Setup), func(host string) bool { return slices.Contains(rules.GitHubHosts, host) })
}

func (u *user) wantLearnt(want ...string) {
	u.t.Helper()
	if got := u.learnt(); !slices.Equal(union(got, nil), union(want, nil)) {
		u.t.Errorf("learnt %q, want %q", got, want)
	}
}

// newMirror starts a registry of every kind, whose files lie on a second server.
func newMirror(t *testing.T) (mirror, files string) {
	fileServer := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(fileServer.Close)
	files = fileServer.Listener.Addr().String()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch filepath.Base(r.URL.Path) {
		case "is-number":
			fmt.Fprintf(w, `{"homepage":"https://home.test","versions":{"1":{"dist":{"tarball":"http://%s/a.tgz"}}}}`, files)
		case "six":
			fmt.Fprintf(w, `<a href="https://home.test/">home</a><a href="//%s/six-1.whl#sha256=00">six</a>`, files)
		case "config.json":
			fmt.Fprintf(w, `{"dl":"http://%s/{crate}","api":"https://publish.test"}`, files)
		default:
			http.Redirect(w, r, "http://"+files+"/file", http.StatusFound)
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), files
}

func TestMirrorsAreLearntFromTheRealTools(t *testing.T) {
	for _, c := range []struct{ program, file, text string }{
		{"go", ".config/go/env", "GOPROXY=http://MIRROR/go,direct\nGOSUMDB=off\n"},
		{"npm", ".npmrc", "; see https://docs.test\r\nregistry=http://MIRROR/npm/\r\n//MIRROR/:_authToken=made-up\r\n"},
		{"python3", ".config/pip/pip.conf", "[global]\nindex-url = http://me:made-up@MIRROR/a-long-path/with-many-hyphens/that-help-would-wrap/simple\n"},
		{"cargo", ".cargo/config.toml", "[source.crates-io]\nreplace-with = 'm'\n[source.m]\nregistry = 'sparse+http://MIRROR/cargo/'\n"},
		{"mvn", ".m2/settings.xml", "<settings><mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf><url>http://MIRROR/maven</url></mirror></mirrors></settings>"},
		{"uv", ".config/uv/uv.toml", "[[index]]\nurl = 'http://MIRROR/simple'\ndefault = true\n"},
		{"micromamba", ".condarc", "channel_alias: http://MIRROR/conda\nchannels: [one]\n"},
		{"pnpm", ".npmrc", "registry=http://MIRROR/npm/\n"},
		{"yarn", ".yarnrc", "registry \"http://MIRROR/npm/\"\n"},
	} {
		t.Run(c.program, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath(c.program); err != nil && slices.Contains([]string{"uv", "pnpm", "yarn"}, c.program) {
				t.Skip(err)
			}
			rig.NeedProgram(t, c.program)
			mirror, files := newMirror(t)
			u := newUser(t, c.program)
			u.write(c.file, strings.ReplaceAll(c.text, "MIRROR", mirror))
			u.write("project/"+c.file, strings.ReplaceAll(c.text, "MIRROR", "project.test"))
			if got := u.registries.Known(t.Context(), u.Setup); !slices.Contains(got, mirror) {
				t.Errorf("a mirror on loopback is not known before the first connection: %q", got)
			}
			u.wantLearnt(mirror, files)
			if saved := must(os.ReadFile(filepath.Join(u.dir, memoryFile))); strings.Contains(string(saved), "made-up") {
				t.Errorf("a login was saved: %s", saved)
			}
		})
	}
}

// fakeGo names $GOPROXY, and counts its runs.
const fakeGo = "#!/bin/sh\necho run >> \"$HOME/runs\"\necho \"$GOPROXY\"\necho off\n"

func (u *user) runs() int {
	text, _ := os.ReadFile(filepath.Join(u.home, "runs"))
	return strings.Count(string(text), "run")
}

func TestAManagerIsAskedOnceForEachSetUp(t *testing.T) {
	first, firstFiles := newMirror(t)
	second, secondFiles := newMirror(t)
	u := newUser(t, "go")
	u.write("bin/go", fakeGo)
	u.Env = append(u.Env, "PATH="+u.home+"/bin")
	u.registries.Known(t.Context(), u.Setup)
	if u.runs() != 0 {
		t.Error("the tool ran before any connection")
	}
	u.Env = append(u.Env, "GOPROXY=http://"+first)
	u.wantLearnt(first, firstFiles)
	u.restart()
	u.wantLearnt(first, firstFiles)
	if u.runs() != 1 {
		t.Errorf("the tool ran %d times", u.runs())
	}
	u.Env = append(u.Env, "GOPROXY=http://"+second)
	u.wantLearnt(second, secondFiles)
	u.write(".config/go/env", "GOFLAGS=-v\n")
	u.wantLearnt(second, secondFiles)
	if u.runs() != 3 {
		t.Errorf("after two changes the tool has run %d times", u.runs())
	}
}

func TestNothingThatTheSandboxWritesIsUsed(t *testing.T) {
	link := func(u *user, name, target string) {
		rig.Must(u.t, os.MkdirAll(filepath.Dir(filepath.Join(u.home, name)), 0o755))
		rig.Must(u.t, os.Symlink(target, filepath.Join(u.home, name)))
	}
	for name, arrange := range map[string]func(*user) (path string){
		"a PATH entry in the project": func(u *user) string { return u.Project },
		"a PATH entry that links there": func(u *user) string {
			link(u, "linked", "project")
			return u.home + "/linked"
		},
		"a program that links there": func(u *user) string {
			link(u, "other/go", "../project/go")
			return u.home + "/other"
		},
		"a link that only passes through": func(u *user) string {
			link(u, "project/hop", "../bin")
			link(u, "linked", "project/hop")
			return u.home + "/linked"
		},
		"another write root": func(u *user) string {
			u.Writable = []string{u.home + "/bin"}
			return u.home + "/bin"
		},
		"a config that links there": func(u *user) string {
			link(u, ".config/go/env", u.Project+"/go")
			return u.home + "/bin"
		},
	} {
		t.Run(name, func(t *testing.T) {
			mirror, _ := newMirror(t)
			u := newUser(t, "go")
			u.write("project/go", fakeGo)
			u.write("bin/go", fakeGo)
			path := arrange(u)
			u.Env = append(u.Env, "PATH="+path, "GOPROXY=http://"+mirror)
			u.wantLearnt()
			if u.runs() != 0 {
				t.Error("the program ran")
			}
		})
	}
}

func TestVariablesThatPointIntoTheProjectAreDropped(t *testing.T) {
	setup := Setup{Project: "/home/me/app", Writable: []string{"/home/me"}, Env: []string{
		"HOME=/home/me", "NODE_OPTIONS=--require /home/me/app/x.js", "VIRTUAL_ENV=/home/me/app", "PYTHONPATH=/home/me/app:/x", "GOENV=/home/me/apple",
	}}
	if got := setup.trusted().Env; !slices.Equal(got, []string{"HOME=/home/me", "PYTHONPATH=/x", "GOENV=/home/me/apple", spawn.SystemPath}) {
		t.Errorf("kept %q", got)
	}
}

func TestRegistryOnTheInternetCannotNameALocalAddress(t *testing.T) {
	v := &visit{registry: "mirror.test:443"}
	for _, host := range []string{"127.0.0.1:22", "localhost:80", "169.254.169.254:80", "files.test:443"} {
		v.decide(t.Context(), host)
	}
	if !slices.Equal(v.hosts, []string{"files.test:443"}) {
		t.Errorf("learnt %q", v.hosts)
	}
}

func TestRememberKeepsOnlyARegistryThatNoToolNames(t *testing.T) {
	mirror, _ := newMirror(t)
	u := newUser(t, "go")
	u.write("bin/go", fakeGo)
	u.Env = append(u.Env, "PATH="+u.home+"/bin", "GOPROXY=http://"+mirror)
	u.learnt()
	for programs, want := range map[string]bool{"": false, "curl": false, "go": false, "gradle curl": false, "gradle": true} {
		if got := u.registries.Remember(u.Setup, strings.Fields(programs), programs+".test:443"); got != want {
			t.Errorf("Remember(%q) = %v", programs, got)
		}
	}
	u.restart()
	if known, private := u.registries.Lookup(t.Context(), u.Setup, "gradle.test:443"); !known || private {
		t.Errorf("Lookup = %v, %v", known, private)
	}
	u.Project += "-other"
	if known, _ := u.registries.Lookup(t.Context(), u.Setup, "gradle.test:443"); known {
		t.Error("the host is known in another project")
	}
}

func TestStoredVersions(t *testing.T) {
	for text, want := range map[string]string{`{"version":2,"answers":7}`: "has version 2", `{"version":1,"answ`: "<nil>"} {
		dir := t.TempDir()
		rig.Must(t, os.WriteFile(filepath.Join(dir, memoryFile), []byte(text), 0o600))
		_, err := loadMemory(dir)
		wantText(t, text, fmt.Sprint(err), want)
	}
}

func BenchmarkKnown(b *testing.B) {
	registries := must(Open(b.TempDir()))
	defer registries.Close()
	setup := Setup{Env: append(os.Environ(), "HOME="+b.TempDir()), Project: b.TempDir()}
	for b.Loop() {
		registries.Known(b.Context(), setup)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantText(t testing.TB, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s = %.300q, want %q in it", what, got, want)
	}
}
