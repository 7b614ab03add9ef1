package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/tty"
	"github.com/efr-dev/efr/internal/cli/view"
	"github.com/efr-dev/efr/internal/screen"
)

var holdingWords = map[string]string{
	"undo":       "what efr undo needs to take turns back",
	"unused":     "old copies of files that no turn needs",
	"baseline":   "the projects' present files, from which a snapshot starts",
	"scratch":    "the conversations' $SCRATCH and /tmp",
	"caches":     "the sandbox's copies of the tools' caches",
	"quarantine": "files that calls made in protected places; remove them yourself",
	"log":        "the conversations; efr history delete removes one",

	"agent-copies": "wrapped agents' copies of your settings, plugins and transcripts",
	"agent-state":  "what only wrapped agents have; remove it yourself from secrets/agents",
}

func newCollectCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "gc", Short: "Show what efr keeps on disk, and free it", Args: cobra.NoArgs,
		Long: "Show what efr keeps on disk, by kind and project. With --yes, free all that does not stay.\nNo turn from before can then be undone.",
	}
	asJSON, request := jsonFlag(cmd), &efrv1.CollectRequest{}
	cmd.Flags().BoolVarP(&request.Free, "yes", "y", false, "free it")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := dial(a, efrv1.NewUndoServiceClient)
		if err != nil {
			return err
		}
		usage, err := client.Collect(cmd.Context(), request)
		if err != nil {
			return err
		}
		if *asJSON {
			return a.printJSON(view.ObjectOf(usage))
		}
		rows, freeable := [][]string{{"KIND", "SIZE", "STAYS", "PROJECT", "WHAT"}}, int64(0)
		for _, h := range usage.Holdings {
			stays := "yes"
			if !h.Stays {
				stays, freeable = "", freeable+h.Bytes
			}
			if h.Kind == "undo" && megabytes(h.Bytes) == megabytes(0) {
				continue // there is one for each project that was ever used
			}
			rows = append(rows, []string{h.Kind, megabytes(h.Bytes), stays, screen.Path(string(h.Project)), holdingWords[h.Kind]})
		}
		if err := a.printTable(rows); err != nil {
			return err
		}
		if request.Free {
			a.printf("Freed %s.\n", megabytes(usage.FreedBytes))
		} else {
			a.printf("efr gc --yes frees about %s. No turn from before can then be undone.\n", megabytes(freeable))
		}
		return nil
	}
	return cmd
}

func megabytes(size int64) string { return fmt.Sprintf("%.1f MB", float64(size)/1e6) }

func newHistoryDelete(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "delete CONVERSATION...", Short: "Delete conversations from the log, with their $SCRATCH", Args: cobra.MinimumNArgs(1)}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask at a terminal")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		turns, err := dial(a, efrv1.NewTurnServiceClient)
		if err != nil {
			return err
		}
		if !*yes && tty.Present() {
			if sure, err := a.confirm(cmd.Context(), "Delete "+plural(len(args), "conversation")+" for good?"); err != nil || !sure {
				return cmp.Or(err, errors.New("nothing was deleted"))
			}
		}
		deleted, err := turns.DeleteConversations(cmd.Context(), &efrv1.DeleteConversationsRequest{Conversations: args})
		for _, id := range deleted.GetConversations() {
			a.printf("deleted %s\n", id)
		}
		return err
	}
	return cmd
}
