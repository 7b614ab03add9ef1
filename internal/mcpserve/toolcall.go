package mcpserve

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/status"

	"github.com/efr-dev/efr/api/efr/client"
	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// A toolCall is one tool call on its way through the gate. It can outlast the request that started it: from
// protocol 2026-07-28 on, a server asks by ending the request, and the client sends it again with the
// answer.
type toolCall struct {
	cancel    context.CancelFunc
	questions chan question
	done      chan *mcp.CallToolResult
	// asked is the question that the client was sent away with.
	asked question
}

// question waits for an answer until its context ends.
type question struct {
	*efrv1.Question
	ctx    context.Context
	answer chan client.Answer
}

// retriesWithAnswer is the first protocol in which a server sends no requests of its own.
const retriesWithAnswer = "2026-07-28"

// inputKey names the one input that a result asks for.
const inputKey = "approval"

func (g *gateway) handle(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	c := g.callFor(ctx, req.Params)
	if c == nil {
		return textResult("no question of this call waits; make the call again", true), nil
	}
	for {
		select {
		case result := <-c.done:
			return result, nil
		case <-ctx.Done():
			c.cancel()
			return nil, ctx.Err()
		case q := <-c.questions:
			switch {
			case q.GetRuling().GetLocalOnly() || !canElicit(req):
				announce(ctx, req, q)
				q.answer <- client.Leave()
			case req.ProtocolVersion() >= retriesWithAnswer:
				c.asked = q
				g.suspended.Store(q.GetId(), c)
				return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{inputKey: elicitation(q.Question)}, RequestState: q.GetId()}, nil
			default:
				go elicit(ctx, req, q)
			}
		}
	}
}

// callFor starts a request's call, or hands the answer to the one that the request comes back for.
func (g *gateway) callFor(ctx context.Context, params *mcp.CallToolParamsRaw) *toolCall {
	if params.RequestState == "" {
		return g.start(ctx, params)
	}
	stored, _ := g.suspended.LoadAndDelete(params.RequestState)
	c, found := stored.(*toolCall)
	if found {
		result, _ := params.InputResponses[inputKey].(*mcp.ElicitResult)
		c.asked.answer <- answerOf(result)
	}
	return c
}

func (g *gateway) start(ctx context.Context, params *mcp.CallToolParamsRaw) *toolCall {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	c := &toolCall{cancel: cancel, questions: make(chan question), done: make(chan *mcp.CallToolResult, 1)}
	go func() {
		defer cancel()
		var notes []string
		input := json.RawMessage(cmp.Or(string(params.Arguments), "{}"))
		finished, err := g.efr.Call(ctx, params.Name, input, client.Options{
			Settings: g.settings,
			Approve:  c.approve,
			OnEvent:  func(event *efrv1.Event) { notes = append(notes, event.GetTurnStarted().GetNotes()...) },
		})
		if err != nil {
			c.done <- textResult("efr could not run the call: "+status.Convert(err).Message(), true)
			return
		}
		g.tellOnce.Do(func() {
			for _, note := range notes {
				fmt.Fprintf(os.Stderr, "efr: %q\n", note)
			}
		})
		c.done <- textResult(finished.GetResult(), finished.GetOutcome() != efrv1.Outcome_OUTCOME_OK)
	}()
	return c
}

// approve hands a question to the request that waits for the call.
func (c *toolCall) approve(ctx context.Context, asked *efrv1.Question) client.Answer {
	q := question{Question: asked, ctx: ctx, answer: make(chan client.Answer, 1)}
	select {
	case c.questions <- q:
	case <-ctx.Done():
	}
	select {
	case answer := <-q.answer:
		return answer
	case <-ctx.Done():
		return client.Leave()
	}
}

func textResult(text string, failed bool) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, IsError: failed}
}
