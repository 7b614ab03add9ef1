package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

func newHistorySearch(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "search TEXT", Short: "Find a text in prompts, replies, calls and results, the latest first", Args: cobra.MinimumNArgs(1)}
	asJSON := jsonFlag(cmd)
	limit := cmd.Flags().Uint32P("limit", "n", 50, "list only this many matches, or all with 0")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		turns, err := dial(a, efrv1.NewTurnServiceClient)
		if err != nil {
			return err
		}
		text := strings.Join(args, " ")
		stream, err := turns.Search(cmd.Context(), &efrv1.SearchRequest{Text: text, Limit: *limit})
		if err != nil {
			return err
		}
		var matches []*efrv1.Match
		rows := [][]string{{"CONVERSATION", "TURN", "TIME", "IN", "TEXT"}}
		for match, err := range received(stream) {
			if err != nil {
				return err
			}
			matches = append(matches, match)
			rows = append(rows, []string{match.Conversation, strconv.FormatUint(match.Turn, 10), moment(match.Time.AsTime()), match.Kind, match.Excerpt})
		}
		switch {
		case *asJSON:
			return a.printJSON(objectsOf(matches))
		case len(matches) == 0:
			return fmt.Errorf("no conversation holds %q", text)
		}
		return a.printTable(rows)
	}
	return cmd
}
