package cli

import (
	"github.com/spf13/cobra"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/screen"
	"github.com/efr-dev/efr/internal/config"
)

func newModelsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:       "models [PROVIDER]",
		Short:     "List the models of a provider",
		Long:      "Ask a provider which models it has. A star marks the one that this terminal's next prompt gets.",
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: config.BuiltinProviders,
	}
	asJSON := jsonFlag(cmd)
	bare := cmd.Flags().Bool("names", false, "print only the names")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		models, err := dial(a, efrv1.NewModelServiceClient)
		if err != nil {
			return err
		}
		list, err := models.ListModels(cmd.Context(), &efrv1.ListModelsRequest{Caller: a.caller(), Provider: namedProvider(args)})
		if err != nil {
			return err
		}
		if *asJSON {
			return a.printJSON(struct {
				Provider string   `json:"provider"`
				Current  string   `json:"current"`
				Models   []string `json:"models"`
			}{list.GetProvider(), list.GetCurrent(), append([]string{}, list.GetNames()...)})
		}
		if len(list.GetNames()) == 0 {
			a.warnf("%s lists no models", list.GetProvider())
		}
		for _, name := range list.GetNames() {
			mark := "  "
			if *bare {
				mark = ""
			} else if name == list.GetCurrent() {
				mark = "* "
			}
			a.printf("%s%s\n", mark, screen.Line(name))
		}
		return nil
	}
	return cmd
}
