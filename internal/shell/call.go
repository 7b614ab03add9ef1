package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/efr-dev/efr/internal/proxy"
	"github.com/efr-dev/efr/internal/redact"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox"
)

// grace is how long a program that is told to end has to remove its lock files.
const grace = 500 * time.Millisecond

// Command is one command line to run.
type Command struct {
	// Program is the absolute path of the shell.
	Program string
	Line    string
	// Argv, if set, is started in place of the shell and the line.
	Argv   []string
	State  State
	Bounds Bounds
	// Timeout does not count the time in which the call waits for a person. 0 means none.
	Timeout time.Duration
	// JobAfter, if set, lets the call go on as a job: after so long if it has no Timeout, or at [Manager.Detach].
	JobAfter time.Duration
	// Input, if set, is what a call without Streams reads.
	Input io.Reader
	// MaxBytes bounds [Outcome.Output].
	MaxBytes int
	// Live, if set, gets the output as it comes.
	Live io.Writer
	// Password, if set, asks the user when the line prompts for one on its terminal.
	Password func(ctx context.Context, prompt string, echo bool) ([]byte, error)
	// Streams, if set, are a caller's own. Such a call leaves the session's record as it is.
	Streams *Streams
	// Unrecorded says that no copy is kept of what goes to Streams.
	Unrecorded bool
}

// Outcome is how a call ended.
type Outcome struct {
	sandbox.Exit
	// Output is clean text: all of it, or its head and tail and the name of a file that holds more.
	Output string
	// Cut says why efr ended the line, and is nil if it ended by itself.
	Cut error
	// Notes tell what the output may not: a refused host, a failure that the sandbox caused.
	Notes []string
	// Detached is all that is set for a call that goes on as a job.
	Detached *Job
}

// The reasons, beside the end of its context, for which a call is cut.
var (
	ErrTimeout  = errors.New("timed out")
	errKeyboard = errors.New("it waits for keys, and nobody types here; use its non-interactive form, or start it with background and type with the jobs tool")
)

// Run runs a line to its end, and ends it with all its processes when ctx ends. An error is efr's own.
func (s *Session) Run(ctx context.Context, call Command) (Outcome, error) {
	if call.JobAfter > 0 && ctx.Err() == nil {
		return s.runDetachable(ctx, call)
	}
	run, err := s.launch(ctx, call, false)
	if err != nil {
		return Outcome{}, err
	}
	return run.wait()
}

// running is a call between its start and its end.
type running struct {
	session *Session
	call    Command
	ctx     context.Context
	cut     context.CancelCauseFunc
	clock   *clock
	output  *capture
	// sink leads to output.
	sink    io.WriteCloser
	wiring  *wiring
	state   *stateChannel
	process *Process
	// screen is nil unless the call began as a job.
	screen *screen
	// detach asks the call to go on as a job, and detached says that it has.
	detach   chan struct{}
	detached atomic.Bool
}

func (s *Session) launch(ctx context.Context, call Command, background bool) (*running, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	r := &running{session: s, call: call, output: newCapture(call.MaxBytes, s.newSpill), detach: make(chan struct{}, 1)}
	r.ctx, r.cut = context.WithCancelCause(ctx)
	if call.Timeout > 0 {
		r.clock = startClock(call.Timeout, func() { r.cut(fmt.Errorf("%w after %s", ErrTimeout, call.Timeout)) })
	} else {
		r.clock = startClock(call.JobAfter, r.askToDetach)
	}
	if decide := call.Bounds.Proxy.Decide; decide != nil {
		r.call.Bounds.Proxy.Decide = func(ctx context.Context, hostPort string) proxy.Verdict {
			defer r.clock.pause()()
			return decide(ctx, hostPort)
		}
	}
	if terms := call.Bounds.Lend; terms != nil {
		untimed := *terms
		untimed.Password = func(ctx context.Context, prompt string, echo bool) ([]byte, error) {
			defer r.clock.pause()()
			return terms.Password(ctx, prompt, echo)
		}
		r.call.Bounds.Lend = &untimed
	}
	if err := r.start(background); err != nil {
		r.close()
		return nil, err
	}
	context.AfterFunc(r.ctx, r.terminate)
	r.wiring.pump(r.ctx, r.process)
	if t := r.wiring.terminal; t != nil && !t.Raw {
		go r.answerReads(t)
	}
	return r, nil
}

func (r *running) start(background bool) (err error) {
	call := r.call
	// Long output lands in $SCRATCH, which the sandbox reads, so secrets are hidden on the way there.
	hidden := redact.NewRedactor(nil, call.State.Env)
	if call.Bounds.Placement == rules.InSandbox {
		hidden = redact.NewRedactor(nil, call.Bounds.Env) // its own secret-like variables are not the user's
		hidden.LearnLogins(call.Bounds.Grant.LoginFiles...)
	}
	grant := call.Bounds.Grant
	if call.Bounds.Placement == rules.AsUser || len(grant.Variables) > 0 || len(grant.Unmask) > 0 {
		call.Bounds.HideSecrets(hidden)
	}
	var kept io.Writer = r.output
	if background {
		r.screen = &screen{size: jobSize, answers: terminalReplies{r}}
		kept = io.MultiWriter(r.screen, r.output)
	}
	r.sink = hidden.Writer(kept)
	if r.wiring, err = wire(r.streams(background)); err != nil {
		return err
	}

	command := sandbox.Command{Argv: call.Argv, Env: call.State.Env, Dir: call.State.Dir, Files: r.wiring.files[:], Terminal: r.wiring.controlling()}
	if call.Argv != nil {
		return r.startCommand(command)
	}
	keep := call.Streams == nil && !background && MovesShell(call.Program, call.Line, call.State)
	if call.Streams != nil && IsZsh(call.Program) { // in other shells exec runs no builtin
		call.Line = execLast(call.Line)
	}
	preambleFile, err := memoryFile(preamble(call, keep, background))
	if err != nil {
		return err
	}
	defer preambleFile.Close()
	var stateFile *os.File
	if keep {
		if r.state, stateFile, err = openStateChannel(); err != nil {
			return err
		}
		defer stateFile.Close()
	}
	command.Argv, command.Files = argv(call.Program), append(command.Files, preambleFile, stateFile)
	return r.startCommand(command)
}

func (r *running) startCommand(command sandbox.Command) (err error) {
	// The call is ended by terminate, which asks before it kills.
	r.process, err = r.session.Start(context.WithoutCancel(r.ctx), command, r.call.Bounds)
	return err
}

// streams returns the call's streams, with a copy of their output going to the sink.
func (r *running) streams(background bool) Streams {
	if r.call.Streams == nil {
		screen := io.MultiWriter(r.sink, cmp.Or(r.call.Live, io.Discard))
		if background {
			return Streams{Terminal: &Terminal{In: true, Out: true, Err: true, Raw: true, Size: jobSize, Screen: screen}}
		}
		return Streams{In: r.call.Input, Terminal: &Terminal{Out: true, Err: true, Size: hiddenSize, Screen: screen}}
	}
	if r.call.Unrecorded {
		return *r.call.Streams
	}
	streams, copied := *r.call.Streams, &lockedWriter{w: r.sink}
	streams.Out = io.MultiWriter(streams.Out, copied)
	if streams.Err != nil {
		streams.Err = io.MultiWriter(streams.Err, copied)
	}
	if streams.Terminal != nil {
		terminal := *streams.Terminal
		terminal.Screen = io.MultiWriter(terminal.Screen, copied)
		streams.Terminal = &terminal
	}
	return streams
}

// errEnded cancels the context of a call that is over.
var errEnded = errors.New("the call has ended")

func (r *running) terminate() {
	if errors.Is(context.Cause(r.ctx), errEnded) {
		return
	}
	_ = r.process.Signal(syscall.SIGTERM) // it may have ended by itself
	timer := time.AfterFunc(grace, r.process.Kill)
	defer timer.Stop()
	_, _ = r.process.Wait()
	r.process.Kill() // what was allowed to outlive the call does not outlive a cut one
}

func (r *running) wait() (Outcome, error) {
	exit, err := r.process.Wait()
	r.cut(errEnded)
	isJob := r.screen != nil || r.detached.Load()
	r.session.keepFindings(exit.Notices, !isJob)
	outcome := Outcome{Exit: exit, Notes: r.process.Release()}
	if cause := context.Cause(r.ctx); !errors.Is(cause, errEnded) {
		outcome.Cut = cause
	}
	r.wiring.drain(r.call.Bounds.Grant.Outlive && outcome.Cut == nil)
	state := r.close()
	if err != nil {
		return outcome, err
	}
	outcome.Output = r.output.text()
	outcome.Notes = append(outcome.Notes, r.process.Hint(outcome.Output))
	after, whole, err := parseState(state)
	if err != nil {
		outcome.Notes = append(outcome.Notes, err.Error())
	} else if whole && !r.detached.Load() {
		before := r.call.State
		before.Env = r.process.Env
		if len(r.call.Bounds.Grant.Variables) > 0 {
			after.Env = before.Env // a real secret is for this call alone, under whatever name it was exported
		}
		r.session.remember(before, after, r.call.Bounds.Placement)
	}
	outcome.Notes = slices.DeleteFunc(outcome.Notes, func(note string) bool { return note == "" })
	return outcome, nil
}

// close frees what the call holds, and returns the state that its shell wrote.
func (r *running) close() []byte {
	r.cut(errEnded)
	r.clock.pause()
	if r.wiring != nil {
		r.wiring.close()
	}
	_ = r.sink.Close() // a capture takes every write
	r.output.close()
	if r.screen != nil {
		r.screen.close()
	}
	if r.state == nil {
		return nil
	}
	return r.state.finish()
}
