package mcpserve

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/efr-dev/efr/api/efr/client"
	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/screen"
)

// canElicit reports whether the client shows forms. One that names no mode does.
func canElicit(req *mcp.CallToolRequest) bool {
	can := req.ClientCapabilities()
	return can != nil && can.Elicitation != nil && (can.Elicitation.Form != nil || can.Elicitation.URL == nil)
}

// elicitation is a form with one field and no default. A client may accept an empty form with nobody asked.
func elicitation(q *efrv1.Question) *mcp.ElicitParams {
	return &mcp.ElicitParams{
		Mode:            "form",
		Message:         "efr asks whether this may run:\n" + screen.Style{}.BriefQuestion(q, math.MaxInt),
		RequestedSchema: json.RawMessage(`{"type":"object","properties":{"approve":{"type":"boolean","title":"Run it"}},"required":["approve"]}`),
	}
}

func answerOf(result *mcp.ElicitResult) client.Answer {
	if result != nil && result.Action == "accept" && result.Content["approve"] == true {
		return client.Yes().Relayed()
	}
	return client.No("").Relayed()
}

// elicit asks a client of an older protocol, and withdraws the form if the user answers elsewhere.
func elicit(ctx context.Context, req *mcp.CallToolRequest, q question) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(q.ctx, cancel)()
	result, err := req.Session.Elicit(ctx, elicitation(q.Question))
	if err == nil {
		q.answer <- answerOf(result)
		return
	}
	if ctx.Err() == nil {
		announce(ctx, req, q)
	}
	q.answer <- client.Leave()
}

// announce says where a question waits that the client does not get.
func announce(ctx context.Context, req *mcp.CallToolRequest, q question) {
	message := fmt.Sprintf("waiting for the user to run efr approvals approve %[1]s, or efr approvals reject %[1]s", q.GetId())
	fmt.Fprintln(os.Stderr, "efr: "+message)
	if token := req.Params.GetProgressToken(); token != nil {
		// The question waits in efr approvals whether or not the client hears of it.
		_ = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Message: message})
	}
}
