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
		rows := [][]string{{"ID", "UPDATED", "TURNS", "STATE", "DIRECTORY", "FIRST PROMPT"}}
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
	state := ""
	switch {
	case c.GetWaiting():
		state = "asks"
	case c.GetRunning():
		state = "runs"
	case c.GetCurrent():
		state = "here"
	}
	return []string{c.GetId(), moment(c.GetUpdated().AsTime()), strconv.Itoa(int(c.GetTurns())), state, screen.Path(c.GetDir()), c.GetTitle()}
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
	options := &followOptions{}
	cmd.Flags().BoolVar(&options.json, "json", false, "print each event as a line of JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		turns, err := dial(a, efrv1.NewTurnServiceClient)
		if err != nil {
			return err
		}
		return replay(cmd.Context(), &view.Session{Turns: turns, Caller: a.caller(), View: options.view()}, optional(args), 0)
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

func newResumeCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume [CONVERSATION]",
		Short: "Go on with a conversation here, and follow its running turn",
		Long:  "Go on with a conversation in this terminal, and follow its running turn. The default is this terminal's, or else this project's latest.",
		Args:  cobra.MaximumNArgs(1),
	}
	options := followFlags(cmd)
	lastTurns := cmd.Flags().Uint32P("turns", "n", 1, "show this many of the last turns, or all with 0")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		session, err := a.newSession(options)
		if err != nil {
			return err
		}
		attached, err := session.Turns.Attach(cmd.Context(), &efrv1.AttachRequest{Caller: session.Caller, Conversation: optional(args)})
		if err != nil {
			return err
		}
		id := attached.GetConversation().GetId()
		if err := replay(cmd.Context(), session, id, *lastTurns); err != nil {
			return err
		}
		// How an earlier turn ended has been shown, and is not how this command ends.
		session.End = nil
		return a.watch(cmd.Context(), session, id, session.Last.GetSeq())
	}
	return cmd
}
