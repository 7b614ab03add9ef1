package gate

import (
	"context"
	"slices"
	"strings"
	"sync"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/tools"
)

// maxHosts bounds what one call can put in the log, and before the reviewer or the user.
const maxHosts = 256

// reacher decides the connections of one running call, each host once.
type reacher struct {
	*passage
	// asking lets one question about a host stand at a time.
	asking sync.Mutex

	mu    sync.Mutex
	hosts map[string]func() tools.Reach
}

func newReacher(c *passage) *reacher {
	return &reacher{passage: c, hosts: map[string]func() tools.Reach{}}
}

// reach is [tools.Permit.Reach]. Parallel connections to a host wait for one decision.
func (r *reacher) reach(ctx context.Context, hostPort string) tools.Reach {
	r.mu.Lock()
	decide, known := r.hosts[hostPort]
	if !known && len(r.hosts) < maxHosts {
		decide = sync.OnceValue(func() tools.Reach { return r.decideHost(ctx, hostPort) })
		r.hosts[hostPort] = decide
	}
	r.mu.Unlock()
	if decide == nil {
		return tools.Reach{Reason: "the call has tried too many hosts"}
	}
	return decide()
}

func (r *reacher) decideHost(ctx context.Context, hostPort string) tools.Reach {
	reach, rule := r.judge(ctx, hostPort)
	reached := &efrv1.HostReached{CallId: r.Call.Id, Host: hostPort, Allowed: reach.Allowed, Rule: rule}
	if err := r.turn.Commit(r.Actor, &efrv1.Event{Kind: &efrv1.Event_HostReached{HostReached: reached}}); err != nil {
		return tools.Reach{Reason: err.Error()}
	}
	return reach
}

func (r *reacher) judge(ctx context.Context, hostPort string) (tools.Reach, string) {
	effect := rules.Effect{Kind: rules.Connect, Source: rules.FromProxy, Host: hostPort, Part: hostPort}
	if slices.ContainsFunc(r.prepared.Effects, func(e rules.Effect) bool { return e.Source == rules.FromWebTool }) {
		effect.Source = rules.FromWebTool
	}
	policy := r.scope.Policy
	policy.Approval = rules.ApprovalPolicy // "always" is about calls, and "never" opens no host
	ruling := r.decide(policy, []rules.Effect{effect})
	// An address that the user or an approved call spells out is meant. A name that only resolves to a
	// private one is not.
	yes := tools.Reach{Allowed: true, Private: policy.NamesHost(hostPort) || rules.Loopback(hostPort) || r.Actor.Mode == rules.Full}

	switch {
	case ruling.Decision == rules.Deny:
		return tools.Reach{Reason: strings.Join(ruling.Reasons, "; ")}, decidingRule(ruling)
	case ruling.Decision < rules.Sandbox && r.granted(hostPort):
		return yes, "granted for this call"
	case policy.Mode == rules.Auto && (ruling.Decision == rules.Review || slices.Contains(policy.Network.Known, hostPort)):
		if known, private := r.turn.Registries.Lookup(ctx, registrySetup(r.scope), hostPort); known {
			policy.Network.Known = []string{hostPort}
			ruling, yes.Private = r.decide(policy, []rules.Effect{effect}), yes.Private || private
		}
	}
	if ruling.Decision >= rules.Sandbox {
		if rules.Loopback(hostPort) && r.Actor.Mode != rules.Full && !slices.Contains(policy.Network.Known, hostPort) {
			yes.Private = policy.NamesHost(hostPort) // a wildcard does not reach the machine itself
		}
		return yes, decidingRule(ruling)
	}
	return r.askAbout(ctx, hostPort, ruling, yes)
}

// granted reports whether the yes to the call, or the rule that let it run, covers a host.
func (r *reacher) granted(hostPort string) bool {
	covers := func(pattern string) bool {
		return rules.MatchHost(pattern, hostPort) && (!rules.Loopback(hostPort) || rules.Loopback(pattern))
	}
	return slices.ContainsFunc(r.ruling.Grant.Hosts, covers) || slices.ContainsFunc(r.prepared.Effects, func(e rules.Effect) bool {
		return e.Source == rules.FromWebTool && covers(e.Host)
	})
}

func (r *reacher) askAbout(ctx context.Context, hostPort string, ruling rules.Ruling, yes tools.Reach) (tools.Reach, string) {
	r.asking.Lock()
	defer r.asking.Unlock()
	r.turn.mu.Lock()
	over := r.turn.over
	r.turn.mu.Unlock()
	if over {
		return tools.Reach{Reason: "the turn that started this job has ended, so nobody can be asked; start it again with the host in needs.hosts"}, decidingRule(ruling)
	}

	question := r.question(ruling)
	question.Host = hostPort
	answered, err := r.answer(ctx, question, ruling)
	if err != nil {
		return tools.Reach{Reason: err.Error()}, decidingRule(ruling)
	}
	rule := "answered by " + efrv1.Name(answered.By)
	if !isYes(answered.Answer) {
		return tools.Reach{Reason: r.refusal(question, answered)}, rule
	}
	r.remember(answered.Answer, ruling)
	var programs []string
	for _, e := range r.prepared.Effects {
		if e.Kind == rules.Execute && e.Command != nil && !e.Command.ReadOnly && !e.Command.Wrapper {
			programs = append(programs, e.Command.Program)
		}
	}
	r.turn.Registries.Remember(registrySetup(r.scope), programs, hostPort)
	return yes, rule
}

func decidingRule(ruling rules.Ruling) string {
	for _, v := range ruling.Verdicts {
		if v.Decision == ruling.Decision {
			return v.Rule
		}
	}
	return ""
}
