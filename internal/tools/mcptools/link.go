package mcptools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/program"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox"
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
func dial(parent context.Context, table config.MCPServer, host program.Host) *link {
	l := &link{ready: make(chan struct{})}
	l.life, l.end = context.WithCancelCause(parent)
	go func() {
		err := l.connect(table, host)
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

func (l *link) connect(table config.MCPServer, host program.Host) (err error) {
	open := l.spawn
	if table.URL != "" {
		open = overHTTP
	}
	transport, err := open(table, host)
	if err != nil {
		return err
	}
	// No capabilities: a server gets no model, no question to the user and no list of directories.
	client := mcp.NewClient(&mcp.Implementation{Name: "efr", Version: "1"}, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})
	l.session, err = await(l.life, func() (*mcp.ClientSession, error) { return client.Connect(l.life, transport, nil) })
	return err
}

func (l *link) spawn(table config.MCPServer, host program.Host) (mcp.Transport, error) {
	host.Env = slices.Clone(host.Env)
	for name, value := range table.Env {
		host.Env = slices.DeleteFunc(host.Env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
		host.Env = append(host.Env, name+"="+value)
	}
	running, err := program.Open(l.life, func(ctx context.Context, files []*os.File) (*sandbox.Process, error) {
		return host.StartFor(ctx, host.Places.Project, table.Command, files)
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

// failure says why an ended link ended, with the server's last line of errors.
func (l *link) failure() error {
	<-l.ready
	cause, words := context.Cause(l.life), ""
	if l.running != nil {
		words = l.running.Stderr()
	}
	if words == "" {
		return cause
	}
	return fmt.Errorf("%w (its last line: %.200s)", cause, words[strings.LastIndexByte(words, '\n')+1:])
}

func overHTTP(table config.MCPServer, host program.Host) (mcp.Transport, error) {
	token, _ := rules.LookupEnv(host.Env, table.TokenEnv)
	if table.TokenEnv != "" && token == "" {
		return nil, fmt.Errorf("%s, its token_env, is not set in this terminal", table.TokenEnv)
	}
	return &mcp.StreamableClientTransport{
		Endpoint:             table.URL,
		HTTPClient:           &http.Client{Transport: boundedHTTP{token}},
		MaxRetries:           -1,
		DisableStandaloneSSE: true,
	}, nil
}

// boundedHTTP adds the token and bounds each response. The SDK follows no redirect to another origin.
type boundedHTTP struct{ token string }

func (b boundedHTTP) RoundTrip(req *http.Request) (*http.Response, error) {
	if b.token != "" {
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", "Bearer "+b.token)
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err == nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxMessage)
	}
	return resp, err
}
