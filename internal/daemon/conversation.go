package daemon

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/agent"
	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/store"
)

// conversation is one that has been used since the daemon started. The daemon's mutex guards it.
type conversation struct {
	*gate.Conversation
	// env is the environment of its latest prompt.
	env []string
	// turn is the model's turn that runs, if one does. Turns with no model run beside it.
	turn *runningTurn
	// notices are of jobs that ended while a turn ran.
	notices []string
}

// runningTurn is a conversation's one place for a model's turn.
type runningTurn struct {
	id        string
	ctx       context.Context
	interrupt context.CancelFunc
	// ready is closed once agent and mode are set.
	ready chan struct{}
	agent *agent.Agent
	mode  efrv1.Mode
	// done is closed when the turn's last event has been stored; failure is set before.
	done    chan struct{}
	failure error
	release func()
}

func (d *Daemon) conversation(id string) *conversation {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.conversations[id] == nil {
		d.conversations[id] = &conversation{Conversation: &gate.Conversation{ID: id, Shell: d.shells.Session(id)}}
	}
	return d.conversations[id]
}

func (d *Daemon) running(conversationID string) *runningTurn {
	d.mu.Lock()
	defer d.mu.Unlock()
	if c := d.conversations[conversationID]; c != nil {
		return c.turn
	}
	return nil
}

func (d *Daemon) runningTurns() (count int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, c := range d.conversations {
		if c.turn != nil {
			count++
		}
	}
	return count
}

var errTurnRuns = precondition(errors.New("a turn is running in this conversation; steer it with ,! or watch it with efr resume, or start another conversation with efr new"))

// claim takes the conversation's place for a turn. The caller gives it back with its release.
func (d *Daemon) claim(c *conversation, turnID string) (*runningTurn, error) {
	idle, err := d.busy()
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	if c.turn != nil {
		d.mu.Unlock()
		idle()
		return nil, errTurnRuns
	}
	defer d.mu.Unlock()
	turn := &runningTurn{id: turnID, ready: make(chan struct{}), done: make(chan struct{})}
	turn.ctx, turn.interrupt = context.WithCancel(d.ctx)
	turn.release = func() {
		turn.interrupt()
		d.mu.Lock()
		c.turn = nil
		d.mu.Unlock()
		close(turn.done)
		d.deliverNotices(c)
		idle()
	}
	c.turn = turn
	return turn, nil
}

// ownConversation returns the id of a terminal's conversation, which it starts if there is none or
// if fresh is set.
func (d *Daemon) ownConversation(terminalID string, fresh bool) (store.Terminal, error) {
	terminal, err := d.log.Terminal(terminalID)
	if err != nil || terminal.Conversation != "" && !fresh {
		return terminal, err
	}
	return d.log.ChangeTerminal(terminalID, func(t *store.Terminal) {
		if t.Conversation == "" || fresh {
			t.Conversation = store.NewID()
		}
	})
}

// meant returns the id of the conversation that a request names, or else of the caller's terminal's.
func (d *Daemon) meant(from *efrv1.Caller, named string) (string, error) {
	if named == "" {
		terminal, err := d.log.Terminal(from.GetTerminal())
		if err == nil && (terminal.Conversation == "" || from == nil) {
			err = status.Error(codes.NotFound, "this terminal has no conversation yet; efr history lists the others")
		}
		return terminal.Conversation, err
	}
	if d.running(named) != nil { // its first event may not be stored yet
		return named, nil
	}
	found, err := d.find(named)
	return found.GetId(), err
}

// find returns the conversation whose id starts with a prefix; for an empty one, the latest.
func (d *Daemon) find(prefix string) (*efrv1.Conversation, error) {
	list, err := d.log.Conversations(prefix)
	switch {
	case err != nil:
		return nil, err
	case len(list) == 0 && prefix == "":
		return nil, status.Error(codes.NotFound, "there is no conversation yet; efr send starts one")
	case len(list) == 0:
		return nil, status.Errorf(codes.NotFound, "there is no conversation %q; efr history lists them", prefix)
	case len(list) > 1 && prefix != "":
		return nil, status.Errorf(codes.InvalidArgument, "%d conversations start with %q; give more of the id", len(list), prefix)
	}
	return list[0], nil
}

func (s turnService) ListConversations(_ context.Context, req *efrv1.ListConversationsRequest) (*efrv1.ListConversationsResponse, error) {
	list, err := s.log.Conversations("")
	if err != nil {
		return nil, err
	}
	if req.Limit > 0 {
		list = list[:min(len(list), int(req.Limit))]
	}
	return &efrv1.ListConversationsResponse{Conversations: list}, s.annotate(req.Caller, list...)
}

// annotate adds to stored conversations what is going on in them.
func (d *Daemon) annotate(from *efrv1.Caller, list ...*efrv1.Conversation) error {
	questions, err := d.log.Questions()
	terminal, terminalErr := d.log.Terminal(from.GetTerminal())
	for _, c := range list {
		c.Running, c.Current = d.running(c.Id) != nil, from != nil && c.Id == terminal.Conversation
		c.Waiting = slices.ContainsFunc(questions, func(q *efrv1.Event) bool { return q.GetConversation() == c.Id })
	}
	return cmp.Or(err, terminalErr)
}

func (s turnService) Attach(_ context.Context, req *efrv1.AttachRequest) (*efrv1.AttachResponse, error) {
	terminal, err := s.log.Terminal(req.Caller.GetTerminal())
	if err != nil {
		return nil, err
	}
	found, err := s.find(cmp.Or(req.Conversation, terminal.Conversation))
	if status.Code(err) == codes.NotFound && req.Conversation == "" { // the terminal's own has had no turn
		found, err = s.find("")
	}
	if err != nil {
		return nil, err
	}
	if _, err := s.log.ChangeTerminal(req.Caller.GetTerminal(), func(t *store.Terminal) { t.Conversation = found.Id }); err != nil {
		return nil, err
	}
	s.gate.Desk.SetAway(false)
	return &efrv1.AttachResponse{Conversation: found}, s.annotate(req.Caller, found)
}
