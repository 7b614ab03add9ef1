package gate

import (
	"context"
	"fmt"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/approval"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/program"
	"github.com/efr-dev/efr/internal/proxy"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/spawn"
)

// Models is how a terminal finds its models.
func (g *Gate) Models(cfg *config.Config, env []string) model.Setup {
	run := func(ctx context.Context, command []string) (string, error) {
		return g.runKeyCommand(ctx, command, cfg, env)
	}
	return model.Setup{Config: cfg, Paths: g.Paths, Env: env, Route: g.Route(cfg, env), Run: run}
}

// Route is how a terminal reaches the servers that the config names.
func (g *Gate) Route(cfg *config.Config, env []string) proxy.Route {
	trust := sync.OnceValue(func() spawn.Trust {
		places, err := g.placesOf(cfg, env)
		if err != nil {
			return spawn.Trust{} // which trusts only the system's directories
		}
		return spawn.In(places)
	})
	return proxy.Route{Env: env, Writable: func(path string) bool { return trust().Writable(path) }}
}

// placesOf returns the places of a terminal, apart from any turn.
func (g *Gate) placesOf(cfg *config.Config, env []string) (*rules.Places, error) {
	setup, err := g.Settings.Current()
	if err != nil {
		return nil, err
	}
	return rules.NewPlaces(rules.Layout{
		Home: g.Paths.Home, Env: env, Programs: g.Programs, Scratch: g.Paths.Scratch(), Projects: setup.Projects, WriteRoots: cfg.Sandbox.WriteRoots,
		ConfigDir: g.Paths.Config, DataDir: g.Paths.Data, StateDir: g.Paths.State, RunDir: g.Paths.Run,
	}), nil
}

// runKeyCommand starts an api_key_command as a hook is started, where no call can have written its program.
func (g *Gate) runKeyCommand(ctx context.Context, command []string, cfg *config.Config, env []string) (string, error) {
	places, err := g.placesOf(cfg, env)
	if err != nil {
		return "", err
	}
	host := program.Host{Box: g.Sandbox.Box(OwnBox), Places: places, Env: env}
	// A password manager may wait for the user to unlock it.
	output, err := host.Run(ctx, command, nil, program.Limits{Time: time.Minute, Bytes: 64 << 10})
	if err == nil && output.Code != 0 {
		err = fmt.Errorf("exit status %d %.300s", output.Code, output.Stderr)
	}
	return string(output.Stdout), err
}

func (t *Turn) reviewer(cfg *config.Config) (model.Model, error) {
	endpoint, err := approval.ReviewerEndpoint(t.Models(cfg, t.Env), t.Started.Provider, t.Started.Settings.Model)
	return metered{t, endpoint}, err
}

// metered is a model whose requests count toward a turn's cost.
type metered struct {
	turn     *Turn
	endpoint model.Endpoint
}

func (m metered) Stream(ctx context.Context, req model.Request, onDelta func(model.Delta)) (model.Reply, error) {
	reply, err := m.turn.Open(m.endpoint).Stream(ctx, req, onDelta)
	m.turn.Spent(m.turn.Main, m.endpoint, reply.Usage)
	return reply, err
}

// Spent counts a request whose reply the log does not keep, and stages its usage.
func (t *Turn) Spent(actor *Actor, endpoint model.Endpoint, usage model.Usage) {
	if usage != (model.Usage{}) {
		t.Meter.Add(t.Stage(actor, &efrv1.Event{Kind: &efrv1.Event_Spent{Spent: Priced(endpoint, usage)}}).GetSpent())
	}
}

// Priced is the usage of one request as the log holds it.
func Priced(endpoint model.Endpoint, usage model.Usage) *efrv1.Usage {
	return &efrv1.Usage{
		Model: endpoint.Name, CostUsd: endpoint.Price.Cost(usage),
		InputTokens: usage.Input, CachedTokens: usage.Cached, CacheWriteTokens: usage.CacheWrite, OutputTokens: usage.Output,
	}
}

// Meter sums the requests to models that a turn has made.
type Meter struct {
	mu    sync.Mutex
	total efrv1.Usage
	// partial says that the cost of a request is missing from the total. unpriced names its model, unless
	// the cause is that the provider counted no tokens.
	partial  bool
	unpriced string
}

// Add counts one request. A nil usage is none.
func (m *Meter) Add(usage *efrv1.Usage) {
	if usage == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.total.InputTokens += usage.InputTokens
	m.total.CachedTokens += usage.CachedTokens
	m.total.CacheWriteTokens += usage.CacheWriteTokens
	m.total.OutputTokens += usage.OutputTokens
	switch {
	case usage.CostUsd != nil:
		m.total.CostUsd = new(m.total.GetCostUsd() + *usage.CostUsd)
	case usage.InputTokens > 0:
		m.partial, m.unpriced = true, usage.Model
	default:
		m.partial = true
	}
}

// Total is the usage so far. It has a cost only if that of every request is known.
func (m *Meter) Total() *efrv1.Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	total := proto.CloneOf(&m.total)
	if m.partial {
		total.KnownCostUsd, total.CostUsd = total.GetCostUsd(), nil
	}
	return total
}

// Known returns the dollars that are known to be spent, whether a request is missing from them, and a model
// that has no price, or "".
func (m *Meter) Known() (dollars float64, partial bool, unpriced string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.total.GetCostUsd(), m.partial, m.unpriced
}
