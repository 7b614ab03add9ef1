package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/proxy/registry"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/store"
	"github.com/efr-dev/efr/internal/tools"
)

// read turns a request into effects and decides them by the rules.
func (t *Turn) read(ctx context.Context, req Request) *passage {
	if req.Actor == nil {
		req.Actor = t.Main
	}
	c := &passage{Request: req, turn: t, setup: t.setup()}
	if rule, reason := c.withheld(); reason != "" {
		c.deny(rule, reason)
		return c
	}
	if c.Tool == nil {
		c.reject(fmt.Errorf("there is no tool called %q", c.Call.Tool))
		return c
	}
	c.scope = t.scope(ctx, c.setup, c.Actor, c.Call.Tool)
	prepared, err := c.Tool.Prepare(ctx, c.scope, []byte(c.Call.Input))
	if err != nil {
		c.reject(err)
		return c
	}
	c.prepared = prepared
	tools.GatherFacts(c.scope, prepared.Effects)
	c.ruling = c.decide(c.scope.Policy, prepared.Effects)
	return c
}

// setup is the latest one. A turn starts only under a good setup, so there always is one.
func (t *Turn) setup() Setup {
	if setup, err := t.Settings.Current(); err == nil {
		return setup
	}
	return t.Setup
}

// withheld gives the rule and the reason, if the tool is closed whatever its input.
func (c *passage) withheld() (rule, reason string) {
	name := c.Call.Tool
	if reason := c.setup.Config.Withheld(name); reason != "" {
		return "tool policy", reason
	}
	c.turn.mu.Lock()
	defer c.turn.mu.Unlock()
	if limit := c.setup.Config.Tools[name].MaxCalls; limit != nil && c.turn.ran[name] >= *limit && !c.underWay() {
		return "tools." + name + ".max_calls", fmt.Sprintf("%s may run at most %d times in a turn (max_calls), and has reached that limit", name, *limit)
	}
	return "", ""
}

// decide applies the policy of the actor and of each of its ancestors. One of them says where the
// call runs, and the others can only tighten.
func (c *passage) decide(policy rules.Policy, effects []rules.Effect) rules.Ruling {
	ruling := rules.Decide(policy, effects)
	for actor := c.Actor; actor != nil; actor = actor.Parent {
		if actor.Mode == policy.Mode {
			continue
		}
		stricter := policy
		stricter.Mode = actor.Mode
		other := rules.Decide(stricter, effects)
		if other.Decision < min(ruling.Decision, rules.Sandbox) || other.LocalOnly && ruling.Decision != rules.Deny {
			other.Placement, other.Grant = ruling.Placement, ruling.Grant
			other.LocalOnly = other.LocalOnly || ruling.LocalOnly && other.Decision != rules.Deny
			other.Liftable = other.Liftable && (ruling.Liftable || ruling.Decision >= rules.Sandbox)
			ruling = other
		}
	}
	if c.turn.Started.Origin == efrv1.Origin_ORIGIN_PHONE && slices.ContainsFunc(effects, changesSettings) {
		return overruled(ruling, rules.Deny, "floor: the phone", "a turn from the phone never changes settings")
	}
	return ruling
}

func changesSettings(e rules.Effect) bool { return e.Kind == rules.Settings }

// overruled tightens a ruling by a verdict on the whole call.
func overruled(ruling rules.Ruling, decision rules.Decision, rule, reason string) rules.Ruling {
	if decision < ruling.Decision || decision == rules.Deny {
		ruling.Reasons = nil
	}
	if decision == rules.Deny {
		ruling.LocalOnly, ruling.AsksFor = false, nil
	}
	ruling.Decision, ruling.Liftable = min(ruling.Decision, decision), false
	ruling.Reasons = append(slices.Clip(ruling.Reasons), reason)
	verdict := rules.Verdict{Effect: rules.Effect{Kind: rules.UseTool, Part: "the tool"}, Decision: decision, Rule: rule, Reason: reason}
	ruling.Verdicts = slices.Insert(slices.Clip(ruling.Verdicts), 0, verdict)
	return ruling
}

func (c *passage) deny(rule, reason string) {
	c.ruling = overruled(c.ruling, rules.Deny, rule, reason)
	c.stopDenied()
}

func (c *passage) stopDenied() {
	c.stop(efrv1.Outcome_OUTCOME_DENIED, "denied: "+strings.Join(c.ruling.Reasons, "; "))
}

func (c *passage) reject(problem error) {
	c.unread = fmt.Errorf("%w: %w", ErrBadInput, problem)
	c.ruling = overruled(c.ruling, rules.Deny, "bad input", problem.Error())
	c.stop(efrv1.Outcome_OUTCOME_FAILED, "bad input: "+problem.Error())
}

// ErrBadInput is wrapped by the error of a call that cannot be read.
var ErrBadInput = errors.New("bad input")

// dir is where the next call starts.
func (t *Turn) dir() string {
	if t.Started.Origin == efrv1.Origin_ORIGIN_RUN {
		return t.Started.Dir
	}
	return t.Conversation.Shell.Dir()
}

// Scope is where an actor's calls are read and run at this moment.
func (t *Turn) Scope(ctx context.Context, actor *Actor) *tools.Scope {
	return t.scope(ctx, t.setup(), actor, "")
}

func (t *Turn) scope(ctx context.Context, setup Setup, actor *Actor, tool string) *tools.Scope {
	cfg, mode := setup.Config, actor.confiningMode()
	env := model.WithoutKeys(cfg, t.Env)
	project := setup.Projects.Containing(t.Started.Dir)
	if mode == rules.Auto && HoldsHome(project, t.Paths.Home) {
		project = ""
	}
	places := rules.NewPlaces(rules.Layout{
		Home: t.Paths.Home, Env: append(slices.Clip(env), "PWD="+t.Started.Dir), Programs: t.Programs,
		ConfigDir: t.Paths.Config, DataDir: t.Paths.Data, StateDir: t.Paths.State, RunDir: t.Paths.Run,
		Scratch: t.Conversation.Shell.Scratch(), Project: project, Projects: setup.Projects,
		SecretPaths: cfg.Permissions.SecretPaths, WriteRoots: cfg.Sandbox.WriteRoots, Mask: cfg.Sandbox.Mask,
		Protect: slices.Concat(cfg.Sandbox.Protect, cfg.Scripts(t.Paths)),
		Rules:   slices.Concat(cfg.Permissions.Rules, t.Conversation.ownRules()),
	})
	policy := rules.Policy{
		Mode: mode, Profile: actor.Profile, Capabilities: cfg.Permissions.Capabilities, Places: places,
		Rules:    places.Rules,
		Network:  rules.Network{Allow: cfg.Network.Allow, Deny: cfg.Network.Deny},
		Approval: cfg.Tools[tool].Approval,
	}
	if policy.Approval == rules.ApprovalNever && t.Started.Origin == efrv1.Origin_ORIGIN_PHONE {
		policy.Approval = rules.ApprovalPolicy
	}
	scope := &tools.Scope{
		Config: cfg, Paths: t.Paths, Policy: policy, Dir: t.dir(), Env: env,
		Shell: t.Conversation.Shell, Snapshots: t.Snapshots, Seen: &t.Conversation.seen,
	}
	if mode == rules.Auto {
		scope.Policy.Network.Known = t.Registries.Known(ctx, registrySetup(scope))
	}
	return scope
}

// HoldsHome reports whether a project is too wide for auto: the home directory, or one above it.
func HoldsHome(project, home string) bool {
	return project != "" && rules.Within(new(rules.Disk).Resolve(home, true).Path, project)
}

func registrySetup(scope *tools.Scope) registry.Setup {
	places := scope.Policy.Places
	narrow := slices.DeleteFunc(slices.Clone(places.Projects), func(root string) bool { return rules.Within(places.Home, root) })
	return registry.Setup{
		Env: scope.Env, Project: places.Project,
		Writable: slices.Concat(narrow, places.Writable(), []string{scope.Paths.Scratch()}),
	}
}

// hasModel reports whether the turn is a model's, rather than one call.
func (t *Turn) hasModel() bool { return store.HasModel(t.Started.Origin) }
