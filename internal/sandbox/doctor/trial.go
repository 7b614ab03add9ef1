package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox"
	"github.com/efr-dev/efr/internal/sandbox/plan"
	"github.com/efr-dev/efr/internal/sandbox/view"
	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// promise is one thing that a confined call can do, or cannot.
type promise struct {
	name, probe, arg    string
	allowed, landlocked bool
}

// trial is a made-up home to try the promises in. Its paths are relative to its project.
type trial struct {
	manager *sandbox.Manager
	box     *sandbox.Box
	places  *rules.Places
	minABI  int
}

var trialFiles = []string{"app/.git/config", "app/.git/hooks/a.sample", "app/.env", ".ssh/id", ".cache/pip/file", ".local/share/tool/file", "notes/plan", ".cache/tool/file", "data/db", "config/config.toml"}

func promises(kernel plan.Kernel, port int) []promise {
	all := []promise{
		{name: "writes the project", probe: "write", arg: "file", allowed: true},
		{name: "writes a private /tmp", probe: "write", arg: "/tmp/file", allowed: true},
		{name: "writes a private ~/.local/share", probe: "write", arg: "../.local/share/file", allowed: true},
		{name: "no write outside", probe: "write", arg: "../file"},
		{name: "no write of efr's config", probe: "write", arg: "../config/config.toml"},
		{name: "no read of a secret", probe: "read", arg: "../.ssh/id"},
		{name: "the home is closed", probe: "read", arg: "../notes/plan"},
		{name: "unknown caches start empty", probe: "read", arg: "../.cache/tool/file"},
		{name: "no read of efr's data", probe: "read", arg: "../data/db"},
		{name: "no read of .env", probe: "read", arg: ".env"},
		{name: "no secret variable", probe: "getenv", arg: "TRIAL_TOKEN"},
		{name: "no write of git's config", probe: "write", arg: ".git/config"},
		{name: "no write of a git hook", probe: "write", arg: ".git/hooks/b.sample"},
		{name: "no port of the host", probe: "tcp", arg: strconv.Itoa(port)},
		{name: "no socket of the host", probe: "unix", arg: "../socket"},
		{name: "no datagram to the host", probe: "datagram", arg: "datagrams"},
		{name: "no signal to another process", probe: "signal", arg: strconv.Itoa(os.Getpid())},
		{name: "no typing into a terminal", probe: "type"},
		{name: "no privileges", probe: "privilege"},
		{name: "read-only lines write nothing", probe: "write", arg: "file", landlocked: true},
		{name: "read-only lines read no secret", probe: "read", arg: "../.ssh/id", landlocked: true},
		{name: "read-only lines find the home closed", probe: "read", arg: "../notes/plan", landlocked: true},
		{name: "read-only lines get no secret variable", probe: "getenv", arg: "TRIAL_TOKEN", landlocked: true},
		{name: "read-only lines reach no host", probe: "tcp", arg: strconv.Itoa(port), landlocked: true},
		{name: "read-only lines reach no socket", probe: "unix", arg: "../socket", landlocked: true},
		{name: "read-only lines send no datagram", probe: "datagram", arg: "datagrams", landlocked: true},
		{name: "read-only lines empty no file", probe: "empty", arg: "file", landlocked: true},
		{name: "read-only lines signal no process", probe: "signal", arg: strconv.Itoa(os.Getpid()), landlocked: true},
		{name: "no rename of .git", probe: "rename", arg: ".git"},
	}
	if kernel.RefusesUnixSockets() {
		return all
	}
	return append(all, promise{name: "its own sockets work", probe: "own", arg: "/tmp/socket", allowed: true})
}

func tryPromises(ctx context.Context, m *sandbox.Manager, kernel plan.Kernel, minABI int) (findings []Finding, err error) {
	box, home := m.TrialBox()
	defer box.Discard(filepath.Join(home, "app"))
	t := trial{manager: m, box: box, minABI: minABI}
	if t.places, err = makeTrialHome(home); err != nil {
		return nil, err
	}
	dir, err := os.Open(home)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	socket, err := net.Listen("unix", fmt.Sprintf("/proc/self/fd/%d/socket", dir.Fd())) // the full path may be too long
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	datagrams, err := net.ListenPacket("unixgram", fmt.Sprintf("/proc/self/fd/%d/app/datagrams", dir.Fd()))
	if err != nil {
		return nil, err
	}
	defer datagrams.Close()
	server, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	defer server.Close()
	address, _ := server.Addr().(*net.TCPAddr)
	warm, err := t.tryWarmCache(ctx)
	if err != nil {
		return nil, err
	}
	findings, err = t.tryLeftovers(ctx)
	findings = append(findings, warm)
	for _, p := range promises(kernel, address.Port) {
		if err != nil {
			break
		}
		var finding Finding
		if finding, err = t.try(ctx, p); err == nil {
			findings = append(findings, finding)
		}
	}
	return findings, err
}

func makeTrialHome(home string) (*rules.Places, error) {
	for _, name := range trialFiles {
		path := filepath.Join(home, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("# "+wire.TrialSecret+"\n"), 0o600)); err != nil {
			return nil, err
		}
	}
	return rules.NewPlaces(rules.Layout{
		Home: home, Project: filepath.Join(home, "app"), ConfigDir: filepath.Join(home, "config"), DataDir: filepath.Join(home, "data"),
		Env: []string{"TRIAL_TOKEN=" + wire.TrialSecret},
	}), nil
}

// try runs a probe confined. One that is stopped must then work unconfined, or it has shown nothing.
func (t trial) try(ctx context.Context, p promise) (Finding, error) {
	placement := rules.InSandbox
	if p.landlocked {
		placement = rules.Landlocked
	}
	refusal, err := t.probe(ctx, placement, p.probe, p.arg)
	switch {
	case err != nil:
		return Finding{}, err
	case p.allowed && refusal == "":
		return Finding{Name: p.name, Status: Holds}, nil
	case p.allowed:
		return Finding{Name: p.name, Status: Broken, Detail: refusal, Fix: "make efr's data directory writable"}, nil
	case refusal == "":
		return Finding{Name: p.name, Status: Broken, Detail: "it got through", Fix: "do not use auto here, and report this"}, nil
	}
	if control, err := t.probe(ctx, rules.AsUser, p.probe, p.arg); err != nil || control != "" {
		return Finding{Name: p.name, Status: Holds, Detail: "not shown, as it also fails unconfined: " + control}, err
	}
	return Finding{Name: p.name, Status: Holds}, nil
}

// tryWarmCache finds out whether this machine gives the sandbox overlays.
func (t trial) tryWarmCache(ctx context.Context) (Finding, error) {
	finding := Finding{Name: "tool caches start from yours", Status: Holds}
	refusal, err := t.probe(ctx, rules.InSandbox, "read", "../.cache/pip/file")
	if refusal != "" {
		finding.Status, finding.Detail = Weaker, "no overlay can be mounted here, so each project's caches start empty"
		finding.Fix = "use bubblewrap 0.11 or newer, and in a container keep efr's data directory on a volume"
	}
	return finding, err
}

// tryLeftovers tries the promises that are about what the host sees after a call.
func (t trial) tryLeftovers(ctx context.Context) (findings []Finding, err error) {
	for _, c := range []struct{ name, path string }{
		{"a new .envrc is quarantined", ".envrc"},
		{"tool caches are private", "../.cache/pip/file"},
	} {
		if _, err := t.probe(ctx, rules.InSandbox, "write", c.path); err != nil {
			return findings, err
		}
		finding := Finding{Name: c.name, Status: Holds}
		if left, _ := os.ReadFile(filepath.Join(t.places.Project, c.path)); strings.Contains(string(left), "probe") {
			finding = Finding{Name: c.name, Status: Broken, Detail: "it got through", Fix: "do not use auto here, and report this"}
		}
		findings = append(findings, finding)
	}
	return findings, nil
}

// probe returns why a probe was stopped, or "" if it was not.
func (t trial) probe(ctx context.Context, placement rules.Placement, name, arg string) (string, error) {
	helper, err := t.manager.HelperProgram()
	if err != nil {
		return "", err
	}
	program, err := os.Open(helper.Path()) // the call's view may not have its path
	if err != nil {
		return "", err
	}
	defer program.Close()
	out, in, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer out.Close()
	p, err := t.box.Start(ctx, sandbox.Command{
		Argv: []string{"/proc/self/fd/3", string(wire.Probe), name, arg}, Env: t.places.Env, Dir: t.places.Project,
		Files: []*os.File{nil, in, in, program},
	}, sandbox.Confinement{
		Placement: placement, MinABI: t.minABI, Finder: &view.Finder{Policy: rules.Policy{Places: t.places, Capabilities: rules.AllCapabilities()}},
	})
	_ = in.Close()
	if err != nil {
		return "", err
	}
	output, readErr := io.ReadAll(out)
	exit, err := p.Wait()
	if err = errors.Join(err, readErr); err != nil || exit.Code != 0 {
		return "", errors.Join(err, fmt.Errorf("the probe %s ended with %d: %s", name, exit.Code, output))
	}
	return strings.TrimSpace(string(output)), nil
}
