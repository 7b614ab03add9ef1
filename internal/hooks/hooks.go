package hooks

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/rules"
)

// Input is a decided call, as hooks see it.
type Input struct {
	ID   string
	Tool string
	// Input is JSON.
	Input        []byte
	Summary      string
	Dir          string
	Conversation string
	Policy       rules.Policy
	Ruling       rules.Ruling
}

// BeforeCall asks the before_call hooks about a call that the policy would run. Allow means that none
// objects, and lifts nothing.
func (g Guard) BeforeCall(ctx context.Context, call Input) Answer {
	answer, _ := g.askHooks(ctx, config.BeforeCall, call)
	return answer
}

// PermissionRequest asks the permission_request hooks about a question or a denial, and reports whether
// any was asked. None is for a ruling that is not liftable. Ask means that the ruling stands as it is,
// so a denial stays one.
func (g Guard) PermissionRequest(ctx context.Context, call Input) (answer Answer, asked bool) {
	if call.Ruling.Liftable && !call.Ruling.LocalOnly {
		if answer, asked = g.askHooks(ctx, config.PermissionRequest, call); asked {
			return answer, true
		}
	}
	return Answer{Decision: rules.Ask}, false
}

// askHooks returns the strictest answer of an event's hooks.
func (g Guard) askHooks(ctx context.Context, event config.HookEvent, call Input) (strictest Answer, asked bool) {
	strictest.Decision = rules.Allow
	for i, hook := range g.Config.Hooks {
		if hook.Event != event || !hook.Tools.Admits(call.Tool) || strictest.Decision == rules.Deny {
			continue
		}
		if answer := g.askHook(ctx, hook, call); !asked || answer.Decision < strictest.Decision {
			strictest, asked = answer, true
			strictest.Rule = fmt.Sprintf("hooks[%d]", i)
		}
	}
	return strictest, asked
}

func (g Guard) askHook(ctx context.Context, hook config.Hook, call Input) Answer {
	name := fmt.Sprintf("the %s hook %s", hook.Event, filepath.Base(hook.Command[0]))
	output, err := g.run(ctx, hook.Command, hook.Timeout, call.request(hook.Event))
	if err == nil && output.Code != 0 {
		lastLine := output.Stderr[strings.LastIndexByte(output.Stderr, '\n')+1:]
		err = fmt.Errorf("exit status %d %.200s", output.Code, lastLine)
	}
	var answer Answer
	if err == nil {
		answer, err = parseAnswer(output.Stdout)
	}
	switch {
	case err != nil:
		return Answer{Decision: rules.Ask, Reason: strings.TrimSpace(name + " failed: " + err.Error())}
	case answer.Reason == "":
		answer.Reason = name + " says " + answer.Decision.String()
	default:
		answer.Reason = name + " says: " + answer.Reason
	}
	return answer
}

// hookRequest is what a hook reads. Its fields are a promise to users' programs.
type hookRequest struct {
	Event        config.HookEvent `json:"event"`
	Tool         string           `json:"tool"`
	Input        json.RawMessage  `json:"input"`
	Summary      string           `json:"summary"`
	Cwd          string           `json:"cwd"`
	Project      string           `json:"project"`
	Mode         rules.Mode       `json:"mode"`
	Profile      rules.Profile    `json:"profile"`
	Decision     rules.Decision   `json:"decision"`
	Reasons      []string         `json:"reasons"`
	Effects      []hookEffect     `json:"effects"`
	CallID       string           `json:"call_id"`
	Conversation string           `json:"conversation"`
}

type hookEffect struct {
	Effect   string         `json:"effect"`
	Path     string         `json:"path,omitempty"`
	Host     string         `json:"host,omitempty"`
	Decision rules.Decision `json:"decision"`
}

func (c Input) request(event config.HookEvent) hookRequest {
	request := hookRequest{
		Event: event, Tool: c.Tool, Input: c.Input, Summary: c.Summary, Cwd: c.Dir,
		Mode: c.Policy.Mode, Profile: c.Policy.Profile,
		Decision: c.Ruling.Decision, Reasons: append([]string{}, c.Ruling.Reasons...), Effects: []hookEffect{},
		CallID: c.ID, Conversation: c.Conversation,
	}
	if c.Policy.Places != nil {
		request.Project = c.Policy.Places.Project
	}
	for _, v := range c.Ruling.Verdicts {
		request.Effects = append(request.Effects, hookEffect{v.Effect.String(), v.Effect.Path, v.Effect.Host, v.Decision})
	}
	return request
}
