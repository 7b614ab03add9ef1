package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/view"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/screen"
)

func newModelsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:       "models [PROVIDER]",
		Short:     "List the models of a provider",
		Long:      "Ask a provider which models it has. A star marks the one that this terminal's next prompt gets.",
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: config.BuiltinProviders,
	}
	cmd.AddCommand(newModelsCheck(a))
	asJSON := jsonFlag(cmd)
	bare := cmd.Flags().Bool("names", false, "print only the names")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		models, err := dial(a, efrv1.NewModelServiceClient)
		if err != nil {
			return err
		}
		list, err := models.ListModels(cmd.Context(), &efrv1.ListModelsRequest{Caller: a.caller(), Provider: optional(args)})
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

func newModelsCheck(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [PROVIDER]",
		Short: "Hold a short real conversation with the model, and name what fails",
		Long: "Ask the model for a tool call, a reply to its result, a second prompt after a change of mode and a reviewer's\n" +
			"verdict. That is four requests. No tool runs, and no file of yours is sent.",
		Args: cobra.MaximumNArgs(1), ValidArgs: config.BuiltinProviders,
	}
	asJSON, settings := jsonFlag(cmd), &efrv1.Settings{}
	modelFlags(cmd, settings)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		models, err := dial(a, efrv1.NewModelServiceClient)
		if err != nil {
			return err
		}
		stream, err := models.CheckModel(cmd.Context(), &efrv1.CheckModelRequest{Caller: a.caller(), Provider: optional(args), Settings: settings})
		if err != nil {
			return err
		}
		var result error
		for step, err := range received(stream) {
			if err != nil {
				return err
			}
			verdict := "ok    "
			if step.Problem != "" {
				verdict, result = "failed", exitCode(exitFailure)
			}
			if *asJSON {
				result = cmp.Or(a.printJSON(view.ObjectOf(step)), result)
				continue
			}
			a.printf("%s  %s (%s)\n", verdict, step.Name, step.Model)
			if detail := cmp.Or(step.Problem, step.Note); detail != "" {
				a.printf("        %s\n", detail)
			}
		}
		return result
	}
	return cmd
}
