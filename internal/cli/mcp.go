package cli

import (
	"fmt"
	"os"
	"syscall"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/connect"
	"github.com/efr-dev/efr/internal/proctree"
	"github.com/efr-dev/efr/internal/rules"
)

func newMCPCommand(a *app) *cobra.Command {
	serve := &cobra.Command{
		Use:   "serve",
		Short: "Offer the shell and file tools to another agent",
		Long: "Serve MCP on standard input and output. Every call passes the gate, and efr undo takes it back.\n" +
			"A question waits in efr approvals list, and also goes to a client that can ask, unless it is local only.",
		Args: cobra.NoArgs,
	}
	settings := policyFlags(serve)
	serve.RunE = func(*cobra.Command, []string) error { return serveInDaemonProgram("mcp", settings) }
	cmd := &cobra.Command{Use: "mcp", Short: "Serve efr's tools over MCP, or take a project's servers"}
	cmd.AddCommand(serve, newMCPImportCommand(a))
	return cmd
}

// serveInDaemonProgram replaces this process by one of the servers in the efrd program, where they lie because
// their SDKs would slow every start of efr.
func serveInDaemonProgram(protocol string, settings *efrv1.Settings) error {
	efrd, err := connect.FindDaemon()
	if err != nil {
		return err
	}
	encoded, err := protojson.Marshal(settings)
	if err != nil {
		return err
	}
	return fmt.Errorf("run %s: %w", efrd, syscall.Exec(efrd, []string{"efr", protocol, string(encoded)}, withParentsPlaces(os.Environ())))
}

// withParentsPlaces adds the variables that say where efr's files lie, from the environment of the agent that
// has started this. Codex passes few on, and efrd would then go without the user's rules.
func withParentsPlaces(env []string) []string {
	home, _ := rules.LookupEnv(env, "HOME")
	parents := proctree.Environ(os.Getppid()) // with none, efrd refuses a client that has another config
	if theirs, _ := rules.LookupEnv(parents, "HOME"); theirs != home {
		return env
	}
	for _, name := range []string{"EFR_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"} {
		_, given := rules.LookupEnv(env, name)
		if value, set := rules.LookupEnv(parents, name); set && !given {
			env = append(env, name+"="+value)
		}
	}
	return env
}
