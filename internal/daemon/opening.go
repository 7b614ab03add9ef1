package daemon

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/agent"
	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/program"
	"github.com/efr-dev/efr/internal/store"
	"github.com/efr-dev/efr/internal/tools"
)

// opening is the wish for a new turn.
type opening struct {
	origin efrv1.Origin
	from   caller
	// chosen are the settings that go before the config's: the flags, and then the terminal's.
	chosen             *efrv1.Settings
	prompt, attachment string
	approvals          efrv1.Approvals
}

// plan settles all that is fixed for a turn, but for its model. It changes nothing but the hidden
// shell, which follows the terminal.
func (d *Daemon) plan(c *conversation, turnID string, o opening) (gate.Start, error) {
	setup, err := d.setup()
	if err != nil {
		return gate.Start{}, err
	}
	if !filepath.IsAbs(o.from.dir) {
		return gate.Start{}, status.Error(codes.InvalidArgument, "the caller's directory is not known; cd to one that exists")
	}
	cfg, dir := setup.Config, o.from.dir
	if err := checkChoices(o.chosen); err != nil {
		return gate.Start{}, err
	}
	if o.origin != efrv1.Origin_ORIGIN_PHONE && o.origin != efrv1.Origin_ORIGIN_JOB {
		if err := refuseFull(cfg, o.chosen.GetMode()); err != nil {
			return gate.Start{}, err
		}
	}
	if o.origin != efrv1.Origin_ORIGIN_RUN {
		if err := c.Shell.Follow(dir, model.WithoutKeys(cfg, o.from.env)); err != nil {
			return gate.Start{}, err
		}
		dir = c.Shell.Dir()
	}
	base := configured(cfg)
	started := &efrv1.TurnStarted{
		Prompt: o.prompt, Attachment: o.attachment, Origin: o.origin, Dir: dir,
		Project: setup.Projects.Containing(dir), Settings: overlay(base, o.chosen),
	}
	started.Settings.Mode, started.Notes = d.grantMode(cfg, started.Settings.Mode, o.origin, started.Project)
	started.Chosen = &efrv1.Settings{
		Mode: unless(base.Mode, started.Settings.Mode), Profile: unless(base.Profile, started.Settings.Profile),
		Model: unless(base.Model, started.Settings.Model), Effort: unless(base.Effort, started.Settings.Effort),
	}
	if held, problem := d.settings.State(); problem != nil {
		started.Notes = append(started.Notes, "the config is broken, so the last good one is in force: "+problem.Error())
	} else if held {
		started.Notes = append(started.Notes, "a config change that loosens permissions came during a full turn, and is held; check it, then run efr config reload")
	}
	return gate.Start{ID: turnID, Conversation: c.Conversation, Started: started, Env: o.from.env, Approvals: o.approvals, Setup: setup}, nil
}

// unless returns a value, or nothing if it is the usual one.
func unless[T comparable](usual, value T) (differing T) {
	if value != usual {
		return value
	}
	return differing
}

// remembered is the opening of a turn that no terminal sends. It goes on from the conversation's last
// turn, in the environment that the daemon has seen last.
func (d *Daemon) remembered(c *conversation, origin efrv1.Origin) (opening, error) {
	o := opening{origin: origin, from: caller{env: d.envOf(c, nil)}, approvals: efrv1.Approvals_APPROVALS_WAIT}
	for event, err := range d.log.DialogueBack(c.ID) {
		if err != nil {
			return o, err
		}
		if last := event.GetTurnStarted(); last != nil {
			// The mode too, or the notice of a job that a stricter turn started would get the config's.
			o.from.dir, o.chosen = last.Dir, overlay(last.Chosen, &efrv1.Settings{Mode: last.Settings.GetMode()})
			return o, nil
		}
	}
	if origin == efrv1.Origin_ORIGIN_JOB {
		return o, errors.New("the conversation has no model to tell")
	}
	near, err := d.find(c.ID)
	if err != nil {
		near, _ = d.find("") // with no conversation at all, a turn starts at home
	}
	o.from.dir = cmp.Or(near.GetDir(), d.paths.Home)
	return o, nil
}

// envOf is the environment for a turn that goes on with no prompt from a terminal.
func (d *Daemon) envOf(c *conversation, callers []string) []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case c.env != nil:
		return c.env
	case callers != nil:
		return callers
	}
	return d.lastEnv
}

// builtinTools are those that need neither a model's turn nor a server.
func builtinTools() []tools.Tool {
	return slices.Concat(shellTools(), tools.FileTools(), []tools.Tool{tools.WebFetch{}, tools.Settings{}})
}

// toolsOf lists a turn's tools, and starts the MCP servers that offer some. It also returns a line for
// each server that fails.
func (d *Daemon) toolsOf(ctx context.Context, turn *gate.Turn) ([]tools.Tool, []string) {
	cfg := turn.Setup.Config
	list := append(builtinTools(), tools.UserTools(cfg)...)
	if len(cfg.MCP) == 0 {
		return list, nil
	}
	scope := turn.Scope(ctx, turn.Main)
	served, problems := d.servers.Tools(ctx, cfg, program.Host{Box: d.sandbox.Box(gate.OwnBox), Places: scope.Policy.Places, Env: scope.Env})
	return append(list, served...), problems
}

// toolNamed finds one tool for deciding a call of it, and starts servers only if it has to. It is nil if there is none.
func (d *Daemon) toolNamed(ctx context.Context, turn *gate.Turn, name string) tools.Tool {
	if tool := tools.Named(append(builtinTools(), agent.Delegate()), name); tool != nil {
		return tool
	}
	all, _ := d.toolsOf(ctx, turn)
	return tools.Named(all, name)
}

func newCall(tool, input string) *efrv1.Call {
	return &efrv1.Call{Id: store.NewID(), Tool: tool, Input: input}
}
