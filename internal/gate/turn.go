package gate

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/redact"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/shell"
	"github.com/efr-dev/efr/internal/tools"
)

// Conversation is what lasts from one turn to the next while the daemon runs.
type Conversation struct {
	ID    string
	Shell *shell.Session

	seen tools.Seen
	mu   sync.Mutex
	// rules are those that the answer "yes for this conversation" added.
	rules []rules.Rule
}

func (c *Conversation) addRules(more []rules.Rule) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rules = slices.Concat(c.rules, more)
}

func (c *Conversation) ownRules() []rules.Rule {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.rules
}

// Actor is an agent of a turn: the main one, or a delegate.
type Actor struct {
	// ID is the delegate call that started it; it is empty for the main agent.
	ID      string
	Mode    rules.Mode
	Profile rules.Profile
	Parent  *Actor
}

// Delegate returns a subagent, which is never looser than its parent.
func (t *Turn) Delegate(parent *Actor, callID string, mode rules.Mode, profile rules.Profile) *Actor {
	if mode = min(mode, parent.Mode); mode == rules.Auto && t.Sandbox.Available(t.Setup.Config.Sandbox.MinLandlockABI) != nil {
		mode = rules.Cautious
	}
	return &Actor{ID: callID, Mode: mode, Profile: min(profile, parent.Profile), Parent: parent}
}

// Depth counts the actor's ancestors.
func (a *Actor) Depth() (depth int) {
	for ; a.Parent != nil; a = a.Parent {
		depth++
	}
	return depth
}

// confiningMode is the mode that says where the actor's calls run. Below an agent in auto that is
// still the sandbox, or a yes to a stricter delegate would run more freely than its parent can.
func (a *Actor) confiningMode() rules.Mode {
	for up := a; up != nil; up = up.Parent {
		if up.Mode == rules.Auto {
			return rules.Auto
		}
	}
	return a.Mode
}

// Start is all that is fixed when a turn starts.
type Start struct {
	ID           string
	Number       uint64
	Conversation *Conversation
	// Started is the turn's first event: its prompt, origin, directory and settings.
	Started *efrv1.TurnStarted
	// Env is the environment of the user's terminal, with its model keys.
	Env       []string
	Approvals efrv1.Approvals
	// Setup is the one that the settings were chosen under. Each call reads the latest.
	Setup Setup
}

// Turn is a running turn. Its calls go through the gate one at a time.
type Turn struct {
	Start
	*Gate
	// Main is the turn's own agent.
	Main *Actor

	redactor *redact.Redactor
	release  func()
	// verdict is the user's answer to a call that comes through the gate again: after a pause or an edit.
	verdict *priorAnswer
	// underWay holds the calls that had started when the turn was paused.
	underWay map[string]bool

	// behind is the latest commit that was left to go on in the background.
	behind atomic.Pointer[pendingCommit]
	// mu guards what a running call's connections also touch.
	mu         sync.Mutex
	staged     []*efrv1.Event
	due        *time.Timer // commits staged
	over       bool
	ran        map[string]int // calls of each tool
	refusals   int            // by the reviewer, in a row
	letThrough []string
	unanswered []string
}

// Begin makes a turn, and records nothing. The caller ends it with [Turn.End] or [Turn.Leave].
func (g *Gate) Begin(start Start) *Turn {
	settings := start.Started.Settings
	t := &Turn{
		Start: start, Gate: g,
		Main:     &Actor{Mode: ModeOf(settings.Mode), Profile: ProfileOf(settings.Profile)},
		redactor: redact.NewRedactor(model.KeyVariables(start.Setup.Config), start.Env),
		release:  func() {},
		underWay: map[string]bool{},
		ran:      map[string]int{},
	}
	if t.Main.Mode == rules.Full && start.ID != "" {
		t.release = g.Settings.holdDuring()
	}
	return t
}

// Leave stops a turn without ending it in the log, as a pause does.
func (t *Turn) Leave() {
	t.mu.Lock()
	over := t.over
	t.over = true
	t.mu.Unlock()
	if !over {
		t.release()
	}
}

// End records the end of the turn, with its closing lines.
func (t *Turn) End(ended *efrv1.TurnEnded) error {
	t.Leave()
	if lost := t.behind.Load().wait(); lost != nil {
		_ = t.Commit(t.Main) // drops what came after the lost events
		t.behind.Store(nil)
		ended.Ending, ended.Error, ended.Plan = efrv1.Ending_ENDING_FAILED, lost.Error(), false
	}
	ended.Notes, ended.Changes = t.closingLines()
	return t.Commit(t.Main, &efrv1.Event{Kind: &efrv1.Event_TurnEnded{TurnEnded: ended}})
}
