package gate

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/approval"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/redact"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/shell"
	"github.com/efr-dev/efr/internal/store"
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
	// logins have had a yes to a read or a signature.
	logins []string
	// registered is the project that the user has last registered by an answer, or "". It is nil until the
	// log has been asked.
	registered *string
}

func (c *Conversation) addAnswers(added []rules.Rule, logins []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rules, c.logins = slices.Concat(c.rules, added), slices.Compact(slices.Concat(c.logins, logins))
}

func (c *Conversation) answers() (added []rules.Rule, logins []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.rules, c.logins
}

// Actor is an agent of a turn: the main one, or a delegate.
type Actor struct {
	// ID is the delegate call that started it; it is empty for the main agent.
	ID      string
	Mode    rules.Mode
	Profile rules.Profile
	Parent  *Actor
	// Shell is the conversation's hidden shell, or a delegate's copy of it.
	Shell *shell.Session
}

// Delegate returns a subagent, which is never looser than its parent.
func (t *Turn) Delegate(parent *Actor, callID string, mode rules.Mode, profile rules.Profile) *Actor {
	mode = rules.DelegateMode(mode, parent.Mode, t.Sandbox.Available(t.Setup.Config.Sandbox.MinLandlockABI) == nil)
	return &Actor{ID: callID, Mode: mode, Profile: min(profile, parent.Profile), Parent: parent, Shell: parent.Shell.Fork()}
}

// ancestry lists the actor's mode, and then its ancestors'.
func (a *Actor) ancestry() (modes []rules.Mode) {
	for ; a != nil; a = a.Parent {
		modes = append(modes, a.Mode)
	}
	return modes
}

// Depth counts the actor's ancestors.
func (a *Actor) Depth() int { return len(a.ancestry()) - 1 }

// Start is all that is fixed when a turn starts.
type Start struct {
	ID           string
	Number       uint64
	Conversation *Conversation
	// Started is the turn's first event: its prompt, origin, directory and settings.
	Started *efrv1.TurnStarted
	// Env is the environment of the user's terminal, with its model keys.
	Env []string
	// Umask is that terminal's, or nil.
	Umask     *fs.FileMode
	Approvals efrv1.Approvals
	// Setup is the one that the settings were chosen under. Each call reads the latest.
	Setup Setup
}

// Turn is a running turn. It is safe for concurrent use.
type Turn struct {
	Start
	*Gate
	// Main is the turn's own agent.
	Main  *Actor
	Meter Meter

	began        time.Time
	redactor     *redact.Redactor
	panel        *approval.Panel
	release      func()
	sudoPassword atomic.Pointer[[]byte]
	// wentInSteps says that some of its changes are recorded under later numbers.
	wentInSteps atomic.Bool

	logging sync.Mutex
	staged  []*efrv1.Event
	lost    error

	mu   sync.Mutex
	over bool
	// ran lists the calls of each tool, and underWay holds those that had started when the turn was paused.
	ran      map[string][]string
	underWay map[string]bool
	// newFolders were missing when a call was to write in them, and registered is the one that the user has made a project.
	newFolders map[string]bool
	registered string
	letThrough []string
}

// Begin makes a turn, and records nothing. The caller ends it with [Turn.End] or [Turn.Leave].
func (g *Gate) Begin(start Start) *Turn {
	started := start.Started
	t := &Turn{
		Start: start, Gate: g, began: time.Now(),
		Main:     &Actor{Mode: approval.ModeOf(started.Settings.Mode), Profile: approval.ProfileOf(started.Settings.Profile), Shell: start.Conversation.Shell},
		redactor: redact.NewRedactor(model.KeyVariables(start.Setup.Config), start.Env),
		release:  func() {},
		ran:      map[string][]string{}, underWay: map[string]bool{}, newFolders: map[string]bool{},
	}
	t.panel = approval.NewPanel(approval.Terms{
		Desk: g.Desk, Log: g.Log, Conversation: start.Conversation.ID, Approvals: start.Approvals,
		HasModel: store.HasModel(started.Origin), Hide: t.redactor.Hide, Notify: t.notify,
		Reviewer: t.reviewer,
	})
	if t.Main.Mode == rules.Full && start.ID != "" {
		t.release = sync.OnceFunc(g.Settings.holdDuring())
	}
	return t
}

// Resume brings a new Turn to where its earlier events, which end in an answer, left it. The calls that
// have no result then go through [Turn.Do] again.
func (t *Turn) Resume(events []*efrv1.Event) {
	t.panel.Resume(events)
	tool := map[string]string{}
	for _, event := range events {
		switch kind := event.Kind.(type) {
		case *efrv1.Event_CallDecided:
			tool[kind.CallDecided.Call.GetId()] = kind.CallDecided.Call.GetTool()
		case *efrv1.Event_CallStarted:
			t.count(tool[kind.CallStarted.CallId], kind.CallStarted.CallId)
			t.underWay[kind.CallStarted.CallId] = true
		}
	}
}

// count needs the lock.
func (t *Turn) count(tool, callID string) {
	if !slices.Contains(t.ran[tool], callID) {
		t.ran[tool] = append(t.ran[tool], callID)
	}
}

func (t *Turn) wasUnderWay(callID string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.underWay[callID]
}

func (t *Turn) isOver() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.over
}

// Hide takes the secret values that the turn knows of out of a text.
func (t *Turn) Hide(text string) string { return t.redactor.Hide(text) }

// LearnSecrets has the values in the masked .env files hidden from now on.
func (t *Turn) LearnSecrets(scope *tools.Scope) { scope.LearnMasked(t.redactor) }

func (t *Turn) notify(line string) {
	if len(t.setup().Config.Notify.Command) > 0 {
		t.Notify(t.Scope(context.Background(), t.Main), line)
	}
}

// Leave stops a turn without ending it in the log, as a pause does.
func (t *Turn) Leave() {
	t.mu.Lock()
	t.over = true
	t.mu.Unlock()
	t.sudoPassword.Store(nil)
	t.release()
}

// longTurn is how long a turn must take for the user to have looked away.
const longTurn = 30 * time.Second

// End records the end of the turn, with its closing lines.
func (t *Turn) End(ended *efrv1.TurnEnded) error {
	t.Leave()
	t.logging.Lock()
	if t.lost != nil {
		ended.Ending, ended.Error, ended.Plan = efrv1.Ending_ENDING_FAILED, t.lost.Error(), false
		t.staged, t.lost = nil, nil
	}
	t.logging.Unlock()
	ended.Notes, ended.Changes = t.closingLines()
	if t.panel.HasModel && time.Since(t.began) >= longTurn {
		t.notify(fmt.Sprintf("efr: turn %s: %.100s", efrv1.Name(ended.Ending), t.Hide(t.Started.Prompt)))
	}
	return t.Commit(t.Main, &efrv1.Event{Kind: &efrv1.Event_TurnEnded{TurnEnded: ended}})
}
