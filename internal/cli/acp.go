package cli

import "github.com/spf13/cobra"

func newACPCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "acp",
		Short: "Serve efr's agent to an editor",
		Long: "Serve the Agent Client Protocol on standard input and output, for Zed, JetBrains, Neovim and other editors.\n" +
			"Every call passes the gate, and efr undo takes a turn back. The flags say how a session starts.",
		Args: cobra.NoArgs,
	}
	settings := turnFlags(cmd)
	cmd.RunE = func(*cobra.Command, []string) error { return serveInDaemonProgram("acp", settings) }
	return cmd
}
