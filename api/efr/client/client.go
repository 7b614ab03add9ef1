// Package client runs efr's agent, or single tool calls, from a Go program:
//
//	efr, err := client.New()
//	defer efr.Close()
//	result, err := efr.Send(ctx, "fix the failing test", client.Options{
//		Dir: "/home/me/app",
//		Approve: func(_ context.Context, q *efrv1.Question) client.Answer {
//			if q.GetSummary() == "go test ./..." {
//				return client.Yes()
//			}
//			return client.No("only the tests may run")
//		},
//	})
//
// Every call passes the user's own gate. A handler answers questions in the user's place; it cannot
// lift a denial. For the rest of the API, pass [Client.Conn] to the clients of package efrv1.
package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"google.golang.org/grpc"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/connect"
)

// Client is one terminal of its own: its prompts continue one conversation.
type Client struct {
	conn     *connect.Conn
	turns    efrv1.TurnServiceClient
	terminal string
}

// New returns a client of the user's efrd. Its first call starts the daemon if none runs.
func New() (*Client, error) {
	paths, err := config.FindPaths(os.Getenv)
	if err != nil {
		return nil, err
	}
	conn := connect.AnyVersion(paths)
	return &Client{conn: conn, turns: efrv1.NewTurnServiceClient(conn), terminal: "client:" + rand.Text()}, nil
}

// Close ends the connection.
func (c *Client) Close() error { return c.conn.Close() }

// Conn is the connection to efrd.
func (c *Client) Conn() grpc.ClientConnInterface { return c.conn }

// Caller describes this client to efrd, with the process's directory and environment.
func (c *Client) Caller() *efrv1.Caller {
	caller := connect.Caller()
	caller.Terminal = c.terminal
	return caller
}

// Options are the settings of one turn. All may be left out.
type Options struct {
	// Dir is where the turn starts, which also decides its project.
	Dir      string
	Settings *efrv1.Settings
	// Approve answers questions; without it each is a no. It runs in a goroutine of its own, and its
	// context ends when the question is answered elsewhere or the turn ends.
	Approve func(context.Context, *efrv1.Question) Answer
	// OnEvent sees every event of the turn, in order.
	OnEvent func(*efrv1.Event)
}

// Result is how a turn went.
type Result struct {
	Conversation string
	// Text is the model's last reply.
	Text string
	// Calls are the turn's tool calls, in the order in which they ended.
	Calls []*efrv1.CallFinished
	// Notes are the turn's closing lines, such as the files that it changed.
	Notes []string
}

// Send runs a prompt to the end of its turn. When ctx ends, the turn is interrupted.
func (c *Client) Send(ctx context.Context, prompt string, options Options) (Result, error) {
	t, err := c.newTurn(options)
	if err != nil {
		return Result{}, err
	}
	stream, err := c.turns.Send(ctx, &efrv1.SendRequest{Caller: t.caller, Prompt: prompt, Settings: options.Settings, Approvals: t.approvals()})
	if err != nil {
		return Result{}, err
	}
	err = t.follow(ctx, stream)
	if ctx.Err() != nil && !t.ended {
		t.interrupt(ctx)
		err = ctx.Err()
	}
	return t.result, err
}

// Call puts one tool call through the gate, with no model. A denial is an outcome, not an error.
func (c *Client) Call(ctx context.Context, tool string, input json.RawMessage, options Options) (*efrv1.CallFinished, error) {
	t, err := c.newTurn(options)
	if err != nil {
		return nil, err
	}
	stream, err := c.turns.CallTool(ctx, &efrv1.CallToolRequest{
		Caller: t.caller, Settings: options.Settings, Tool: tool, Input: string(input), Approvals: t.approvals(),
	})
	if err != nil {
		return nil, err
	}
	err = t.follow(ctx, stream)
	if calls := t.result.Calls; len(calls) > 0 {
		return calls[len(calls)-1], nil
	}
	if err == nil {
		err = errors.New("the turn ended before the call")
	}
	return nil, err
}

func (c *Client) newTurn(options Options) (*turn, error) {
	t := &turn{Options: options, turns: c.turns, caller: c.Caller(), asking: map[string]context.CancelFunc{}}
	if options.Dir != "" {
		dir, err := filepath.Abs(options.Dir)
		if err != nil {
			return nil, fmt.Errorf("find %s: %w", options.Dir, err)
		}
		t.caller.Dir = []byte(dir)
	}
	return t, nil
}
