package mcptools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/program"
	"github.com/efr-dev/efr/internal/tools"
)

const (
	defaultStartTimeout = 15 * time.Second
	// slowPatience is how long a turn waits for a server that hung the last time.
	slowPatience = time.Second
	// maxTools ends the list of a server whose pages never end.
	maxTools = 512
)

var errRetired = errors.New("its table in config.toml has changed")

// server is one [mcp.*] table, with its connection if it has one.
type server struct {
	name string
	config.MCPServer
	login *login
	// life ends when the config drops the server.
	life   context.Context
	cancel context.CancelCauseFunc

	mu   sync.Mutex
	link *link
	// slow says that the server did not start or list its tools in time, the last time.
	slow bool
}

func newServer(paths config.Paths, name string, table config.MCPServer) *server {
	life, cancel := context.WithCancelCause(context.Background())
	return &server{name: name, MCPServer: table, login: newLogin(paths, name, table.URL), life: life, cancel: cancel}
}

func (s *server) retire() { s.cancel(errRetired) }

func (s *server) startTimeout() time.Duration {
	return cmp.Or(s.StartTimeout.Duration, defaultStartTimeout)
}

// connection returns the live link, or starts a new one, and says which.
func (s *server) connection(host program.Host) (l *link, fresh bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fresh = s.link == nil || s.link.life.Err() != nil
	if fresh {
		s.link = s.dial(host)
	}
	return s.link, fresh
}

// offer lists the tools anew for each turn, which also shows that the server still answers.
func (s *server) offer(ctx context.Context, cfg *config.Config, host program.Host) ([]tools.Custom, error) {
	s.mu.Lock()
	if s.slow {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, slowPatience, errors.New("it has not answered yet"))
		defer cancel()
	}
	s.mu.Unlock()
	listed, err := await(ctx, func() (listing, error) { return s.list(host) })
	var offered []tools.Custom
	taken := map[string]bool{}
	for _, tool := range listed.tools {
		if custom := s.adapt(tool, listed.instructions, cfg, host); !taken[custom.Definition.Name] {
			taken[custom.Definition.Name] = true
			offered = append(offered, custom)
		}
	}
	return offered, err
}

// listing is what a server offers.
type listing struct {
	tools        []*mcp.Tool
	instructions string
}

// list goes on when its turn has stopped waiting, so that a slow server is ready for the next.
func (s *server) list(host program.Host) (listed listing, err error) {
	for again := true; again; {
		l, fresh := s.connection(host)
		listed, err = request(s.life, l, s.startTimeout(), listTools)
		// An old link may have died unnoticed, as when an HTTP server has restarted.
		again = err != nil && !fresh && !errors.Is(err, program.ErrTimeout) && l.life.Err() != nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.slow = errors.Is(err, program.ErrTimeout)
	return listed, err
}

func listTools(ctx context.Context, session *mcp.ClientSession) (listing, error) {
	listed := listing{instructions: session.InitializeResult().Instructions}
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return listing{}, err
		}
		listed.tools = append(listed.tools, tool)
		if len(listed.tools) > maxTools {
			return listing{}, fmt.Errorf("it lists more than %d tools", maxTools)
		}
	}
	return listed, nil
}

// request runs one exchange on a link. It ends the link on a time-out, and on any failure that is not the
// server's own answer. It never repeats the exchange: a call may have had its effect.
func request[T any](ctx context.Context, l *link, timeout time.Duration, exchange func(context.Context, *mcp.ClientSession) (T, error)) (T, error) {
	timer := time.AfterFunc(timeout, func() { l.end(fmt.Errorf("it %w after %s", program.ErrTimeout, timeout)) })
	defer timer.Stop()
	bound, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.life, cancel)()
	result, err := await(bound, func() (none T, err error) {
		<-l.ready
		if l.session == nil {
			return none, context.Cause(l.life)
		}
		return exchange(bound, l.session)
	})
	if err == nil || ctx.Err() != nil {
		return result, err
	}
	if isAnswer(err) && l.life.Err() == nil {
		return result, err
	}
	l.end(err)
	return result, l.failure()
}

// isAnswer reports whether an error is the server's own answer. The SDK words some others in the same way.
func isAnswer(err error) bool {
	const rejected = -32005 // the SDK's code for a request that its transport could not deliver
	wire, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && wire.Code != rejected && !errors.Is(err, mcp.ErrConnectionClosed)
}

// await stops waiting for work when ctx ends, as a write to a server that reads nothing would not.
func await[T any](ctx context.Context, work func() (T, error)) (none T, err error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		value, err := work()
		done <- outcome{value, err}
	}()
	select {
	case o := <-done:
		return o.value, o.err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}
