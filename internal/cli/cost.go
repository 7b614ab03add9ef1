package cli

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/view"
)

func newCostCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "cost", Short: "Sum what the models have cost, by day, project and model", Args: cobra.NoArgs}
	asJSON, days := jsonFlag(cmd), cmd.Flags().Uint32("days", 30, "how many days to count, with today; 0 for all")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := dial(a, efrv1.NewAgentServiceClient)
		if err != nil {
			return err
		}
		list, err := client.ListCosts(cmd.Context(), &efrv1.ListCostsRequest{Days: *days})
		switch {
		case err != nil:
			return err
		case *asJSON:
			objects := []view.Object{}
			for _, cost := range list.Costs {
				objects = append(objects, view.ObjectOf(cost))
			}
			return a.printJSON(objects)
		case len(list.Costs) == 0:
			a.printf("No model has been asked in this time.\n")
			return nil
		}
		return a.printCosts(list)
	}
	return cmd
}

func (a *app) printCosts(list *efrv1.ListCostsResponse) error {
	rows := [][]string{{"DAY", "PROJECT", "MODEL", "REQUESTS", "INPUT", "CACHED", "OUTPUT", "COST"}}
	total := &efrv1.Cost{}
	for _, cost := range list.Costs {
		rows = append(rows, []string{
			cost.Day, cmp.Or(cost.Project, "-"), cost.Model, strconv.FormatInt(cost.Requests, 10), strconv.FormatInt(cost.InputTokens, 10),
			fmt.Sprintf("%d%%", 100*cost.CachedTokens/max(cost.InputTokens, 1)), strconv.FormatInt(cost.OutputTokens, 10), costText(cost),
		})
		total.UnpricedRequests += cost.UnpricedRequests
		if cost.CostUsd != nil {
			total.CostUsd = new(total.GetCostUsd() + *cost.CostUsd)
		}
	}
	if err := a.printTable(rows); err != nil {
		return err
	}
	a.printf("\nIn all: %s. efr's table of prices is from %s.\n", costText(total), list.PricesDate)
	if total.UnpricedRequests > 0 {
		a.printf("Requests with no known price are not counted; a [prices.MODEL] table in config.toml gives one.\n")
	}
	return nil
}

func costText(cost *efrv1.Cost) string {
	switch {
	case cost.CostUsd == nil:
		return "unknown"
	case cost.UnpricedRequests > 0:
		return fmt.Sprintf("at least $%.4f", *cost.CostUsd)
	}
	return fmt.Sprintf("$%.4f", *cost.CostUsd)
}
