package cli

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/view"
	"github.com/efr-dev/efr/internal/screen"
)

func newHistoryCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "history", Short: "List conversations, the latest first", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	limit := cmd.Flags().Uint32P("limit", "n", 0, "list only this many")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		turns, err := dial(a, efrv1.NewTurnServiceClient)
		if err != nil {
			return err
		}
		list, err := turns.ListConversations(cmd.Context(), &efrv1.ListConversationsRequest{Caller: a.caller(), Limit: *limit})
		switch {
		case err != nil:
			return err
		case *asJSON:
			return a.printJSON(objectsOf(list.GetConversations()))
		case len(list.GetConversations()) == 0:
			a.printf("There is no conversation yet.\n")
			return nil
		}
		rows := [][]string{{"ID", "UPDATED", "TURNS", "STATE", "DIRECTORY", "TITLE"}}
		for _, conversation := range list.GetConversations() {
			rows = append(rows, conversationRow(conversation))
		}
		return a.printTable(rows)
	}
	cmd.AddCommand(newHistoryShow(a), newHistorySearch(a), newHistoryDelete(a), newExportCommand(a,
		"export [CONVERSATION]", "Write a conversation with its manifest as JSON", cobra.MaximumNArgs(1),
		func(id string) *efrv1.ExportRequest { return &efrv1.ExportRequest{Conversation: id} }))
	return cmd
}

func conversationRow(c *efrv1.Conversation) []string {
	return []string{c.GetId(), moment(c.GetUpdated().AsTime()), strconv.Itoa(int(c.GetTurns())), conversationState(c), screen.Path(c.GetDir()), c.GetTitle()}
}

func conversationState(c *efrv1.Conversation) string {
	switch {
	case c.GetWaiting():
		return "asks"
	case c.GetRunning():
		return "runs"
	case c.GetCurrent():
		return "here"
	}
	return ""
}

// moment writes a time of today without its date.
func moment(at time.Time) string {
	at = at.Local()
	if at.Format(time.DateOnly) == time.Now().Format(time.DateOnly) {
		return at.Format(time.TimeOnly)
	}
	return at.Format("2006-01-02 15:04")
}

func newHistoryShow(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "show [CONVERSATION]", Short: "Print a conversation, by default this terminal's", Args: cobra.MaximumNArgs(1)}
	cmd.ValidArgsFunction = a.completeConversation
	options := &followOptions{}
	cmd.Flags().BoolVar(&options.json, "json", false, "print each event as a line of JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		turns, err := dial(a, efrv1.NewTurnServiceClient)
		if err != nil {
			return err
		}
		return replay(cmd.Context(), &view.Session{Turns: turns, Caller: a.caller(), View: options.view(a.lexer())}, optional(args), 0)
	}
	return cmd
}

// optional returns the one argument that a command may have.
func optional(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}

// replay shows the last turns of a conversation, or all with 0, and asks nothing.
func replay(ctx context.Context, session *view.Session, conversation string, lastTurns uint32) error {
	if text, ok := session.View.(*view.Text); ok {
		text.Prompts = true
	}
	stream, err := session.Turns.Watch(ctx, &efrv1.WatchRequest{Caller: session.Caller, Conversation: conversation, LastTurns: lastTurns})
	if err != nil {
		return err
	}
	for event, err := range received(stream) {
		if err != nil {
			return errors.Join(err, session.Flush())
		}
		session.Take(event)
	}
	return session.Flush()
}
