package cmdline

import (
	"fmt"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

// Needs reads what the model asks for beside a line into effects, to be decided with the line's own.
// Its error is a bad input.
func Needs(needs rules.Grant, ctx Context) ([]rules.Effect, error) {
	var effects []rules.Effect
	for _, group := range []struct {
		key   string
		kind  rules.Kind
		paths []string
	}{
		{"read", rules.Read, needs.Unmask}, {"write", rules.Write, needs.Write},
		{"sockets", rules.Socket, needs.Sockets}, {"devices", rules.Device, needs.Devices},
	} {
		for _, name := range group.paths {
			view := ctx
			if group.kind == rules.Read {
				view.Tmp = "" // what the sandbox's own /tmp holds needs no grant
			}
			path, err := Resolve(name, true, view)
			if err != nil {
				return nil, fmt.Errorf("needs.%s: %w", group.key, err)
			}
			effect := path.Effect(group.kind, "needs "+group.kind.String()+" "+name)
			effect.Source, effect.Keeps = rules.FromNeeds, true
			if group.kind == rules.Write && (path.Folder || strings.HasSuffix(name, "/")) {
				effect.Kind, effect.Folder = rules.WriteTree, true
			}
			if group.kind == rules.Read && path.Folder {
				effect.Kind = rules.ReadTree
			}
			effects = append(effects, effect)
		}
	}
	for _, host := range needs.Hosts {
		if err := rules.CheckHost(host); err != nil {
			return nil, fmt.Errorf("needs.hosts: %w", err)
		}
		if strings.Contains(host, "*") {
			return nil, fmt.Errorf("needs.hosts: %q is a pattern; name each host", host)
		}
		if len(needs.Secrets) == 0 { // else the yes to a secret is one to its host
			effects = append(effects, rules.Effect{Kind: rules.Connect, Source: rules.FromNeeds, Part: "needs host " + host, Host: strings.ToLower(host)})
		}
	}
	secrets, err := rules.SecretEffects(needs.Secrets, needs.Hosts)
	if err != nil {
		return nil, fmt.Errorf("needs.secrets: %w", err)
	}
	effects = append(effects, secrets...)
	if needs.Outside {
		effects = append(effects, rules.Effect{Kind: rules.Outside, Source: rules.FromNeeds, Part: "needs outside"})
	}
	return effects, nil
}
