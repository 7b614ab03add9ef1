package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/view"
)

func newCommandsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "commands", Short: "List the prompt commands and skills that , /NAME can use here", Args: cobra.NoArgs}
	asJSON, onlyNames := jsonFlag(cmd), cmd.Flags().Bool("names", false, "print only the names, one to a line")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		commands, err := a.promptCommands(cmd.Context())
		if err != nil {
			return err
		}
		objects, rows := []view.Object{}, [][]string{{"NAME", "DESCRIPTION"}}
		for _, command := range commands {
			objects = append(objects, view.ObjectOf(command))
			rows = append(rows, []string{"/" + command.Name, fmt.Sprintf("%.100s", command.Description)})
			if *onlyNames {
				a.printf("%s\n", command.Name)
			}
		}
		switch {
		case *onlyNames:
			return nil
		case *asJSON:
			return a.printJSON(objects)
		case len(commands) == 0:
			a.printf("There is no prompt command here. A file .agents/commands/NAME.md in the project makes one.\n")
			return nil
		}
		return a.printTable(rows)
	}
	return cmd
}

func (a *app) promptCommands(ctx context.Context) ([]*efrv1.PromptCommandEntry, error) {
	client, err := dial(a, efrv1.NewAgentServiceClient)
	if err != nil {
		return nil, err
	}
	list, err := client.ListPromptCommands(ctx, &efrv1.ListPromptCommandsRequest{Caller: a.caller()})
	return list.GetCommands(), err
}
