package tools

import (
	"context"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/cmdline"
	"github.com/efr-dev/efr/internal/cmdline/machine"
	"github.com/efr-dev/efr/internal/login"
	"github.com/efr-dev/efr/internal/proxy"
	"github.com/efr-dev/efr/internal/proxy/registry"
	"github.com/efr-dev/efr/internal/proxy/trust"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/shell"
	"github.com/efr-dev/efr/internal/spawn"
	"github.com/efr-dev/efr/internal/standin"
)

// addNetwork gives a sandboxed call its proxy and its loan.
func (s *Scope) addNetwork(bounds *shell.Bounds, permit Permit) {
	trusted := spawn.In(s.Policy.Places)
	settings := registry.ReadSettings(s.Env, trusted)
	bounds.Env = append(bounds.Env, settings.Variables...)
	bounds.Roots = trust.UsersRoots(s.Env, settings.CAFiles, trusted.Writable)
	bounds.Lend = s.loanTerms(permit)
	bounds.Env = append(bounds.Env, s.grantedModelKeys(permit.Grant, bounds.Lend)...)
	bounds.Proxy = proxy.Options{
		Policy: proxy.Policy{
			Decide: func(ctx context.Context, hostPort string) proxy.Verdict {
				return proxy.Verdict(permit.Reach(ctx, hostPort))
			},
			Env: s.Env, ToolProxies: settings.Proxies, MaxUpload: int64(s.Config.Network.MaxUpload),
			Uncapped: permit.Grant.UploadHosts, Deny: s.Policy.Network.Deny,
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

// grantedModelKeys returns the variables of the model keys that a call has asked for by name: the real value, or the
// stand-in for one that is lent. No other call has such a variable at all.
func (s *Scope) grantedModelKeys(grant rules.Grant, lent *login.Terms) (env []string) {
	for _, entry := range s.ModelKeys {
		name, value, _ := strings.Cut(entry, "=")
		if slices.Contains(grant.Variables, name) {
			env = append(env, entry)
		} else if lent != nil {
			if at := slices.IndexFunc(lent.Secrets[name], func(p standin.Pair) bool { return p.Real == value }); at >= 0 {
				env = append(env, name+"="+lent.Secrets[name][at].MadeUp)
			}
		}
	}
	return env
}

// loanTerms returns what a sandboxed call is lent, or nil for nothing.
func (s *Scope) loanTerms(permit Permit) *login.Terms {
	if len(permit.Grant.Logins) == 0 && len(permit.Grant.Signals) == 0 && permit.Lend == nil {
		return nil
	}
	facts := machine.New(s.Policy.Places)
	return &login.Terms{
		Grant: permit.Grant, Places: s.Policy.Places, Env: s.Env, Lend: permit.Lend, Used: permit.LoginUsed, Password: permit.Password,
		Deny: s.Policy.Network.Deny, Secrets: s.lentSecrets(permit.Grant), ServingMayRunCode: facts.ServingMayRunCode,
		SSHHost: func(alias string) string { return facts.SSHTarget("", alias, "").Host },
		OnHost: func(path string) string {
			found, _ := cmdline.Resolve(path, true, s.view(true)) // nothing can be read from ""
			return found.OnHost
		},
	}
}

// lentSecrets finds the values that a grant lends, each with the stand-in that the call has for it. A name may have
// one value in the terminal and others in the project's .env files.
func (s *Scope) lentSecrets(grant rules.Grant) map[string][]standin.Pair {
	secrets := map[string][]standin.Pair{}
	for _, use := range grant.Logins {
		if use.Kind == rules.SecretValue {
			secrets[use.Variables[0]] = nil
		}
	}
	if len(secrets) == 0 {
		return nil
	}
	maker, err := s.newFinder().StandIns()
	if err != nil {
		return nil // the call has no stand-ins either
	}
	var entries []standin.Entry
	for _, entry := range slices.Concat(s.Env, s.ModelKeys) {
		name, value, _ := strings.Cut(entry, "=")
		entries = append(entries, standin.Entry{Name: name, Value: value})
	}
	for _, file := range s.EnvFiles() {
		entries = append(entries, standin.Entries(s.readOwnEnvFile(file))...)
	}
	for _, entry := range entries {
		if pairs, isLent := secrets[entry.Name]; isLent {
			secrets[entry.Name] = append(pairs, maker.Pairs(entry.Name, entry.Value)...)
		}
	}
	return secrets
}

// readOwnEnvFile reads a regular file of the project. A yes to this project's secret is none to another's.
func (s *Scope) readOwnEnvFile(file string) string {
	const maxSize = 1 << 20
	if !rules.Within(file, s.Policy.Places.Project) {
		return ""
	}
	text, _ := safepath.Read(file, maxSize) // then it has no values
	return text
}
