package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/tty"
	"github.com/efr-dev/efr/internal/cli/view"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/screen"
)

func newResumeCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume [CONVERSATION]",
		Short: "Go on with a conversation here, and follow its running turn",
		Long:  "Go on with a conversation in this terminal, and follow its running turn. The default is this terminal's, or else this project's latest.",
		Args:  cobra.MaximumNArgs(1), ValidArgsFunction: a.completeConversation,
	}
	options := followFlags(cmd)
	lastTurns := cmd.Flags().Uint32P("turns", "n", 1, "show this many of the last turns, or all with 0")
	picks := cmd.Flags().Bool("pick", false, "choose from a list, unless this terminal's turn is still running")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		ctx, id := cmd.Context(), optional(args)
		if id == "" && *picks && tty.Present() {
			if id, err = a.pickConversation(ctx); err != nil {
				return err
			}
		}
		session, err := a.newSession(options)
		if err != nil {
			return err
		}
		attached, err := session.Turns.Attach(ctx, &efrv1.AttachRequest{Caller: session.Caller, Conversation: id})
		if err != nil {
			return err
		}
		conversation := attached.GetConversation()
		id = conversation.GetId()
		// A turn that ended long ago must not pass for one that has just run.
		isOver := !conversation.GetRunning() && !conversation.GetWaiting()
		if _, isText := session.View.(*view.Text); isText && isOver && a.style().Color {
			fmt.Print(screen.Labelled("", "this terminal now goes on with: "+conversation.GetTitle(), a.style().Dim, screen.Width(os.Stdout)))
		}
		if err := replay(ctx, session, id, *lastTurns); err != nil {
			return err
		}
		// How an earlier turn ended has been shown, and is not how this command ends.
		session.End = nil
		return a.watch(ctx, session, id, session.Last.GetSeq())
	}
	return cmd
}

// nearConversations lists the latest conversations, those of the current work tree or directory first.
func (a *app) nearConversations(ctx context.Context, limit uint32) ([]*efrv1.Conversation, error) {
	turns, err := dial(a, efrv1.NewTurnServiceClient)
	if err != nil {
		return nil, err
	}
	caller := a.caller()
	response, err := turns.ListConversations(ctx, &efrv1.ListConversationsRequest{Caller: caller, Limit: limit})
	root := workTree(string(caller.GetDir()))
	inWorkTree := hasRepository(root)
	var near, far []*efrv1.Conversation
	for _, c := range response.GetConversations() {
		if c.GetDir() == root || (inWorkTree && rules.Within(c.GetDir(), root)) {
			near = append(near, c)
		} else {
			far = append(far, c)
		}
	}
	return append(near, far...), err
}

// pickConversation returns "" where there is nothing to choose.
func (a *app) pickConversation(ctx context.Context) (id string, err error) {
	list, err := a.nearConversations(ctx, 1000)
	isBusyHere := func(c *efrv1.Conversation) bool { return c.GetCurrent() && (c.GetRunning() || c.GetWaiting()) }
	switch {
	case err != nil, len(list) == 0, slices.ContainsFunc(list, isBusyHere):
		return "", err
	case len(list) == 1:
		return list[0].GetId(), nil
	}
	items := make([]string, len(list))
	for i, c := range list {
		items[i] = conversationLabel(c)
	}
	chosen, err := a.pick(ctx, "Resume", items)
	return list[chosen].GetId(), err
}

// pick lets the user choose one of some items, and returns its index.
func (*app) pick(ctx context.Context, title string, items []string) (int, error) {
	terminal, err := tty.Open()
	if err != nil {
		return 0, err
	}
	defer terminal.Close()
	return terminal.Pick(ctx, screen.Line(title), items)
}

func (a *app) completeConversation(cmd *cobra.Command, args []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		list, _ := a.nearConversations(cmd.Context(), 30) // completion has no way to show an error
		for _, c := range list {
			ids = append(ids, cobra.CompletionWithDesc(c.GetId(), screen.Line(conversationLabel(c))))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

func conversationLabel(c *efrv1.Conversation) string {
	label := fmt.Sprintf("%4s  %s · %s", age(time.Since(c.GetUpdated().AsTime())), c.GetTitle(), screen.Path(c.GetDir()))
	if state := conversationState(c); state != "" {
		label += " · " + state
	}
	return label
}

// age words a time that has passed in its largest unit.
func age(passed time.Duration) string {
	switch {
	case passed < time.Minute:
		return "now"
	case passed < time.Hour:
		return fmt.Sprintf("%dm", int(passed.Minutes()))
	case passed < 24*time.Hour:
		return fmt.Sprintf("%dh", int(passed.Hours()))
	}
	return fmt.Sprintf("%dd", int(passed.Hours()/24))
}
