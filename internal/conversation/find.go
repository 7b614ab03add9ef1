package conversation

import (
	"cmp"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/store"
)

// ownConversation returns the id of a terminal's conversation, which it starts if there is none or
// if fresh is set.
func (m *Manager) ownConversation(terminalID string, fresh bool) (store.Terminal, error) {
	terminal, err := m.gate.Log.Terminal(terminalID)
	if err != nil || (terminal.Conversation != "" && !fresh) {
		return terminal, err
	}
	return m.gate.Log.ChangeTerminal(terminalID, func(t *store.Terminal) {
		if t.Conversation == "" || fresh {
			t.Conversation = store.NewID()
		}
	})
}

// Named returns the id of the conversation that a request names, or else of the caller's terminal's.
func (m *Manager) Named(from *efrv1.Caller, named string) (string, error) {
	if named == "" {
		terminal, err := m.gate.Log.Terminal(from.GetTerminal())
		if err == nil && (terminal.Conversation == "" || from == nil) {
			err = status.Error(codes.NotFound, "this terminal has no conversation yet; efr history lists the others")
		}
		return terminal.Conversation, err
	}
	if m.Running(named) != nil { // its first event may not be stored yet
		return named, nil
	}
	found, err := m.find(named)
	return found.GetId(), err
}

// find returns the conversation whose id starts with a prefix; for an empty one, the latest.
func (m *Manager) find(prefix string) (*efrv1.Conversation, error) {
	list, err := m.gate.Log.Conversations(prefix)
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

// Annotate adds to stored conversations what is going on in them.
func (m *Manager) Annotate(from *efrv1.Caller, list ...*efrv1.Conversation) error {
	questions, err := m.gate.Log.Questions()
	terminal, terminalErr := m.gate.Log.Terminal(from.GetTerminal())
	for _, c := range list {
		c.Running, c.Current = m.Running(c.Id) != nil, from != nil && c.Id == terminal.Conversation
		c.Waiting = slices.ContainsFunc(questions, func(q *efrv1.Event) bool { return q.GetConversation() == c.Id })
		c.Paused = slices.ContainsFunc(questions, func(q *efrv1.Event) bool {
			return q.GetConversation() == c.Id && !m.gate.Desk.Waits(q.GetQuestion().Id)
		})
	}
	return cmp.Or(err, terminalErr)
}

// Attach makes a conversation the caller's own. With no name it is the terminal's, or else the latest of the
// project or the directory that the caller is in.
func (m *Manager) Attach(req *efrv1.AttachRequest) (*efrv1.Conversation, error) {
	from := CallerOf(req.Caller)
	terminal, err := m.gate.Log.Terminal(from.Terminal)
	if err != nil {
		return nil, err
	}
	var found *efrv1.Conversation
	if named := cmp.Or(req.Conversation, terminal.Conversation); named != "" {
		found, err = m.find(named)
	}
	if req.Conversation == "" && (terminal.Conversation == "" || status.Code(err) == codes.NotFound) {
		found, err = m.latestAround(from.Dir)
	}
	if err != nil {
		return nil, err
	}
	if _, err := m.gate.Log.ChangeTerminal(from.Terminal, func(t *store.Terminal) { t.Conversation = found.Id }); err != nil {
		return nil, err
	}
	return found, m.Annotate(req.Caller, found)
}

// latestAround goes by the project of a directory. Outside any project it takes the latest of all.
func (m *Manager) latestAround(dir string) (*efrv1.Conversation, error) {
	setup, err := m.Setup()
	if err != nil {
		return nil, err
	}
	rootOf := func(dir string) string {
		return gate.SnapshotRoot(gate.ProjectOf(setup.Projects, dir), dir, m.gate.Paths.Home)
	}
	list, err := m.gate.Log.Conversations("")
	here := rootOf(dir)
	switch at := slices.IndexFunc(list, func(c *efrv1.Conversation) bool { return rootOf(c.Dir) == here }); {
	case err != nil:
		return nil, err
	case at >= 0:
		return list[at], nil
	case here == "" || len(list) == 0:
		return m.find("")
	}
	return nil, status.Errorf(codes.NotFound, "there is no conversation in %s; efr history lists the others, and efr resume takes an id", here)
}
