package shell

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/efr-dev/efr/internal/proxy/relay"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox"
)

// The kernel does not announce a listen. A server opens its port soon after its start, so that is when
// efr looks often.
const (
	firstPortLook = 50 * time.Millisecond
	lastPortLook  = 2 * time.Second
)

// Port is a TCP port on which a job listens.
type Port struct {
	// Inside is the number that the job and the conversation's calls use.
	Inside int
	// Host is the number on the host's loopback: the same, unless that one is taken.
	Host int
}

// URL is what the user opens in a browser.
func (p Port) URL() string { return fmt.Sprintf("http://127.0.0.1:%d/", p.Host) }

// watchPorts keeps a sandboxed job's ports open on the host until it ends.
func (j *job) watchPorts() {
	defer j.setPorts(nil)
	if j.run.call.Bounds.Placement != rules.InSandbox {
		<-j.run.ctx.Done()
		return
	}
	for wait := firstPortLook; ; wait = min(wait+wait/8, lastPortLook) {
		select {
		case <-j.run.ctx.Done():
			return
		case <-time.After(wait):
			j.refreshPorts()
		}
	}
}

func (j *job) refreshPorts() {
	if j.run.ctx.Err() != nil {
		return
	}
	// After an error the ports stay as they are until the next look.
	if ports, err := j.run.process.Ports(); err == nil {
		j.setPorts(ports)
	}
}

func (j *job) setPorts(ports []int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.run.ctx.Err() != nil {
		ports = nil
	}
	for port, open := range j.forwards {
		if !slices.Contains(ports, port) {
			open.close()
			delete(j.forwards, port)
		}
	}
	for _, port := range ports[:min(len(ports), maxForwards)] {
		if j.forwards[port] != nil {
			continue
		}
		if j.run.call.Bounds.Placement != rules.InSandbox {
			j.forwards[port] = &forward{Port{port, port}, func() {}}
		} else if open, err := forwardPort(j.run.ctx, j.run.process.box, port); err == nil {
			j.forwards[port] = open
		}
	}
}

// ports needs the lock.
func (j *job) ports() []Port {
	var ports []Port
	for _, port := range slices.Sorted(maps.Keys(j.forwards)) {
		ports = append(ports, j.forwards[port].Port)
	}
	return ports
}

// maxForwards keeps a job from taking all of the host's ports, or of efrd's descriptors.
const maxForwards = 32

// forward leads from a port of the host's loopback to one of the sandbox's.
type forward struct {
	Port
	close func()
}

func forwardPort(ctx context.Context, box *sandbox.Box, port int) (*forward, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(port))
	if err != nil {
		if listener, err = net.Listen("tcp4", "127.0.0.1:0"); err != nil {
			return nil, err
		}
	}
	go func() {
		for {
			outer, err := listener.Accept()
			if err != nil {
				return
			}
			go relayConnection(ctx, outer, box, port)
		}
	}()
	return &forward{Port{port, listener.Addr().(*net.TCPAddr).Port}, func() { listener.Close() }}, nil
}

func relayConnection(ctx context.Context, outer net.Conn, box *sandbox.Box, port int) {
	defer outer.Close()
	inner, err := box.Dial(ctx, port)
	if err != nil {
		return
	}
	relay.Plain(ctx, outer, inner)
}
