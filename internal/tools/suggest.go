package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/screen"
)

// Suggest is the suggest tool. It runs nothing: a client takes the command from the call's summary.
type Suggest struct{}

// Spec implements [Tool].
func (Suggest) Spec() model.Tool {
	return model.Tool{
		Name: "suggest",
		Description: "Leave a command in the user's line editor when the turn ends, for them to edit and run in their own shell and " +
			"directory. efr never runs it. Use it when they ask for a command, and for what only their shell can do, such as cd or " +
			"export. A later call replaces an earlier one.",
		Schema: json.RawMessage(`{"type":"object","properties":{"command":{"type":"string"}},"required":["command"]}`),
	}
}

// Prepare implements [Tool].
func (Suggest) Prepare(_ context.Context, _ *Scope, input []byte) (*Call, error) {
	var in struct {
		Command string `json:"command"`
	}
	if err := readFields(input, &in, "command"); err != nil {
		return nil, err
	}
	// The user must be able to see all that they would run.
	const maxBytes, maxLines = 1500, 15
	command := strings.TrimSpace(strings.ReplaceAll(in.Command, "\r\n", "\n"))
	switch {
	case command == "":
		return nil, errors.New("the command is empty")
	case len(command) > maxBytes, strings.Count(command, "\n") >= maxLines:
		return nil, fmt.Errorf("a command to suggest has at most %d bytes and %d lines; write a script, and suggest running that", maxBytes, maxLines)
	case screen.Exact(command) != command:
		return nil, errors.New(`the command holds a control character or one that cannot be seen; spell it out, as in printf '\033'`)
	}
	return &Call{Summary: command, Effects: converses(), Run: func(context.Context, Permit) (Result, error) {
		return Result{Text: "The user gets this command when the turn ends. It has not run. Do not repeat it in your answer."}, nil
	}}, nil
}
