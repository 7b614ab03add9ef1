package mcptools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/program"
	"github.com/efr-dev/efr/internal/proxy"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox"
	"github.com/efr-dev/efr/internal/spawn"
)

// maxMessage bounds one message of a server.
const maxMessage = 16 << 20

// link is one run of a server, or one session with it over HTTP.
type link struct {
	// life ends with the reason why the link did; that also kills the server's processes.
	life context.Context
	end  context.CancelCauseFunc

	// ready is closed once session and running are set, or have failed to be.
	ready   chan struct{}
	session *mcp.ClientSession
	running *program.Running
}

// dial connects in the background.
func (s *server) dial(host program.Host) *link {
	l := &link{ready: make(chan struct{})}
	l.life, l.end = context.WithCancelCause(s.life)
	go func() {
		err := l.connect(s, host)
		if err != nil {
			l.end(err)
		}
		close(l.ready)
		if err == nil {
			context.AfterFunc(l.life, func() { _ = l.session.Close() })
			l.end(cmp.Or(l.session.Wait(), errors.New("it closed the connection")))
		}
	}()
	return l
}

const (
	// newestProtocol opens with the request server/discover, and falls back to initialize.
	newestProtocol = ""
	// handshakeProtocol is the last version of MCP that opens with initialize.
	handshakeProtocol = "2025-11-25"
)

func (l *link) connect(s *server, host program.Host) error {
	if s.URL != "" {
		route := proxy.Route{Env: host.Env, Writable: spawn.In(host.Places).Writable}
		transport, err := overHTTP(s.MCPServer, route, renewingLogin{s.login, route})
		if err != nil {
			return err
		}
		return l.open(transport, newestProtocol)
	}
	start := func(protocol string) error {
		transport, err := l.startProgram(s.MCPServer, host)
		if err != nil {
			return err
		}
		return l.open(transport, protocol)
	}
	// Some programs exit or stay silent when their first request is not initialize, while one that no
	// longer knows that request answers it with an error.
	err := start(handshakeProtocol)
	if isAnswer(err) {
		return start(newestProtocol)
	}
	return err
}

func (l *link) open(transport mcp.Transport, protocol string) (err error) {
	l.session, err = await(l.life, func() (*mcp.ClientSession, error) {
		return newClient().Connect(l.life, transport, &mcp.ClientSessionOptions{ProtocolVersion: protocol})
	})
	return err
}

// newClient has no capabilities: a server gets no model, no question to the user and no list of directories.
func newClient() *mcp.Client {
	return mcp.NewClient(&mcp.Implementation{Name: "efr", Version: "1"}, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})
}

func getenv(env []string) func(name string) string {
	return func(name string) string {
		value, _ := rules.LookupEnv(env, name)
		return value
	}
}

func (l *link) startProgram(table config.MCPServer, host program.Host) (mcp.Transport, error) {
	added, err := config.Expand(table.Env, getenv(host.Env))
	if err != nil {
		return nil, err
	}
	host.Env = slices.Clone(host.Env)
	for name, value := range added {
		host.Env = slices.DeleteFunc(host.Env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
		host.Env = append(host.Env, name+"="+value)
	}
	project := host.Places.Project
	if table.StartAtHome {
		project = ""
	}
	running, err := program.Open(l.life, func(ctx context.Context, files []*os.File) (*sandbox.Process, error) {
		return host.StartFor(ctx, project, table.Command, files)
	})
	if err != nil {
		return nil, err
	}
	l.running = running
	context.AfterFunc(l.life, func() {
		running.Kill()
		_, _ = running.Wait() // so that its last words are read before its streams close
		running.Stderr()
		running.Close()
	})
	return &mcp.IOTransport{Reader: running.Stdout, Writer: running.Stdin, MaxLineLength: maxMessage}, nil
}

// failure says why an ended link ended, with the most telling line of the server's errors.
func (l *link) failure() error {
	<-l.ready
	cause, words := context.Cause(l.life), ""
	if l.running != nil {
		words = l.running.Stderr()
	}
	if needed, ok := errors.AsType[*loginError](cause); ok {
		return needed // without the SDK's words around it
	}
	if words == "" {
		return cause
	}
	lines := strings.Split(words, "\n")
	telling := lines[len(lines)-1]
	for _, line := range lines {
		if strings.Contains(line, "Error: ") { // Node ends with its stack and its version
			telling = line
		}
	}
	return fmt.Errorf("%w (it said: %.200s)", cause, telling)
}
