package gate

import (
	"sync"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/approval"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/model"
)

// Models is how a terminal finds its models.
func (g *Gate) Models(cfg *config.Config, env []string) model.Setup {
	return model.Setup{Config: cfg, Paths: g.Paths, Env: env}
}

func (t *Turn) reviewer(cfg *config.Config) (model.Model, error) {
	endpoint, err := approval.ReviewerEndpoint(t.Models(cfg, t.Env), t.Started.Provider, t.Started.Settings.Model)
	return t.Open(endpoint), err
}

// Meter sums the requests to models that a turn has made.
type Meter struct {
	mu    sync.Mutex
	total *efrv1.Usage
}
