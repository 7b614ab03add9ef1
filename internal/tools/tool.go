// Package tools holds what an agent can call: each tool's input, its effects and its action.
//
// A tool decides nothing. [Tool.Prepare] reads an input into a [Prepared] and changes nothing; only the
// gate calls [Prepared.Run], with the [Permit] that it decided on.
package tools

import (
	"context"
	"io"
	"io/fs"
	"time"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/shell"
	"github.com/efr-dev/efr/internal/snapshot"
)

// Tool is something that a model can call.
type Tool interface {
	Spec() model.Tool
	// Prepare reads a JSON input. Its error is a bad input, and the model reads it. It must not show
	// the contents of a file: the call has not been decided yet.
	Prepare(ctx context.Context, scope *Scope, input []byte) (*Prepared, error)
}

// Named returns the tool of a list that has a name, or nil.
func Named(list []Tool, name string) Tool {
	for _, tool := range list {
		if tool.Spec().Name == name {
			return tool
		}
	}
	return nil
}

// Scope is where one call is read and run.
type Scope struct {
	Config *config.Config
	Paths  config.Paths
	Policy rules.Policy
	// Dir is what relative paths start from.
	Dir string
	// Env is the environment of the user's terminal, less model keys.
	Env []string
	// ModelKeys are the entries that Env lacks. A call gets one only through needs.secrets.
	ModelKeys []string
	// Umask is the terminal's; nil where no terminal has told it.
	Umask *fs.FileMode

	Shell     *shell.Session
	Snapshots *snapshot.Store
	// Seen remembers the files that the model has read.
	Seen *Seen
}

// Prepared is an input that has been read.
type Prepared struct {
	// Summary is the whole command line, or the path or address that the call is about.
	Summary string
	Effects []rules.Effect
	// Preview returns the unified diff that a question shows. It may be nil, and is never called for
	// a denied call.
	Preview func() (string, error)
	// Run acts on what was judged. An error means that efr itself could not run the call.
	Run func(ctx context.Context, permit Permit) (Result, error)
	// Inquiry, if set, is put to the user before the call runs. Their words come in [Permit.Reply].
	Inquiry *Inquiry
	// MovesShell says that the call may change the hidden shell's directory, variables or functions, so
	// that a later call cannot be read before it has ended.
	MovesShell bool
	// ReadUnconfined, if set, returns the further effects that the call has when it runs outside the
	// sandbox, where variables, functions and /tmp differ.
	ReadUnconfined func() ([]rules.Effect, error)

	// Given is what the user has granted by starting the call themselves. It widens only a sandbox.
	Given rules.Grant
	// AsksForLogins says that the call's logins cannot be read beforehand; see [Permit.Lend].
	AsksForLogins bool
	// InSteps has a long call's changes recorded each time the project falls quiet.
	InSteps bool
}

// Inquiry is a question of the agent's own.
type Inquiry struct {
	Text string
	// Options are answers to choose from; the user may also write their own.
	Options []string
	// YesOrNo says that it takes no words.
	YesOrNo bool
}

// Permit is what the gate lets a call do, and its lines to the gate while it runs.
type Permit struct {
	Placement rules.Placement
	Grant     rules.Grant
	// Timeout and MaxBytes are the tool's limits from the config; 0 leaves the tool's default.
	Timeout  time.Duration
	MaxBytes int64
	// Reply is the user's answer to the call's [Inquiry].
	Reply string

	// Output shows the user a running command's output.
	Output io.Writer
	// Reach decides a connection to "host:port", and may wait for an answer. It stays valid while a
	// job that the call started runs.
	Reach func(ctx context.Context, hostPort string) Reach
	// Upload decides a request that writes to a host which only serves reads, like Reach. Its error is the refusal.
	Upload func(ctx context.Context, write rules.HTTPWrite) error
	// IsRegistry reports whether one of the user's package managers downloads from "host:port".
	IsRegistry func(ctx context.Context, hostPort string) bool
	// Password asks the user's terminal. The answer must reach neither the model nor the log.
	Password func(ctx context.Context, prompt string, echo bool) ([]byte, error)
	// Lend decides a use of a login that the grant does not cover, and may wait for an answer. Its error
	// is the refusal. It is nil unless the call [Prepared.AsksForLogins].
	Lend func(ctx context.Context, use rules.LoginUse) error
	// LoginUsed records a use of a login before it is made, or why it is refused. An error refuses it.
	LoginUsed func(use rules.LoginUse, refusal string) error
}

// Reach is the decision on one host.
type Reach struct {
	Allowed bool
	// Private says that the user named this very host, so it may lie on a loopback or private address.
	Private bool
	// ReadOnly says that the host is open by default only, so that [Permit.Upload] decides each request that writes.
	ReadOnly bool
	// Reason says why a host is refused.
	Reason string
}

// Result is how a call ended.
type Result struct {
	// Text is what the model reads.
	Text     string
	Failed   bool
	ExitCode int
	// Layout, if set, gives Text its last form. It runs after secrets are hidden and the guardrails have
	// looked, so that what it adds, such as line numbers, cannot break up what they look for.
	Layout func(text string) string
	// Diff is the unified diff of what a file tool changed.
	Diff string
	// Notices are lines for the user, such as what was moved to quarantine.
	Notices []string
	// Images are what the model sees beside the text.
	Images []model.Image
	// Checklist is the whole list that the call has set.
	Checklist []*efrv1.ChecklistItem
	// JobEnded is set by a call that has left a job running, and closed when that ends.
	JobEnded <-chan struct{}
}
