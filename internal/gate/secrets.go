package gate

import (
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/rules"
)

// learnConfig has the keys that stand in efr's own config hidden from now on.
func (t *Turn) learnConfig(cfg *config.Config) {
	learn := func(values map[string]string) {
		for name, value := range values {
			t.redactor.Learn(name, value)
		}
	}
	for _, server := range cfg.MCP {
		learn(server.Env)
		learn(server.Headers)
	}
	for _, provider := range cfg.Providers {
		learn(provider.Headers)
	}
}

// announce tells the redactor and the checks of other calls what a call has been allowed. Once the call has ended,
// done must be called.
func (t *Turn) announce(call recordedCall) (done func()) {
	t.learnConfig(call.scope.Config)
	var protected []string
	for _, e := range call.prepared.Effects {
		switch {
		case e.Masked && !e.Folder:
			t.redactor.LearnLogins(e.Path)
		case e.Writes() && e.Path != "" && (e.Protected || rules.RunsUnseen(e.Path)):
			protected = append(protected, e.Path)
		}
	}
	return t.Sandbox.Vouch(protected)
}
