package sandbox

import (
	"context"
	"errors"
	"net"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/proxy/relay"
	"github.com/efr-dev/efr/internal/sandbox/wire"
	"github.com/efr-dev/efr/internal/spawn"
)

// freshBwrap is the launcher for systems on which only bubblewrap itself may make namespaces, as
// under Ubuntu's AppArmor profile. It starts one for each call.
type freshBwrap struct {
	bwrap    spawn.Program
	helper   string
	overlays bool
}

func newFreshBwrap(bwrap spawn.Program, helper, dataDir string) *freshBwrap {
	f := &freshBwrap{bwrap: bwrap, helper: helper}
	f.overlays = f.tryOverlay(dataDir) == nil
	return f
}

func (*freshBwrap) alive() bool { return true }
func (*freshBwrap) close()      {}

func (f *freshBwrap) launch(p *Process, mounts []wire.Mount) ([]int, error) {
	// The helper runs from a descriptor, since the call's view may hide its path.
	program, err := os.Open(f.helper)
	if err != nil {
		return nil, err
	}
	line := bwrapLine{files: []*os.File{program}}
	defer line.close()
	line.add("--unshare-user", "--unshare-pid", "--as-pid-1", "--unshare-net", "--unshare-ipc", "--unshare-uts",
		"--cap-drop", "ALL", "--ro-bind", "/", "/")
	for _, m := range mounts {
		if m.Kind == wire.Pin {
			line.add("--ro-bind-try", m.Target, m.Target)
		}
	}
	line.add("--proc", "/proc", "--dev", "/dev")
	for _, m := range mounts {
		if err := line.mount(m); err != nil {
			return nil, err
		}
	}
	for _, m := range mounts {
		if m.Kind == wire.HideDir || m.Kind == wire.Closed {
			line.add("--remount-ro", m.Target)
		}
	}
	line.add("--remount-ro", "/dev", "--", "/proc/self/fd/"+strconv.Itoa(wire.ControlFD+1), string(wire.BwrapInit))
	child, err := startChild(f.bwrap, line.args, line.files...)
	if err != nil {
		return nil, err
	}
	p.helper, p.ownNetwork = &helper{conn: child.conn, child: child}, true
	if err := p.box.network.serve(p); err != nil {
		return nil, err
	}
	p.reachJobs()
	return nil, nil
}

// reachJobs relays the ports on which the box's other calls listen now into a call's own network.
func (p *Process) reachJobs() {
	for _, job := range p.box.manager.running(p.box) {
		ports, _ := job.Ports() // it has just ended
		for _, port := range ports {
			l := newListener(&p.box.network, port)
			if l.attach(p.socketBeforeStart, p.done) != nil {
				continue // the call finds the port closed
			}
			go func() {
				for {
					select {
					case conn := <-l.conns:
						go connectToJob(conn, job, port)
					case <-p.done:
						l.stop()
						return
					}
				}
			}()
		}
	}
}

func connectToJob(client net.Conn, job *Process, port int) {
	defer client.Close()
	server, err := dialLoopback(context.Background(), job.socket, port)
	if err != nil {
		return
	}
	relay.Plain(context.Background(), client, server)
}

// bwrapLine is a command line of bubblewrap, and the files that follow the control socket.
type bwrapLine struct {
	args  []string
	files []*os.File
}

func (b *bwrapLine) add(args ...string) { b.args = append(b.args, args...) }

func (b *bwrapLine) close() {
	for _, file := range b.files {
		_ = file.Close()
	}
}

func (b *bwrapLine) mount(m wire.Mount) error {
	if b.overlay(m) {
		return nil
	}
	switch m.Kind {
	case wire.Link:
		b.add("--symlink", m.Data, m.Target)
	case wire.Folder:
		b.add("--dir", m.Target)
	case wire.Expose:
		b.add("--ro-bind-try", m.Source, m.Target)
	case wire.Writable:
		b.add("--bind", m.Source, m.Target)
	case wire.Device:
		b.add("--dev-bind", m.Source, m.Target)
	case wire.Protect:
		if m.Source != "" {
			b.add("--bind", m.Source, m.Target)
		} else {
			b.add("--ro-bind-try", m.Target, m.Target)
		}
	case wire.HideDir, wire.Closed:
		b.add("--tmpfs", m.Target)
	case wire.HideFile, wire.SealFile:
		return b.mountData(m)
	}
	return nil
}

func (b *bwrapLine) mountData(m wire.Mount) error {
	file, err := memoryFile(m.Data)
	if err != nil {
		return err
	}
	b.files = append(b.files, file)
	mode := "0600"
	if m.Kind == wire.SealFile {
		mode = "0000"
	}
	b.add("--perms", mode, "--ro-bind-data", strconv.Itoa(wire.ControlFD+len(b.files)), m.Target)
	return nil
}

// memoryFile returns a file with no name, to be read from its start.
func memoryFile(data string) (*os.File, error) {
	fd, err := unix.MemfdCreate("data", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "data")
	if _, err := file.WriteAt([]byte(data), 0); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
