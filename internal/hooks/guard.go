// Package hooks runs the user's hooks and guardrails.
//
//	answer := g.BeforeCall(ctx, call)
//	verdicts := g.Check(ctx, hooks.Subject{Stage: config.StageOutput, Text: reply})
//
// It only gives opinions; the gate acts on them. Nothing here returns an error, since a program that
// fails has an opinion too: a hook then asks, and a guardrail trips. With no hook or guardrail in the
// config, nothing is started.
package hooks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/program"
	"github.com/efr-dev/efr/internal/rules"
)

const (
	defaultTimeout = 10 * time.Second
	maxAnswer      = 64 << 10
	maxReason      = 1000
)

// Runner runs a program of the config. [program.Host] is one.
type Runner interface {
	Run(ctx context.Context, command []string, input []byte, limits program.Limits) (program.Output, error)
}

// Guard holds the hooks and guardrails of a config.
type Guard struct {
	Config *config.Config
	Runner Runner
}

// Answer is the opinion of hooks on a call.
type Answer struct {
	// Decision is Allow, Ask or Deny.
	Decision rules.Decision
	// Rule names the hook, such as "hooks[0]".
	Rule   string
	Reason string
}

func (g Guard) run(ctx context.Context, command []string, timeout config.Duration, request any) (program.Output, error) {
	input, err := json.Marshal(request)
	if err != nil {
		return program.Output{}, err
	}
	limits := program.Limits{Time: cmp.Or(timeout.Duration, defaultTimeout), Bytes: maxAnswer}
	return g.Runner.Run(ctx, command, append(input, '\n'), limits)
}

var errGarbage = errors.New(`it did not print one object such as {"decision": "allow"}`)

// parseAnswer reads a program's whole output as one answer.
func parseAnswer(stdout []byte) (Answer, error) {
	var reply struct {
		Decision rules.Decision `json:"decision"`
		Reason   string         `json:"reason"`
	}
	reply.Decision = rules.Review // stands for "not given"
	err := json.Unmarshal(stdout, &reply)
	if err != nil || !slices.Contains([]rules.Decision{rules.Allow, rules.Ask, rules.Deny}, reply.Decision) {
		return Answer{}, errGarbage
	}
	return Answer{Decision: reply.Decision, Reason: fmt.Sprintf("%.*s", maxReason, strings.TrimSpace(reply.Reason))}, nil
}
