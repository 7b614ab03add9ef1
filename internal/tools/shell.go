package tools

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/efr-dev/efr/internal/cmdline"
	"github.com/efr-dev/efr/internal/login"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/plan"
	"github.com/efr-dev/efr/internal/shell"
	"github.com/efr-dev/efr/internal/shellquote"
)

const (
	// defaultShellTime is how long a call with no limit runs before it goes on as a job.
	defaultShellTime = 10 * time.Minute
	// maxShellTimeout bounds timeout_s where the config sets no limit. Longer work is a job.
	maxShellTimeout = 24 * time.Hour
	// maxLine is far above what a model writes in one call, and keeps reading a line quick.
	maxLine = 4 << 20
	// timedOutStatus is what timeout(1) exits with.
	timedOutStatus = 124
	// notFoundStatus is what a shell exits with.
	notFoundStatus = 127
	// noteRoom is the part of max_bytes that is left for efr's own lines below the output.
	noteRoom = 1024
)

// Shell runs a command line in the conversation's hidden shell.
type Shell struct {
	// Streams are those of `efr run`, and nil for a model. With them a line starts from the scope's
	// directory and environment alone, and has a time-out only if one is given.
	Streams *shell.Streams
	// stdin is set for a [Check].
	stdin []byte
}

// ShellInput is the input of [Shell].
type ShellInput struct {
	Command    string          `json:"command"`
	TimeoutS   float64         `json:"timeout_s,omitempty"`
	Background bool            `json:"background,omitempty"`
	Workdir    string          `json:"workdir,omitempty"`
	Needs      json.RawMessage `json:"needs,omitempty"`
}

// Spec implements [Tool].
func (Shell) Spec() model.Tool {
	return model.Tool{
		Name: "shell",
		Description: "Run a command line in a zsh that takes bash syntax. It is not the user's shell: their aliases and " +
			"functions are not there, and cd or export do not reach them. Its directory, exports and functions last from " +
			"call to call. stdin is empty. All processes end with the call, so start a server, or a program that you " +
			"type into, with background, not with &. When a result says that the sandbox caused a failure, call again " +
			"with the narrowest needs that it names.",
		Schema: json.RawMessage(`{"type":"object","properties":{
"command":{"type":"string"},
"workdir":{"type":"string","description":"For this call only."},
"timeout_s":{"type":"number","description":"Ends the line. Without it, a line goes on as a job after 600."},
"background":{"type":"boolean","description":"Run as a job. Later calls and the user's browser can reach its ports."},
"needs":{"type":"object","description":"What this one call needs beyond the sandbox. Most need an approval.","properties":{
"read":{"type":"array","items":{"type":"string"},"description":"Paths in the closed home or the user's /tmp, or masked files."},
"write":{"type":"array","items":{"type":"string"},"description":"Paths to write. End a new directory with a slash."},
"hosts":{"type":"array","items":{"type":"string"},"description":"Hosts to reach, as name or name:port."},
"sockets":{"type":"array","items":{"type":"string"},"description":"Paths of Unix sockets."},
"devices":{"type":"array","items":{"type":"string"},"description":"Paths below /dev."},
"secrets":{"type":"array","items":{"type":"string"},"description":"Variables or .env keys whose real values the call needs. Prefer to name hosts too: the values then go only into HTTP headers for those. Without, the call gets them."},
"outside":{"type":"boolean","description":"Run with no sandbox; only the user can allow that. The last resort."}},"additionalProperties":false}
},"required":["command"],"additionalProperties":false}`),
	}
}

// Prepare implements [Tool].
func (t Shell) Prepare(_ context.Context, scope *Scope, input []byte) (*Prepared, error) {
	in, needs, err := readShellInput(input)
	if err != nil {
		return nil, err
	}
	if advice := cmdline.Misquoted(in.Command); advice != "" && t.Streams == nil {
		return nil, errors.New(advice)
	}
	shellDir := scope.Dir
	if scope, err = scope.in(in.Workdir); err != nil {
		return nil, err
	}
	line := &shellLine{ShellInput: in, needs: needs, scope: scope, streams: t.Streams}
	sandboxed := scope.Policy.Mode == rules.Auto
	effects, err := line.read(sandboxed)
	if err != nil {
		return nil, err
	}
	call := &Prepared{Summary: in.Command, Effects: effects}
	call.Run = func(ctx context.Context, permit Permit) (Result, error) { return line.run(ctx, permit, t.stdin) }
	if scope.Dir != shellDir {
		call.Summary = "cd " + shellquote.Word(scope.Dir) + " && " + in.Command
	}
	call.MovesShell = shell.MovesShell(scope.Config.Shell.Program, in.Command, *cmp.Or(line.inside, line.outside))
	if sandboxed {
		call.ReadUnconfined = func() ([]rules.Effect, error) { return line.read(false) }
	}
	return call, nil
}

// in returns the scope of a call that names its own directory. That call works on a copy of the shell, and so
// leaves the shell where it is.
func (s *Scope) in(workdir string) (*Scope, error) {
	if workdir == "" {
		return s, nil
	}
	dir, err := s.findFile(workdir, true)
	switch {
	case err != nil:
		return nil, fmt.Errorf("workdir: %w", err)
	case !dir.Exists || !dir.Folder:
		return nil, fmt.Errorf("the workdir %s is not a directory", workdir)
	case dir.Path.Path == s.Dir:
		return s, nil
	}
	moved := *s
	moved.Dir, moved.Shell = dir.Path.Path, s.Shell.Fork()
	moved.Shell.Chdir(moved.Dir)
	return &moved, nil
}

func readShellInput(input []byte) (in ShellInput, grant rules.Grant, err error) {
	if err := readFields(input, &in, "command"); err != nil {
		return in, grant, err
	}
	switch {
	case strings.TrimSpace(in.Command) == "":
		return in, grant, errors.New("the command is empty")
	case len(in.Command) > maxLine:
		return in, grant, fmt.Errorf("the command has %d bytes, and the limit is %d; put it in a script", len(in.Command), maxLine)
	case strings.ContainsRune(in.Command, 0):
		return in, grant, errors.New(`the command holds a NUL byte; write it as $'\0'`)
	case in.TimeoutS < 0:
		return in, grant, errors.New("timeout_s is negative; give seconds, or leave it out")
	case string(in.Needs) == "null":
		return in, grant, nil
	}
	var needs struct {
		Read    []string `json:"read"`
		Write   []string `json:"write"`
		Hosts   []string `json:"hosts"`
		Sockets []string `json:"sockets"`
		Devices []string `json:"devices"`
		Secrets []string `json:"secrets"`
		Outside bool     `json:"outside"`
	}
	if err := readFields(in.Needs, &needs); err != nil {
		return in, grant, fmt.Errorf("needs: %w", err)
	}
	return in, rules.Grant{
		Unmask: needs.Read, Write: needs.Write, Hosts: needs.Hosts, Sockets: needs.Sockets, Devices: needs.Devices,
		Secrets: needs.Secrets, Outside: needs.Outside,
	}, nil
}

func (l *shellLine) run(ctx context.Context, permit Permit, stdin []byte) (Result, error) {
	state, err := l.stateFor(permit.Placement)
	if err != nil {
		return Result{Text: err.Error(), Failed: true, ExitCode: 1, Notices: l.forCaller(err.Error())}, nil
	}
	program, err := l.scope.findShell()
	if err != nil {
		return Result{}, err
	}
	call := shell.Command{
		Program: program, Line: l.Command, State: state, Bounds: l.scope.bounds(permit),
		Timeout: l.timeout(permit.Timeout), Live: permit.Output, Streams: l.streams,
		MaxBytes: int(max(permit.MaxBytes-noteRoom, permit.MaxBytes/2)),
	}
	if stdin != nil {
		call.Input = bytes.NewReader(stdin)
	} else if l.streams == nil {
		call.JobAfter = defaultShellTime
	}
	if permit.Grant.Password {
		call.Password = permit.Password
	}
	if only := permit.Grant.Only; only != nil {
		if only.File == "" {
			text := only.Words[0] + ": command not found among the programs that no call can write"
			return Result{Text: text, Failed: true, ExitCode: notFoundStatus, Notices: l.forCaller(text)}, nil
		}
		// No variable that a call has set may reach a program that holds a wide grant.
		call.Argv, call.State = append([]string{only.File}, only.Words[1:]...), l.scope.plainState(state.Dir)
		if call.Bounds.Lend != nil && login.Stubs(filepath.Base(only.Words[0])) {
			call.Argv[0] = filepath.Join(plan.LentDir, filepath.Base(only.Words[0]))
		}
	}
	if l.Background {
		return l.startJob(ctx, call, permit)
	}
	outcome, err := l.scope.Shell.Run(ctx, call)
	switch {
	case err != nil:
		return Result{}, err
	case outcome.Detached != nil:
		return jobResult(*outcome.Detached, "the command still runs, and goes on as", permit), nil
	}
	outcome.Notes = append(outcome.Notes, l.managerNotes(outcome.Output, permit.Placement)...)
	return l.result(outcome, state.Dir), nil
}

func (l *shellLine) startJob(ctx context.Context, call shell.Command, permit Permit) (Result, error) {
	job, err := l.scope.Shell.StartJob(ctx, call)
	if err != nil {
		return Result{}, err
	}
	return jobResult(job, "started", permit), nil
}

func jobResult(job shell.Job, how string, permit Permit) Result {
	fmt.Fprintf(permit.Output, "%s job %d; see efr jobs\n", how, job.ID)
	text := fmt.Sprintf("%s job %d. The jobs tool shows its further output, and you are told when it ends.\n%s", how, job.ID, job.Report())
	return Result{Text: text, JobEnded: job.Done}
}

// timeout returns what the input asks for, within the config's limit.
func (l *shellLine) timeout(limit time.Duration) time.Duration {
	switch asked := time.Duration(min(l.TimeoutS, maxShellTimeout.Seconds()) * float64(time.Second)); {
	case l.Background:
		return asked
	case asked > 0:
		return min(asked, cmp.Or(limit, asked))
	}
	return limit
}

func (l *shellLine) result(outcome shell.Outcome, startedIn string) Result {
	result := Result{ExitCode: outcome.Code, Failed: outcome.Code != 0 || outcome.Cut != nil}
	var notes []string
	if startedIn != l.scope.Dir {
		notes = append(notes, fmt.Sprintf("%s is not there for this call, so it started in %s", l.scope.Dir, startedIn))
	}
	switch {
	case errors.Is(outcome.Cut, shell.ErrTimeout):
		result.ExitCode = timedOutStatus
		notes = append(notes, fmt.Sprintf("the command %v, and was ended", outcome.Cut))
	case errors.Is(outcome.Cut, context.Canceled):
		notes = append(notes, "the command was interrupted")
	case outcome.Cut != nil:
		notes = append(notes, fmt.Sprintf("the command was ended: %v", outcome.Cut))
	}
	notes = append(notes, outcome.Notes...)
	result.Notices = append(l.forCaller(notes...), outcome.Notices...)

	notes = append(notes, outcome.Notices...)
	if l.streams == nil {
		notes = append(notes, l.settle(startedIn)...)
	}
	if outcome.Cut == nil && outcome.Code != 0 {
		notes = append(notes, fmt.Sprintf("exit status %d", outcome.Code))
	}
	result.Text = strings.TrimRight(outcome.Output, "\n")
	for _, note := range notes {
		result.Text += "\n[" + note + "]"
	}
	result.Text = cmp.Or(strings.TrimPrefix(result.Text, "\n"), "[no output]")
	return result
}

// forCaller returns the notes if a person called, who reads no result text.
func (l *shellLine) forCaller(notes ...string) []string {
	if l.streams == nil {
		return nil
	}
	return slices.Clone(notes)
}

// settle moves the shell out of a directory that the line deleted, and says where the shell now is.
func (l *shellLine) settle(startedIn string) []string {
	dir := l.scope.Shell.Dir()
	nearest := l.scope.nearestDir(dir, l.scope.Policy.Mode == rules.Auto)
	switch {
	case nearest == startedIn && dir == l.scope.Dir:
		if l.scope.nearestDir(dir, false) != dir {
			l.scope.Shell.Chdir(nearest)
		}
		return nil
	case nearest != dir:
		l.scope.Shell.Chdir(nearest)
		return []string{fmt.Sprintf("%s is gone, so the shell is now in %s", dir, nearest)}
	}
	return []string{"the shell is now in " + dir}
}
