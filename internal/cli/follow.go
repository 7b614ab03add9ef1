package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/tty"
	"github.com/efr-dev/efr/internal/cli/view"
	"github.com/efr-dev/efr/internal/screen"
)

// followOptions say how a command shows a turn and treats its questions.
type followOptions struct {
	json, quiet bool
	// chosen is nil without --approvals.
	chosen *efrv1.Approvals
}

func followFlags(cmd *cobra.Command) *followOptions {
	options := &followOptions{}
	cmd.Flags().BoolVar(&options.json, "json", false, "print each event as a line of JSON")
	cmd.Flags().BoolVarP(&options.quiet, "quiet", "q", false, "print only the last reply")
	cmd.MarkFlagsMutuallyExclusive("json", "quiet")
	cmd.Flags().Func("approvals", "`what` a question does: wait for an answer, pause the turn, or deny", func(name string) error {
		approvals, known := map[string]efrv1.Approvals{
			"wait": efrv1.Approvals_APPROVALS_WAIT, "pause": efrv1.Approvals_APPROVALS_PAUSE, "deny": efrv1.Approvals_APPROVALS_UNSPECIFIED,
		}[name]
		if !known {
			return errors.New("choices: wait, pause, deny")
		}
		options.chosen = &approvals
		return nil
	})
	completeFlag(cmd, "approvals", func() []string { return []string{"wait", "pause", "deny"} })
	return options
}

func (o *followOptions) approvals(a *app) efrv1.Approvals {
	if o.chosen != nil {
		return *o.chosen
	}
	return a.approvals()
}

func (o *followOptions) view(lexer screen.Lexer) view.View {
	switch {
	case o.json:
		return &view.JSON{Out: os.Stdout}
	case o.quiet:
		return &view.Reply{Out: os.Stdout, Err: os.Stderr}
	}
	return view.NewText(os.Stdout, lexer)
}

// newSession takes over the signals, so that Ctrl+C cannot end efr between the start of a turn and the
// first event, and leave the turn running.
func (a *app) newSession(options *followOptions) (*view.Session, error) {
	turns, err := dial(a, efrv1.NewTurnServiceClient)
	if err != nil {
		return nil, err
	}
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	a.ownSignals()
	lexer := a.lexer()
	return &view.Session{
		Turns: turns, Caller: a.caller(), View: options.view(lexer), Lexer: lexer, Signals: signals,
		Command: a.commandDuringTurn, Background: a.background,
		Asks: tty.Present() && options.approvals(a) == efrv1.Approvals_APPROVALS_WAIT,
	}, nil
}

func (a *app) background(ctx context.Context, conversation string) (calls int, err error) {
	agent, err := dial(a, efrv1.NewAgentServiceClient)
	if err != nil {
		return 0, err
	}
	response, err := agent.Background(ctx, &efrv1.BackgroundRequest{Caller: a.caller(), Conversation: conversation})
	return int(response.GetCalls()), err
}

// follow is [app.followToEnd], and then hands over what the turn has left for the user.
func (a *app) follow(ctx context.Context, session *view.Session, stream view.Stream) error {
	if err := a.followToEnd(ctx, session, stream); err != nil || session.End == nil {
		return err
	}
	if _, isText := session.View.(*view.Text); isText && session.Asks {
		a.hintAtAuto(ctx, session.Outcome.InAuto)
	}
	if _, isJSON := session.View.(*view.JSON); !isJSON && session.Outcome.Suggestion != "" {
		a.offer(ctx, session, session.Outcome.Suggestion)
	}
	return nil
}

// followToEnd takes part in a turn to its end, and returns the error that gives its exit code.
func (a *app) followToEnd(ctx context.Context, session *view.Session, stream view.Stream) error {
	err := session.Follow(ctx, stream)
	if errors.Is(err, tty.ErrDetached) {
		a.warnf("the turn goes on; efr resume shows it again")
		return nil
	}
	switch {
	case err != nil:
		return err
	case session.Resumed && session.End == nil:
		if stream, err = watchFrom(ctx, session, session.Last.GetConversation(), session.Last.GetSeq()); err != nil {
			return err
		}
		return a.followToEnd(ctx, session, stream)
	case session.End.GetEnding() == efrv1.Ending_ENDING_INTERRUPTED:
		return exitCode(exitInterrupted)
	case session.End.GetEnding() == efrv1.Ending_ENDING_FAILED:
		return errors.New(session.End.GetError())
	case session.End == nil && len(session.Waiting()) > 0:
		return a.paused(session)
	}
	return nil
}

// watch follows the running turn of a conversation from a place in the log.
func (a *app) watch(ctx context.Context, session *view.Session, conversation string, after uint64) error {
	stream, err := watchFrom(ctx, session, conversation, after)
	if err != nil {
		return err
	}
	return a.follow(ctx, session, stream)
}

func watchFrom(ctx context.Context, session *view.Session, conversation string, after uint64) (view.Stream, error) {
	return session.Turns.Watch(ctx, &efrv1.WatchRequest{
		Caller: session.Caller, Conversation: conversation, After: after, Follow: efrv1.Follow_FOLLOW_TURN,
	})
}

func (a *app) paused(session *view.Session) error {
	_, isText := session.View.(*view.Text)
	for _, question := range session.Waiting() {
		if isText {
			fmt.Print(a.style().BriefQuestion(question, math.MaxInt))
		}
		a.warnf("the turn is paused; go on with efr approvals approve %[1]s, or reject %[1]s", question.GetId())
	}
	return exitCode(exitPaused)
}
