package sandbox

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/limits"
	"github.com/efr-dev/efr/internal/sandbox/view"
)

func TestMain(m *testing.M) { rig.Main(m) }

// fixture is a throwaway home with a git project, and a box to run scripts in.
type fixture struct {
	t       testing.TB
	manager *Manager
	box     *Box
	layout  rules.Layout
	// The rest shape the next call.
	placement rules.Placement
	grant     rules.Grant
	cacheSize int64
	limits    limits.Limits
}

type variant struct {
	name, parent string
	tune         func(*Manager)
}

var (
	usual    = variant{"keeper", rig.TempRoot, func(*Manager) {}}
	variants = []variant{
		usual,
		{"fresh bwrap", rig.TempRoot, func(m *Manager) { m.alwaysFresh = true }},
		{"under tmp", "/tmp", func(*Manager) {}},
		{"ABI 2", rig.TempRoot, func(m *Manager) { m.abi = 2 }},
		{"ABI 4, fresh bwrap", rig.TempRoot, func(m *Manager) { m.abi, m.alwaysFresh = min(m.abi, 4), true }},
	}
)

// everywhere runs a test with each launcher, with a home under /tmp and on an old Landlock.
func everywhere(t *testing.T, test func(t *testing.T, f *fixture)) {
	for _, v := range variants {
		t.Run(v.name, func(t *testing.T) { test(t, newFixture(t, v)) })
	}
}

func newFixture(t testing.TB, v variant) *fixture {
	t.Helper()
	root, err := os.MkdirTemp(v.parent, "efr-")
	rig.Must(t, err)
	home := filepath.Join(root, "my home")
	data := filepath.Join(home, ".local/share/efr")
	f := &fixture{t: t, layout: rules.Layout{
		Home: home, Env: rig.Environ(home), Project: filepath.Join(home, "app"),
		ConfigDir: filepath.Join(home, ".config/efr"), DataDir: data, Scratch: filepath.Join(data, "scratch/1"),
		StateDir: filepath.Join(home, ".local/state/efr"), RunDir: filepath.Join(home, ".local/state/efr"),
	}}
	rig.Must(t, rig.PrepareHome(home))
	for _, dir := range []string{f.layout.Project, f.layout.ConfigDir, f.layout.StateDir, f.layout.Scratch} {
		rig.Must(t, os.MkdirAll(dir, 0o700))
	}
	f.manager = NewManager(Options{Dir: filepath.Join(data, "sandbox"), Helper: rig.Bin(helperName)})
	v.tune(f.manager)
	f.box = f.manager.Box("1")
	t.Cleanup(func() {
		rig.Must(t, f.manager.Close())
		rig.Must(t, rig.RemoveAll(root))
	})
	rig.Need(t, f.manager.Available(1))
	f.host("git init -q && git commit -qm init --allow-empty")
	return f
}

func (f *fixture) confinement() Confinement {
	places := rules.NewPlaces(f.layout)
	return Confinement{
		Placement: f.placement, Grant: f.grant, MinABI: 1, MaxCacheSize: f.cacheSize,
		Finder: &view.Finder{Policy: rules.Policy{Places: places, Capabilities: rules.AllCapabilities()}},
	}
}

type outcome struct {
	Exit
	output, hint string
}

// job is a script that runs, with pipes to talk to it.
type job struct {
	*Process
	f     *fixture
	input *os.File
	out   *bufio.Reader
}

func (f *fixture) startAs(c Confinement, script string) *job {
	f.t.Helper()
	stdin, input, err := os.Pipe()
	rig.Must(f.t, err)
	output, stdout, err := os.Pipe()
	rig.Must(f.t, err)
	defer stdin.Close()
	defer stdout.Close()
	f.t.Cleanup(func() { _, _ = input.Close(), output.Close() })
	p, err := f.box.Start(f.t.Context(), Command{
		Argv: []string{"/bin/sh", "-c", script}, Dir: f.layout.Project, Files: []*os.File{stdin, stdout, stdout},
		Limits: f.limits,
		Env:    append([]string{"SCRATCH=" + f.layout.Scratch}, f.layout.Env...),
	}, c)
	rig.Must(f.t, err)
	return &job{Process: p, f: f, input: input, out: bufio.NewReader(output)}
}

func (f *fixture) start(script string) *job {
	f.t.Helper()
	return f.startAs(f.confinement(), script)
}

func (j *job) line() string {
	j.f.t.Helper()
	line, err := j.out.ReadString('\n')
	rig.Must(j.f.t, err)
	return strings.TrimSpace(line)
}

// end closes the job's input, which ends a read in its script, and waits for it.
func (j *job) end() outcome {
	j.f.t.Helper()
	_ = j.input.Close()
	output, err := io.ReadAll(j.out)
	rig.Must(j.f.t, err)
	exit, err := j.Wait()
	rig.Must(j.f.t, err)
	return outcome{Exit: exit, output: string(output), hint: j.Hint(string(output))}
}

func (f *fixture) run(script string) outcome {
	f.t.Helper()
	return f.start(script).end()
}

// ok runs a script that must succeed and leave nothing to report.
func (f *fixture) ok(script string) string {
	f.t.Helper()
	got := f.run("set -e\n" + script)
	if got.Code != 0 || len(got.Notices) > 0 {
		f.t.Errorf("%s: exit code %d, notices %q\n%s", script, got.Code, got.Notices, got.output)
	}
	return got.output
}

func (f *fixture) fails(script string) outcome {
	f.t.Helper()
	got := f.run("set -e\n" + script)
	if got.Code == 0 {
		f.t.Errorf("%s: succeeded\n%s", script, got.output)
	}
	return got
}

// host runs a script as the user. It must succeed.
func (f *fixture) host(script string) string {
	f.t.Helper()
	got := f.startAs(Confinement{Placement: rules.AsUser}, "set -e\n"+script).end()
	if got.Code != 0 {
		f.t.Fatalf("on the host, %s: exit code %d\n%s", script, got.Code, got.output)
	}
	return got.output
}

func (f *fixture) path(name string) string { return filepath.Join(f.layout.Home, name) }

func contains(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q does not contain %q", text, want)
	}
}
