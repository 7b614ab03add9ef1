package tools

import (
	"context"
	"slices"

	"github.com/efr-dev/efr/internal/cmdline"
	"github.com/efr-dev/efr/internal/login"
	"github.com/efr-dev/efr/internal/proxy"
	"github.com/efr-dev/efr/internal/proxy/registry"
	"github.com/efr-dev/efr/internal/proxy/trust"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/shell"
	"github.com/efr-dev/efr/internal/spawn"
)

// addNetwork gives a sandboxed call its proxy and its loan.
func (s *Scope) addNetwork(_ context.Context, bounds *shell.Bounds, permit Permit) {
	trusted := spawn.In(s.Policy.Places)
	settings := registry.ReadSettings(s.Env, trusted)
	bounds.Env = append(bounds.Env, settings.Variables...)
	bounds.Roots = trust.UsersRoots(s.Env, settings.CAFiles, trusted.Writable)
	bounds.Lend = s.loanTerms(permit)
	bounds.Proxy = proxy.Options{
		Policy: proxy.Policy{
			Decide: func(ctx context.Context, hostPort string) proxy.Verdict {
				return proxy.Verdict(permit.Reach(ctx, hostPort))
			},
			Env: s.Env, MaxUpload: int64(s.Config.Network.MaxUpload), Uncapped: permit.Grant.UploadHosts, Deny: s.Policy.Network.Deny,
		},
		Forward: slices.Concat(s.Policy.Network.Allow, s.Policy.Network.Known, permit.Grant.Hosts, permit.Grant.LoginHosts),
		Upload:  permit.Upload, Logins: settings.Logins, IsRegistry: permit.IsRegistry, Unverified: settings.Unverified,
	}
	for _, rule := range s.Policy.Rules {
		if rule.Effect == rules.Allow && rule.Resource.Host != "" {
			bounds.Proxy.Forward = append(bounds.Proxy.Forward, rule.Resource.Host)
		}
	}
}

// loanTerms returns what a sandboxed call is lent, or nil for nothing.
func (s *Scope) loanTerms(permit Permit) *login.Terms {
	if len(permit.Grant.Logins) == 0 && len(permit.Grant.Signals) == 0 && permit.Lend == nil {
		return nil
	}
	return &login.Terms{
		Grant: permit.Grant, Places: s.Policy.Places, Env: s.Env, Lend: permit.Lend, Used: permit.LoginUsed, Password: permit.Password,
		OnHost: func(path string) string {
			found, _ := cmdline.Resolve(path, true, s.view(true)) // nothing can be read from ""
			return found.OnHost
		},
	}
}
