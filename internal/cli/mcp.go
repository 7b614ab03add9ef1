package cli

import (
	"fmt"
	"os"
	"syscall"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/efr-dev/efr/internal/connect"
)

func newMCPCommand(*app) *cobra.Command {
	serve := &cobra.Command{
		Use:   "serve",
		Short: "Offer the shell and file tools to another agent",
		Long: "Serve MCP on standard input and output. Every call passes the gate, and efr undo takes it back.\n" +
			"A question waits in efr approvals, and also goes to a client that can ask, unless it is local only.",
		Args: cobra.NoArgs,
	}
	settings := policyFlags(serve)
	serve.RunE = func(*cobra.Command, []string) error {
		// The server is part of the efrd program, as the MCP SDK would slow every start of efr.
		efrd, err := connect.FindDaemon()
		if err != nil {
			return err
		}
		encoded, err := protojson.Marshal(settings)
		if err != nil {
			return err
		}
		return fmt.Errorf("run %s: %w", efrd, syscall.Exec(efrd, []string{"efr", "mcp", string(encoded)}, os.Environ()))
	}
	cmd := &cobra.Command{Use: "mcp", Short: "Serve efr's tools over MCP"}
	cmd.AddCommand(serve)
	return cmd
}
