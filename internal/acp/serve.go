// Package acp is efr acp: efr's agent for editors, over the Agent Client Protocol.
//
// It is a client of efrd's API and decides nothing. A session is a conversation with a terminal of its own.
// It never uses the editor's files, terminals or MCP servers, so every action passes the gate.
package acp

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/efr-dev/efr/api/efr/client"
	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/buildinfo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/screen"
)

// Main serves one editor on standard input and output, and returns the exit code. Its one argument is an
// efrv1.Settings as JSON.
func Main(args []string) int {
	settings := &efrv1.Settings{}
	if len(args) != 1 || protojson.Unmarshal([]byte(args[0]), settings) != nil {
		fmt.Fprintln(os.Stderr, "efrd: run this as efr acp")
		return 2
	}
	efr, err := client.New()
	if err != nil {
		fmt.Fprintln(os.Stderr, "efr:", err)
		return 1
	}
	defer efr.Close()
	slog.SetLogLoggerLevel(slog.LevelWarn)
	a := &agent{efr: efr, turns: efrv1.NewTurnServiceClient(efr.Conn()), settings: settings, sessions: map[sdk.SessionId]*session{}}
	a.mu.Lock() // a request may come before the connection is known
	a.editor = sdk.NewAgentSideConnection(a, os.Stdout, os.Stdin)
	a.mu.Unlock()
	<-a.editor.Done()
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, s := range a.sessions {
		s.close()
	}
	return 0
}

// agent answers the requests of one editor.
type agent struct {
	efr   *client.Client
	turns efrv1.TurnServiceClient
	// settings are those of the command line, with which each session starts.
	settings *efrv1.Settings
	editor   *sdk.AgentSideConnection

	mu       sync.Mutex
	sessions map[sdk.SessionId]*session
	// hasForms says that the editor can ask its user for a text.
	hasForms bool
}

var _ sdk.AgentLoader = (*agent)(nil)

func (a *agent) Initialize(_ context.Context, req sdk.InitializeRequest) (sdk.InitializeResponse, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	forms := req.ClientCapabilities.Elicitation
	a.hasForms = forms != nil && forms.Form != nil
	return sdk.InitializeResponse{
		ProtocolVersion: sdk.ProtocolVersionNumber,
		AgentInfo:       &sdk.Implementation{Name: "efr", Version: buildinfo.Version},
		AgentCapabilities: sdk.AgentCapabilities{
			LoadSession:        true,
			PromptCapabilities: sdk.PromptCapabilities{Image: true, EmbeddedContext: true},
			SessionCapabilities: sdk.SessionCapabilities{
				List: &sdk.SessionListCapabilities{},
			},
		},
	}, nil
}

func (a *agent) NewSession(ctx context.Context, req sdk.NewSessionRequest) (out sdk.NewSessionResponse, _ error) {
	s, err := a.newSession(req.Cwd, len(req.McpServers))
	if err != nil {
		return out, err
	}
	// With no prompt, this only gives the terminal a conversation.
	stream, err := a.turns.Send(ctx, &efrv1.SendRequest{Caller: s.caller, New: true})
	if err == nil {
		err = each(stream, func(*efrv1.Event) {})
	}
	if err != nil {
		return out, failure(err)
	}
	out.Modes, err = s.open(ctx, a.settings)
	out.SessionId = s.id
	return out, failure(err)
}

func (a *agent) LoadSession(ctx context.Context, req sdk.LoadSessionRequest) (out sdk.LoadSessionResponse, _ error) {
	s, err := a.newSession(req.Cwd, len(req.McpServers))
	if err != nil {
		return out, err
	}
	if req.SessionId == "" {
		return out, invalid("name the session to load")
	}
	s.id = req.SessionId
	if _, err := a.turns.Attach(ctx, &efrv1.AttachRequest{Caller: s.caller, Conversation: string(s.id)}); err != nil {
		return out, failure(err)
	}
	if err := s.replay(ctx); err != nil {
		return out, failure(err)
	}
	out.Modes, err = s.open(ctx, a.settings)
	return out, failure(err)
}

func (a *agent) newSession(dir string, mcpServers int) (*session, error) {
	if !filepath.IsAbs(dir) {
		return nil, invalid("the session's directory %q is not an absolute path", dir)
	}
	caller := a.efr.Caller()
	caller.Terminal, caller.Dir = "acp:"+rand.Text(), []byte(dir)
	a.mu.Lock()
	defer a.mu.Unlock()
	return &session{agent: a, caller: caller, hasForms: a.hasForms, ignoredServers: mcpServers > 0}, nil
}

func (a *agent) session(id sdk.SessionId) (*session, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.sessions[id]; s != nil {
		return s, nil
	}
	return nil, failure(status.Errorf(codes.NotFound, "the session %q is not open; load it or start a new one", id))
}

func (a *agent) ListSessions(ctx context.Context, req sdk.ListSessionsRequest) (sdk.ListSessionsResponse, error) {
	list, err := a.turns.ListConversations(ctx, &efrv1.ListConversationsRequest{})
	out := sdk.ListSessionsResponse{Sessions: []sdk.SessionInfo{}}
	for _, c := range list.GetConversations() {
		if req.Cwd == nil || rules.Within(c.Dir, filepath.Clean(*req.Cwd)) {
			out.Sessions = append(out.Sessions, sdk.SessionInfo{
				SessionId: sdk.SessionId(c.Id), Cwd: c.Dir, Title: new(screen.Line(c.Title)), UpdatedAt: new(c.Updated.AsTime().Format(time.RFC3339)),
			})
		}
	}
	return out, failure(err)
}

func (a *agent) Prompt(ctx context.Context, req sdk.PromptRequest) (sdk.PromptResponse, error) {
	s, err := a.session(req.SessionId)
	if err != nil {
		return sdk.PromptResponse{}, err
	}
	send, err := readPrompt(req.Prompt)
	if err != nil {
		return sdk.PromptResponse{}, invalid("%v", err)
	}
	err = s.prompt(ctx, send)
	if ctx.Err() != nil || status.Code(err) == codes.Canceled {
		return sdk.PromptResponse{StopReason: sdk.StopReasonCancelled}, nil
	}
	return sdk.PromptResponse{StopReason: sdk.StopReasonEndTurn}, failure(err)
}

// Cancel has nothing left to do: the SDK has ended the context of the session's prompt.
func (*agent) Cancel(context.Context, sdk.CancelNotification) error { return nil }

func (a *agent) SetSessionMode(ctx context.Context, req sdk.SetSessionModeRequest) (out sdk.SetSessionModeResponse, _ error) {
	s, err := a.session(req.SessionId)
	if err != nil {
		return out, err
	}
	return out, s.setMode(ctx, req.ModeId)
}

// The SDK's interface demands the methods below, which Initialize does not offer.

func (*agent) Authenticate(context.Context, sdk.AuthenticateRequest) (out sdk.AuthenticateResponse, _ error) {
	return out, sdk.NewMethodNotFound(sdk.AgentMethodAuthenticate)
}

func (*agent) Logout(context.Context, sdk.LogoutRequest) (out sdk.LogoutResponse, _ error) {
	return out, sdk.NewMethodNotFound(sdk.AgentMethodLogout)
}

func (*agent) CloseSession(context.Context, sdk.CloseSessionRequest) (out sdk.CloseSessionResponse, _ error) {
	return out, sdk.NewMethodNotFound(sdk.AgentMethodSessionClose)
}

func (*agent) DeleteSession(context.Context, sdk.DeleteSessionRequest) (out sdk.DeleteSessionResponse, _ error) {
	return out, sdk.NewMethodNotFound(sdk.AgentMethodSessionDelete)
}

func (*agent) ResumeSession(context.Context, sdk.ResumeSessionRequest) (out sdk.ResumeSessionResponse, _ error) {
	return out, sdk.NewMethodNotFound(sdk.AgentMethodSessionResume)
}

func (*agent) SetSessionConfigOption(context.Context, sdk.SetSessionConfigOptionRequest) (out sdk.SetSessionConfigOptionResponse, _ error) {
	return out, sdk.NewMethodNotFound(sdk.AgentMethodSessionSetConfigOption)
}

// The codes of JSON-RPC and of the protocol that efr answers with.
const (
	codeInvalidParams = -32602
	codeInternal      = -32603
	codeNotFound      = -32002
)

// failure puts the cause in the error's message, which is all that most editors show.
func failure(err error) error {
	if err == nil {
		return nil
	}
	code := codeInternal
	if status.Code(err) == codes.NotFound {
		code = codeNotFound
	}
	return sdk.NewRequestError(code, screen.Text(status.Convert(err).Message()), nil)
}

func invalid(format string, args ...any) error {
	return sdk.NewRequestError(codeInvalidParams, fmt.Sprintf(format, args...), nil)
}
