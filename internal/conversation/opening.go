package conversation

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/store"
)

// Opening is the wish for a new turn.
type Opening struct {
	Conversation string

	origin efrv1.Origin
	from   Caller
	// chosen are the settings that go before the config's: the flags, and then the terminal's.
	chosen             *efrv1.Settings
	prompt, attachment string
	images             []*efrv1.Image
	terminal           *efrv1.Terminal
	approvals          efrv1.Approvals
	// forPhone is for the notice of a job that has the phone's cap.
	forPhone bool
	// compacts says that the turn only sums the conversation up, and focus what the summary is to keep.
	compacts bool
	focus    string
}

// FromTerminal opens a turn for a prompt from the user's own machine.
func (m *Manager) FromTerminal(req *efrv1.SendRequest) (Opening, error) {
	from := CallerOf(req.Caller)
	terminal, err := m.ownConversation(from.Terminal, req.New)
	if err == nil && req.Conversation != "" && !req.New {
		terminal.Conversation, err = m.Named(nil, req.Conversation)
	}
	if err != nil {
		return Opening{}, err
	}
	c := m.conversation(terminal.Conversation)
	m.mu.Lock()
	c.from, m.lastEnv = from, from.Env
	m.mu.Unlock()
	return Opening{
		Conversation: c.ID, origin: efrv1.Origin_ORIGIN_TERMINAL, from: from, chosen: overlay(chosenBy(terminal), req.Settings),
		prompt: req.Prompt, attachment: req.Attachment, images: req.Images, terminal: req.Terminal, approvals: req.Approvals,
	}, nil
}

// ForCompaction opens a turn that only sums a conversation up.
func (m *Manager) ForCompaction(req *efrv1.CompactRequest) (Opening, error) {
	id, err := m.Named(req.Caller, req.Conversation)
	if err != nil {
		return Opening{}, err
	}
	o, err := m.FromTerminal(&efrv1.SendRequest{Caller: req.Caller, Conversation: id})
	o.compacts, o.focus = true, req.Focus
	return o, err
}

// FromPhone opens a turn for a prompt from the phone. Of the request's caller it takes only the directory of
// a new conversation, and only if that is a project or the home.
func (m *Manager) FromPhone(req *efrv1.SendRequest) (o Opening, err error) {
	id, isNew := store.NewID(), req.Conversation == "" || req.New
	if !isNew {
		if id, err = m.Named(nil, req.Conversation); err != nil {
			return o, err
		}
	}
	setup, err := m.Setup()
	if err != nil {
		return o, err
	}
	o, err = m.remembered(m.conversation(id), efrv1.Origin_ORIGIN_PHONE)
	o.prompt, o.attachment = req.Prompt, req.Attachment
	if place := string(req.Caller.GetDir()); isNew && place != "" {
		if place != m.gate.Paths.Home && !slices.Contains(setup.Projects, place) {
			return o, status.Error(codes.PermissionDenied, "a phone starts a conversation only in a registered project or at home")
		}
		o.from.Dir = place
	}
	return o, err
}

// plan settles all that is fixed for a turn, but for its model. It changes nothing but the hidden
// shell, which follows the terminal.
func (m *Manager) plan(c *conversation, turnID string, o Opening) (gate.Start, error) {
	setup, err := m.Setup()
	if err != nil {
		return gate.Start{}, err
	}
	if !filepath.IsAbs(o.from.Dir) {
		return gate.Start{}, status.Error(codes.InvalidArgument, "the caller's directory is not known; cd to one that exists")
	}
	cfg, dir := setup.Config, o.from.Dir
	if err := checkChoices(o.chosen); err != nil {
		return gate.Start{}, err
	}
	if o.origin != efrv1.Origin_ORIGIN_PHONE && o.origin != efrv1.Origin_ORIGIN_JOB {
		if err := refuseFull(cfg, o.chosen.GetMode()); err != nil {
			return gate.Start{}, err
		}
	}
	if o.origin != efrv1.Origin_ORIGIN_RUN {
		if err := c.Shell.Follow(dir, model.WithoutKeys(cfg, o.from.Env)); err != nil {
			return gate.Start{}, err
		}
	}
	project, err := m.gate.ProjectFor(c.Conversation, setup.Projects, dir)
	if err != nil {
		return gate.Start{}, err
	}
	base := configured(cfg)
	started := &efrv1.TurnStarted{
		Prompt: o.prompt, Attachment: o.attachment, Images: o.images, Terminal: o.terminal, Origin: o.origin, ForPhone: o.forPhone, Dir: dir,
		Project: project, Settings: overlay(base, o.chosen),
	}
	started.Settings.Mode, started.Notes = m.grantMode(cfg, started, started.Settings.Mode)
	started.Chosen = &efrv1.Settings{
		Mode: unless(base.Mode, started.Settings.Mode), Profile: unless(base.Profile, started.Settings.Profile),
		Model: unless(base.Model, started.Settings.Model), Effort: unless(base.Effort, started.Settings.Effort),
	}
	started.Notes = append(started.Notes, m.warnings()...)
	if o.origin != efrv1.Origin_ORIGIN_RUN { // a call tells them itself
		started.Notes = append(started.Notes, c.Shell.FindingsForUser()...)
	}
	return gate.Start{
		ID: turnID, Conversation: c.Conversation, Started: started, Env: o.from.Env, Umask: o.from.Umask, Approvals: o.approvals, Setup: setup,
	}, nil
}

// warnings are what a turn tells the user of efr's own files.
func (m *Manager) warnings() (notes []string) {
	if held, problem := m.gate.Settings.State(); problem != nil {
		notes = append(notes, "the config is broken, so the last good one is in force: "+problem.Error())
	} else if held {
		notes = append(notes, "a config change that loosens permissions came during a full turn, and is held; check it, then run efr config reload")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if damage := m.gate.Log.Damage(); damage != m.toldDamage {
		notes, m.toldDamage = append(notes, damage), damage
	}
	return notes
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
func (m *Manager) remembered(c *conversation, origin efrv1.Origin) (Opening, error) {
	o := Opening{Conversation: c.ID, origin: origin, from: m.terminalOf(c, Caller{}), approvals: efrv1.Approvals_APPROVALS_WAIT}
	for event, err := range m.gate.Log.DialogueBack(c.ID) {
		if err != nil {
			return o, err
		}
		// A wish for a command runs as readonly, which the user did not choose.
		if last := event.GetTurnStarted(); last != nil && last.Terminal.GetSuggestFor() == "" {
			// The mode too, or the notice of a job that a stricter turn started would get the config's.
			o.from.Dir, o.chosen = last.Dir, overlay(last.Chosen, &efrv1.Settings{Mode: last.Settings.GetMode(), MaxCost: last.Settings.GetMaxCost()})
			return o, nil
		}
	}
	if origin == efrv1.Origin_ORIGIN_JOB {
		return o, errors.New("the conversation has no model to tell")
	}
	near, err := m.find(c.ID)
	if err != nil {
		near, _ = m.find("") // with no conversation at all, a turn starts at home
	}
	o.from.Dir = cmp.Or(near.GetDir(), m.gate.Paths.Home)
	return o, nil
}

// terminalOf is the environment and umask for a turn that goes on with no prompt from a terminal.
func (m *Manager) terminalOf(c *conversation, answerer Caller) Caller {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case c.from.Env != nil:
		return c.from
	case answerer.Env != nil:
		return answerer
	}
	return Caller{Env: m.lastEnv}
}
