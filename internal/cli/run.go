package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/tty"
)

// The exit codes of efr run that are not the line's own.
const (
	exitRunFailed  = 125
	exitRunRefused = 126
)

func newRunCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "run [flags] -- LINE", Short: "Put one command line through the gate, with no model", Args: cobra.MinimumNArgs(1),
		Long: "Put one command line through the gate, with no model. One argument is a line, and several are its words.\n" +
			"The exit code is the line's; 126 if it was denied or not approved, and 125 if efr itself failed.",
	}
	cmd.Flags().SetInterspersed(false)
	settings := policyFlags(cmd)
	yes := cmd.Flags().Bool("yes", false, "answer yes if the line asks; a host that it reaches later still asks")
	needs := cmd.Flags().String("needs", "", "what the line needs beyond the sandbox, as the `JSON` that a hint of efr's gives")
	ticket := cmd.Flags().String("ticket", "", "the `id` under which efr hook claude has decided the line")
	failsWith(cmd, exitRunFailed)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		line := commandLine(args)
		if !utf8.ValidString(line) {
			return errors.New(`the line is not UTF-8; write other bytes as $'\xff'`)
		}
		start := &efrv1.RunStart{Caller: a.caller(), Settings: settings, Approvals: a.approvals(), Line: line, Ticket: *ticket, Needs: *needs}
		return a.runLine(cmd.Context(), start, *yes)
	}
	return cmd
}

// lineRun is a line on its way through the gate, and then running.
type lineRun struct {
	*app
	stream  grpc.BidiStreamingClient[efrv1.RunRequest, efrv1.RunResponse]
	streams *runStreams
	// abort gives the line up, with the error that efr ends with.
	abort context.CancelCauseFunc
	// yes says that the user has approved the line beforehand.
	yes bool
	// wraps says that a program has the screen, on which efr draws nothing. Its lines wait in unsaid.
	wraps  bool
	unsaid []string

	mu       sync.Mutex
	started  bool
	prompts  sync.WaitGroup
	withdraw context.CancelFunc
	finished *efrv1.CallFinished
}

func (a *app) runLine(ctx context.Context, start *efrv1.RunStart, yes bool) error {
	client, err := dial(a, efrv1.NewRunServiceClient)
	if err != nil {
		return err
	}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	r := &lineRun{app: a, abort: abort, yes: yes, wraps: len(start.Wrap) > 0, streams: describeStreams(start), withdraw: func() {}}
	defer func() {
		r.streams.restore()
		for _, line := range r.unsaid {
			a.warnf("%s", line)
		}
	}()
	if yes {
		start.Approvals = efrv1.Approvals_APPROVALS_WAIT
	}
	if r.stream, err = client.Run(ctx); err != nil {
		return err
	}
	r.send(&efrv1.RunRequest{Kind: &efrv1.RunRequest_Start{Start: start}})
	if start.NullStdin {
		r.sendInput(nil) // for an efrd that does not know the field
	}
	go r.relaySignals()

	defer r.endPrompt()
	for response, err := range received(r.stream) {
		if err == nil {
			err = r.take(ctx, response)
		}
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			return err
		}
	}
	return r.result()
}

// send leaves a failure to the receiving side, which learns its cause.
func (r *lineRun) send(request *efrv1.RunRequest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = r.stream.Send(request)
}

func (r *lineRun) sendInput(data []byte) {
	r.send(&efrv1.RunRequest{Kind: &efrv1.RunRequest_Stdin{Stdin: data}})
}

func (r *lineRun) relaySignals() {
	signals := make(chan os.Signal, 8)
	relayed := []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}
	if r.streams.screen != nil {
		relayed = append(relayed, syscall.SIGWINCH)
	}
	signal.Notify(signals, slices.DeleteFunc(relayed, signal.Ignored)...)
	r.ownSignals()
	for caught := range signals {
		r.mu.Lock()
		started := r.started
		r.mu.Unlock()
		switch number := caught.(syscall.Signal); {
		case number == syscall.SIGWINCH:
			if size := r.streams.size(); size != nil {
				r.send(&efrv1.RunRequest{Kind: &efrv1.RunRequest_Resize{Resize: size}})
			}
		case started:
			r.send(&efrv1.RunRequest{Kind: &efrv1.RunRequest_Signal{Signal: int32(number)}})
		default:
			r.abort(exitCode(128 + int(number)))
		}
	}
}

func (r *lineRun) take(ctx context.Context, response *efrv1.RunResponse) (err error) {
	switch kind := response.Kind.(type) {
	case *efrv1.RunResponse_Stdout:
		r.begin()
		_, err = os.Stdout.Write(kind.Stdout)
	case *efrv1.RunResponse_Stderr:
		r.begin()
		_, err = os.Stderr.Write(kind.Stderr)
	case *efrv1.RunResponse_Screen:
		r.begin()
		text, stopped := kind.Screen, false
		if r.wraps {
			text, stopped = withoutStoppedMark(text)
		}
		_, err = r.streams.screen.Write(text)
		if stopped {
			r.suspend()
		}
	case *efrv1.RunResponse_StdinTaken:
		select {
		case <-r.streams.inFlight:
		default: // the line break after a stop took no token
		}
	case *efrv1.RunResponse_Event:
		r.show(ctx, kind.Event)
	}
	return err
}

// begin hands the streams to the line. Its first output may overtake the event of its start.
func (r *lineRun) begin() {
	if r.started { // only this goroutine writes it
		return
	}
	r.endPrompt()
	r.mu.Lock()
	r.started = true
	r.mu.Unlock()
	r.streams.connect(r.sendInput)
}

func (r *lineRun) show(ctx context.Context, event *efrv1.Event) {
	switch kind := event.Kind.(type) {
	case *efrv1.Event_TurnStarted:
		r.say(kind.TurnStarted.Notes...)
	case *efrv1.Event_Notice:
		r.say(kind.Notice.Text)
	case *efrv1.Event_Question:
		if !r.wraps || !r.started {
			r.prompt(ctx, func(ctx context.Context) error { return r.answer(ctx, kind.Question) })
		}
	case *efrv1.Event_PasswordPrompt:
		r.prompt(ctx, func(ctx context.Context) error { return r.typePassword(ctx, kind.PasswordPrompt) })
	case *efrv1.Event_Answered:
		r.endPrompt()
	case *efrv1.Event_CallStarted:
		r.begin()
	case *efrv1.Event_CallFinished:
		r.finished = kind.CallFinished
	case *efrv1.Event_TurnEnded:
		// A script's standard error is the line's own, but for what its user must know.
		r.say(slices.DeleteFunc(kind.TurnEnded.Notes, func(note string) bool {
			return note == kind.TurnEnded.Changes && !r.streams.stderrIsTerminal
		})...)
	}
}

func (r *lineRun) say(lines ...string) {
	if r.wraps && r.started {
		r.unsaid = append(r.unsaid, lines...)
		return
	}
	if len(lines) > 0 {
		r.endPrompt()
		defer r.streams.lend()()
	}
	for _, line := range lines {
		r.warnf("%s", line)
	}
}

// prompt lends the terminal to a question, until that is answered here or elsewhere.
func (r *lineRun) prompt(ctx context.Context, ask func(context.Context) error) {
	r.endPrompt()
	ctx, r.withdraw = context.WithCancel(ctx)
	r.prompts.Go(func() {
		defer r.streams.lend()()
		if err := ask(ctx); errors.Is(err, tty.ErrDetached) {
			r.abort(exitCode(exitRunRefused))
		} else if err != nil && ctx.Err() == nil {
			r.abort(err)
		}
	})
}

// answer asks the user, unless --yes has answered for them or there is no terminal to ask.
func (r *lineRun) answer(ctx context.Context, question *efrv1.Question) error {
	request := &efrv1.AnswerRequest{Caller: r.caller(), QuestionId: question.Id, Answer: efrv1.Answer_ANSWER_NO}
	if r.yes && question.Host == "" {
		request.Answer = efrv1.Answer_ANSWER_YES
	} else if tty.Present() {
		return r.ask(ctx, question)
	}
	turns, err := dial(r.app, efrv1.NewTurnServiceClient)
	if err == nil {
		_, err = turns.Answer(ctx, request)
	}
	return err
}

func (r *lineRun) endPrompt() {
	r.withdraw()
	r.prompts.Wait()
}

func (r *lineRun) typePassword(ctx context.Context, prompt *efrv1.PasswordPrompt) error {
	turns, err := dial(r.app, efrv1.NewTurnServiceClient)
	if err != nil {
		return err
	}
	terminal, err := tty.Open()
	if err != nil {
		return err
	}
	defer terminal.Close()
	text, err := terminal.Password(ctx, prompt)
	if err == nil {
		_, err = turns.TypePassword(ctx, &efrv1.TypePasswordRequest{CallId: prompt.CallId, Text: text})
	}
	return err
}

func (r *lineRun) result() error {
	switch outcome, code := r.finished.GetOutcome(), int(r.finished.GetExitCode()); {
	case outcome == efrv1.Outcome_OUTCOME_OK:
		return nil
	case outcome == efrv1.Outcome_OUTCOME_DENIED, outcome == efrv1.Outcome_OUTCOME_REFUSED:
		return withCode(exitRunRefused, errors.New(r.finished.Result))
	case outcome == efrv1.Outcome_OUTCOME_FAILED && code != 0:
		return exitCode(code)
	case outcome == efrv1.Outcome_OUTCOME_FAILED, outcome == efrv1.Outcome_OUTCOME_BROKEN:
		return errors.New(r.finished.Result)
	}
	return errors.New("efrd stopped before the line had ended")
}
