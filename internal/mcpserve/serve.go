// Package mcpserve offers efr's shell and file tools to another agent, as an MCP server on standard
// input and output. It is one more client of efrd's API and decides nothing itself.
//
// efr mcp serve runs it inside the efrd program, which keeps the MCP SDK out of efr's start-up.
package mcpserve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/efr-dev/efr/api/efr/client"
	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/buildinfo"
)

const instructions = "These tools pass the user's permission gate. A denied call says why: do not try to get round it. " +
	"A call may wait until the user answers a question. The user can take changes back with efr undo."

// Main serves one client and returns the exit code. Its one argument is an efrv1.Settings as JSON.
func Main(args []string) int {
	settings := &efrv1.Settings{}
	if len(args) != 1 || protojson.Unmarshal([]byte(args[0]), settings) != nil {
		fmt.Fprintln(os.Stderr, "efrd: run this as efr mcp serve")
		return 2
	}
	if err := serve(context.Background(), settings); err != nil {
		fmt.Fprintln(os.Stderr, "efr: "+status.Convert(err).Message())
		return 1
	}
	return 0
}

// gateway passes one client's calls to efrd, as one conversation.
type gateway struct {
	efr      *client.Client
	settings *efrv1.Settings
	// suspended holds, by question, the calls that wait for the client to come back with an answer.
	suspended sync.Map
	// tellOnce logs how turns start, such as that auto is not available, for the first call alone.
	tellOnce sync.Once
}

func serve(ctx context.Context, settings *efrv1.Settings) error {
	efr, err := client.New()
	if err != nil {
		return err
	}
	defer efr.Close()
	list, err := efrv1.NewTurnServiceClient(efr.Conn()).ListTools(ctx, &efrv1.ListToolsRequest{Caller: efr.Caller()})
	if err != nil {
		return err
	}
	g := &gateway{efr: efr, settings: settings}
	server := mcp.NewServer(&mcp.Implementation{Name: "efr", Version: buildinfo.Version}, &mcp.ServerOptions{Instructions: instructions})
	for _, tool := range list.GetTools() {
		server.AddTool(&mcp.Tool{
			Name:        tool.GetName(),
			Description: tool.GetDescription(),
			InputSchema: json.RawMessage(tool.GetSchema()),
			Annotations: &mcp.ToolAnnotations{ReadOnlyHint: tool.GetName() == "read_file"},
		}, g.handle)
	}
	if err := server.Run(ctx, &mcp.StdioTransport{}); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("serve MCP: %w", err)
	}
	return nil
}
