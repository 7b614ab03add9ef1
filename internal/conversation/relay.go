package conversation

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/shell"
	"github.com/efr-dev/efr/internal/tools"
)

const (
	// relayPatience ends the turn of an agent that has not been heard of, since it may have been killed.
	relayPatience = 30 * time.Minute
	// transcriptEvery is quicker than a person who interrupts a call and then edits a file.
	transcriptEvery = 250 * time.Millisecond
)

// A relay is one session of an agent that runs its tools by itself, and tells efr of each.
type relay struct {
	manager *Manager
	session string

	mu sync.Mutex
	// prompt and promptID are the latest prompt's. With neither, each call is a turn of its own.
	prompt, promptID string
	// turn is nil until a call is made. leave lets go of its conversation.
	turn  *gate.Turn
	leave func()
	// calls are those that have not ended, by efr's id.
	calls map[string]*relayedCall
	timer *time.Timer
}

type relayedCall struct {
	// agentsID is the agent's own id of the call.
	agentsID string

	// These are set for a command line that waits for efr run.
	admitted *gate.Admitted
	line     string
	streams  *shell.Streams

	// These are set for a call that the agent carries out by itself.
	ended      chan tools.AgentOutcome
	transcript transcript
	done       chan struct{}
}

func (m *Manager) allRelays() []*relay {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.relays))
}

// Relay follows another agent through a prompt.
func (m *Manager) Relay(req *efrv1.RelayRequest) (*efrv1.RelayResponse, error) {
	m.mu.Lock()
	r := m.relays[req.Session]
	if r == nil {
		r = &relay{manager: m, session: req.Session, calls: map[string]*relayedCall{}}
		r.timer, m.relays[req.Session] = time.AfterFunc(relayPatience, r.end), r
	}
	m.mu.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timer.Reset(relayPatience)
	switch req.Moment {
	case efrv1.Moment_MOMENT_CALL:
		return r.call(req)
	case efrv1.Moment_MOMENT_CALL_ENDED:
		outcome := tools.AgentRan
		if req.Failed {
			outcome = tools.AgentFailed
		}
		r.finish(func(c *relayedCall) (tools.AgentOutcome, bool) { return outcome, c.agentsID == req.CallId })
	case efrv1.Moment_MOMENT_PROMPT, efrv1.Moment_MOMENT_DONE:
		r.endTurn()
		r.prompt, r.promptID = req.Prompt, req.PromptId
	default:
		return nil, status.Error(codes.InvalidArgument, "this efrd does not know that moment")
	}
	return &efrv1.RelayResponse{}, nil
}

// SettleRelays stops waiting for the calls that other agents run by themselves, so that they can be undone.
func (m *Manager) SettleRelays() {
	for _, r := range m.allRelays() {
		r.mu.Lock()
		r.finish((*relayedCall).presumedOutcome)
		r.mu.Unlock()
	}
}

func (r *relay) call(req *efrv1.RelayRequest) (*efrv1.RelayResponse, error) {
	tool := tools.Named(BuiltinTools(), req.Tool)
	if tool == nil {
		return nil, status.Errorf(codes.InvalidArgument, "there is no tool called %q", req.Tool)
	}
	if err := r.enterTurn(req); err != nil {
		return nil, err
	}
	turn, call, started := r.turn, newCall(req.Tool, req.Input), make(chan struct{})
	turn.Conversation.Shell.Chdir(string(req.Caller.GetDir()))
	c, actor := &relayedCall{agentsID: req.CallId, transcript: transcriptFromNow(req.Transcript)}, *turn.Main
	// What auto and full allow a line rests on the sandbox and on a snapshot of all that it does.
	if req.Redirectable && actor.Mode >= rules.Auto {
		c.streams = &shell.Streams{}
		tool = tools.Shell{Streams: c.streams}
	} else {
		c.ended, c.done = make(chan tools.AgentOutcome, 1), make(chan struct{})
		tool = tools.RunByAgent{Tool: tool, Started: started, Ended: c.ended}
		if req.Tool != (tools.WebFetch{}).Spec().Name {
			actor.Mode = rules.OwnToolMode(actor.Mode)
		}
	}
	refusal := func(finished *efrv1.CallFinished, err error) (*efrv1.RelayResponse, error) {
		return &efrv1.RelayResponse{Decision: efrv1.Decision_DECISION_DENY, Reasons: []string{finished.GetResult()}}, err
	}
	admitted, finished, err := turn.Admit(r.manager.life, gate.Request{Call: call, Tool: tool, Actor: &actor})
	if admitted == nil || err != nil {
		return refusal(finished, err)
	}
	out := &efrv1.RelayResponse{Decision: efrv1.Decision_DECISION_ALLOW, Reasons: admitted.Reasons(), Settings: turn.Started.Settings}
	if admitted.NeedsYes() {
		out.Decision = efrv1.Decision_DECISION_ASK
	}
	r.calls[call.Id] = c
	if c.streams != nil {
		c.admitted, c.line, out.Ticket = admitted, admitted.Summary(), call.Id
		return out, nil
	}
	go func() {
		defer close(c.done)
		finished, err = admitted.Run(r.manager.life)
	}()
	select {
	case <-started:
		go r.watchTranscript(c)
		return out, nil
	case <-c.done:
	}
	select {
	case <-started: // it only reads, and has ended already
		return out, nil
	default:
		return refusal(finished, err)
	}
}

// enterTurn starts a turn, unless that of the call's prompt runs already.
func (r *relay) enterTurn(req *efrv1.RelayRequest) error {
	samePrompt := req.PromptId == r.promptID && r.prompt+r.promptID != ""
	if r.turn != nil && (samePrompt || (r.promptID == "" && r.prompt != "")) {
		return nil
	}
	r.endTurn()
	if r.promptID != "" && !samePrompt {
		r.prompt = ""
	}
	r.promptID = req.PromptId
	start, leave, err := r.manager.planCalls(OneCall{
		Origin: efrv1.Origin_ORIGIN_AGENT, Caller: req.Caller, Settings: req.Settings, Label: cmp.Or(r.prompt, fmt.Sprintf("%s %.200s", req.Tool, req.Input)),
	})
	if err == nil {
		r.turn, r.leave = r.manager.begin(start), leave
	}
	return err
}

// finish ends those of the calls that the agent runs by itself for which ended has an outcome.
func (r *relay) finish(ended func(*relayedCall) (tools.AgentOutcome, bool)) {
	for id, c := range r.calls {
		if c.ended == nil {
			continue
		}
		if outcome, over := ended(c); over {
			c.ended <- outcome
			<-c.done
			delete(r.calls, id)
		}
	}
}

func (c *relayedCall) writtenOutcome() (tools.AgentOutcome, bool) {
	return c.transcript.outcomeOf(c.agentsID)
}

// presumedOutcome ends a call in any case. With no word of it, it counts as run, so that undo covers it.
func (c *relayedCall) presumedOutcome() (tools.AgentOutcome, bool) {
	outcome, _ := c.writtenOutcome()
	return outcome, true
}

// watchTranscript ends a call that no hook reports, before it claims what the user changes next.
func (r *relay) watchTranscript(c *relayedCall) {
	for {
		select {
		case <-c.done:
			return
		case <-time.After(transcriptEvery):
			r.mu.Lock()
			r.finish((*relayedCall).writtenOutcome)
			r.mu.Unlock()
		}
	}
}

func (r *relay) endTurn() {
	if r.turn == nil {
		return
	}
	r.finish((*relayedCall).presumedOutcome)
	var err error
	for _, c := range r.calls {
		err = cmp.Or(err, c.admitted.Drop())
	}
	err = cmp.Or(r.turn.End(&efrv1.TurnEnded{Ending: efrv1.Ending_ENDING_DONE}), err)
	if err != nil {
		slog.Error("record a turn", "turn", r.turn.ID, "error", err)
	}
	r.leave()
	clear(r.calls)
	r.turn = nil
}

func (r *relay) end() {
	r.manager.mu.Lock()
	delete(r.manager.relays, r.session)
	r.manager.mu.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timer.Stop()
	r.endTurn()
}

// Redeem runs the line that a ticket stands for, on some streams. It reports false if no such line waits.
func (m *Manager) Redeem(ctx context.Context, ticket, line string, streams shell.Streams, send func(*efrv1.Event) error) (bool, error) {
	for _, r := range m.allRelays() {
		r.mu.Lock()
		c, turn := r.calls[ticket], r.turn
		waits := c != nil && c.admitted != nil && c.line == line
		if waits {
			delete(r.calls, ticket)
		}
		r.mu.Unlock()
		if !waits {
			continue
		}
		*c.streams = streams
		ofCall := func(event *efrv1.Event) error {
			if id := event.GetCallStarted().GetCallId() + event.GetCallFinished().GetCallId(); id != ticket && event.GetNotice() == nil {
				return nil
			}
			return send(event)
		}
		return true, m.follow(ctx, turn.Start, ofCall, func(ctx context.Context) error {
			_, err := c.admitted.Run(ctx)
			return err
		})
	}
	return false, nil
}
