package gate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"

	"github.com/efr-dev/efr/internal/approval"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/tools"
)

// maxHosts bounds what one call can put in the log, and before the reviewer or the user.
const maxHosts = 256

// callbacks are a running call's ways back to the gate: for a host, a login and a password.
type callbacks struct {
	turn *Turn
	call savedCall

	mu    sync.Mutex
	hosts map[string]func() tools.Reach
	// askedPassword says that the call has had a password, so that one more prompt means that it was wrong.
	askedPassword bool
}

func newCallbacks(t *Turn, call savedCall) *callbacks {
	return &callbacks{turn: t, call: call, hosts: map[string]func() tools.Reach{}}
}

// reach is [tools.Permit.Reach]. Parallel connections to a host wait for one decision.
func (c *callbacks) reach(ctx context.Context, hostPort string) tools.Reach {
	c.mu.Lock()
	decide, known := c.hosts[hostPort]
	if !known && len(c.hosts) < maxHosts {
		decide = sync.OnceValue(func() tools.Reach { return c.decideHost(ctx, hostPort) })
		c.hosts[hostPort] = decide
	}
	c.mu.Unlock()
	if decide == nil {
		return tools.Reach{Reason: "the call has tried too many hosts"}
	}
	return decide()
}

func (c *callbacks) decideHost(ctx context.Context, hostPort string) tools.Reach {
	ruled := c.ruleOn(ctx, hostPort)
	reach, rule := tools.Reach{Allowed: true, Private: ruled.Private, ReadOnly: ruled.ReadOnly}, decidingRule(ruled.Ruling)
	switch {
	case ruled.Decision == rules.Deny:
		reach = tools.Reach{Reason: strings.Join(ruled.Reasons, "; ")}
	case ruled.Decision >= rules.Sandbox:
	case ruled.Granted:
		rule = "granted for this call"
	default:
		by, err := c.ask(ctx, ruled.Ruling, hostPort)
		if by != efrv1.Answerer_ANSWERER_UNSPECIFIED {
			rule = "answered by " + efrv1.Name(by)
		}
		if err != nil {
			reach = tools.Reach{Reason: err.Error()}
		} else {
			c.turn.Registries.Remember(registrySetup(c.call.scope), c.programs(), hostPort)
		}
	}
	reached := &efrv1.HostReached{CallId: c.call.Call.Id, Host: hostPort, Allowed: reach.Allowed, Rule: rule}
	if err := c.turn.Commit(c.call.Actor, &efrv1.Event{Kind: &efrv1.Event_HostReached{HostReached: reached}}); err != nil {
		return tools.Reach{Reason: err.Error()}
	}
	return reach
}

// ruleOn gathers the facts about a host, and has the rules decide it.
func (c *callbacks) ruleOn(ctx context.Context, hostPort string) rules.Reach {
	policy, grant, source := c.call.scope.Policy, c.call.ruling.Grant, rules.FromProxy
	for _, e := range c.call.prepared.Effects {
		if e.Source == rules.FromWebTool {
			source, grant.Hosts = e.Source, append(slices.Clip(grant.Hosts), e.Host)
		}
	}
	reach := rules.DecideReach(policy, grant, source, hostPort)
	mayBeRegistry := reach.Decision == rules.Review || slices.Contains(policy.Network.Known, hostPort)
	if policy.Mode != rules.Auto || reach.Granted || !mayBeRegistry {
		return reach
	}
	if known, private := c.turn.Registries.Lookup(ctx, registrySetup(c.call.scope), hostPort); known {
		policy.Network.Known = []string{hostPort}
		reach = rules.DecideReach(policy, grant, source, hostPort)
		reach.Private = reach.Private || private
	}
	return reach
}

func (c *callbacks) programs() (names []string) {
	for _, e := range c.call.prepared.Effects {
		if e.Kind == rules.Execute && e.Command != nil && !e.Command.ReadOnly && !e.Command.Wrapper {
			names = append(names, e.Command.Program)
		}
	}
	return names
}

func decidingRule(ruling rules.Ruling) string {
	at := slices.IndexFunc(ruling.Verdicts, func(v rules.Verdict) bool { return v.Decision == ruling.Decision })
	return ruling.Verdicts[max(at, 0)].Rule
}

// ask puts a question about what the running call waits for. Its error is the refusal.
func (c *callbacks) ask(ctx context.Context, ruling rules.Ruling, about string) (by efrv1.Answerer, err error) {
	t, call := c.turn, c.call.decidedCall
	if t.isOver() {
		return by, errors.New("the turn that started this job has ended, so nobody can be asked; start it again with the host in needs.hosts")
	}
	ruling.Placement = call.ruling.Placement // a yes leaves the call where it runs
	call.ruling, call.forUser = ruling, false
	question := t.question(call)
	question.Host, question.Undo, question.InAuto = about, "", efrv1.Decision_DECISION_UNSPECIFIED
	answered, err := t.ask(ctx, call, question)
	if err != nil {
		return by, err
	}
	if !approval.IsYes(answered.Answer) {
		return answered.By, errors.New(t.panel.Refusal(question, answered))
	}
	t.remember(call, answered.Answer)
	return answered.By, nil
}

// lend is [tools.Permit.Lend].
func (c *callbacks) lend(ctx context.Context, use rules.LoginUse) error {
	policy := c.turn.Scope(ctx, c.call.Actor).Policy
	switch ruling := rules.Decide(policy, use.Effects()); {
	case ruling.Decision == rules.Deny:
		return denial(ruling)
	case ruling.Decision >= rules.Sandbox:
		return nil
	default:
		_, err := c.ask(ctx, ruling, cmp.Or(use.Destination(), use.Name()))
		return err
	}
}

// loginUsed is [tools.Permit.LoginUsed].
func (c *callbacks) loginUsed(use rules.LoginUse, refusal string) error {
	if use.Write && refusal == "" && c.call.prepared.AsksForLogins { // no line has shown it
		c.call.snapshot.WentBeyond("an upload with " + use.Name())
	}
	return c.turn.Commit(c.call.Actor, &efrv1.Event{Kind: &efrv1.Event_LoginUsed{LoginUsed: &efrv1.LoginUsed{
		CallId: c.call.Call.Id, Login: use.Name(), Destination: use.Destination(), Write: use.Write, Allowed: refusal == "", Reason: refusal,
	}}})
}

// password is [tools.Permit.Password]. One password for sudo serves a whole turn, though each sudo still
// asks. A line with code that efr has not read never gets it unasked: that could print sudo's prompt.
func (c *callbacks) password(ctx context.Context, prompt string, echo bool) ([]byte, error) {
	t, id, effects := c.turn, c.call.Call.Id, c.call.prepared.Effects
	if t.Approvals == efrv1.Approvals_APPROVALS_UNSPECIFIED {
		return nil, errors.New("there is no terminal to ask for a password")
	}
	forSudo := !echo && strings.HasPrefix(prompt, "[sudo") && rules.Has(effects, rules.ChangeUser)
	c.mu.Lock()
	again := c.askedPassword
	c.askedPassword = true
	c.mu.Unlock()
	if kept := t.sudoPassword.Load(); kept != nil && forSudo && !again && !rules.Has(effects, rules.Unread, rules.Unknown) {
		return *kept, nil
	}
	text, err := t.Desk.Password(ctx, id, func() {
		t.Show(c.call.Actor, &efrv1.Event{Kind: &efrv1.Event_PasswordPrompt{PasswordPrompt: &efrv1.PasswordPrompt{CallId: id, Prompt: prompt, Echo: echo}}})
	})
	if err == nil && forSudo {
		t.sudoPassword.Store(&text)
	}
	return text, err
}
