package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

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
func (Suggest) Prepare(_ context.Context, _ *Scope, input []byte) (*Prepared, error) {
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
	command, err := asTyped(command)
	if err != nil {
		return nil, err
	}
	return &Prepared{Summary: command, Effects: converses(), Run: func(context.Context, Permit) (Result, error) {
		return Result{Text: "The user gets this command when the turn ends. It has not run. Do not repeat it in your answer."}, nil
	}}, nil
}

// asTyped returns a command that means the same at a shell's prompt as in a script, which is how efr reads
// it. At its prompt zsh runs the words of a comment, and both zsh and bash put earlier commands in place of a "!".
func asTyped(command string) (string, error) {
	file, err := syntax.NewParser(syntax.Variant(syntax.LangZsh), syntax.KeepComments(true)).Parse(strings.NewReader(command), "")
	if err != nil {
		return command, nil //nolint:nilerr // It may be fish. The user is told in red that efr cannot read it.
	}
	inComment, inQuotes := make([]bool, len(command)), make([]bool, len(command))
	mark := func(bytes []bool, node syntax.Node) {
		for at := int(node.Pos().Offset()); at < min(int(node.End().Offset()), len(bytes)); at++ {
			bytes[at] = true
		}
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node.(type) {
		case *syntax.Comment:
			mark(inComment, node)
		case *syntax.SglQuoted:
			mark(inQuotes, node)
		}
		return true
	})
	var kept []byte
	for at := range len(command) {
		switch {
		case inComment[at] && command[at] != '\n':
		case !inQuotes[at] && recallsHistory(command, at):
			return "", errors.New("the user's shell would expand the ! or ^ from its history; put it in single quotes")
		default:
			kept = append(kept, command[at])
		}
	}
	if command = strings.TrimSpace(string(kept)); command == "" {
		return "", errors.New("the command is only a comment")
	}
	return command, nil
}

// recallsHistory reports whether the byte at an index starts a history expansion, unless it is in single quotes.
func recallsHistory(command string, at int) bool {
	before, after := command[:at], command[at+1:]
	switch command[at] {
	case '^':
		return strings.TrimSpace(before[strings.LastIndexByte(before, '\n')+1:]) == ""
	case '!':
		isEscaped := (len(before)-len(strings.TrimRight(before, `\`)))%2 == 1
		return !isEscaped && after != "" && !slices.Contains([]byte(" \t\n="), after[0])
	}
	return false
}
