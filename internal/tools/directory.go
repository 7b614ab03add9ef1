package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/model"
)

// Directory stands for tools that are too many to describe in each request. The model gets their names,
// looks one up when it needs it, and calls it through here. So the list of tools stays the same all
// through a conversation, and the provider's cache keeps serving it.
type Directory []Custom

type directoryInput struct {
	Name string `json:"name"`
	// Input is a string by the schema, since some providers refuse an object with no properties. Models also give the object.
	Input json.RawMessage `json:"input"`
}

// Spec implements [Tool].
func (d Directory) Spec() model.Tool {
	return model.Tool{
		Name: config.MCPTool,
		Description: "More tools. With only a name, this returns that tool's description and input schema; with an input too, it calls the tool. " +
			"The names: " + strings.Join(d.names(), " "),
		Schema: json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"},` +
			`"input":{"type":"string","description":"A JSON object that fits the tool's schema."}},"required":["name"]}`),
	}
}

func (d Directory) names() (names []string) {
	for _, tool := range d {
		names = append(names, tool.Definition.Name)
	}
	return names
}

// read returns the tool that an input names, and that tool's own input, which is empty for a look-up.
func (d Directory) read(input []byte) (tool Custom, inner string, err error) {
	var in directoryInput
	if err := readFields(input, &in, "name"); err != nil {
		return tool, "", err
	}
	if json.Unmarshal(in.Input, &inner) != nil {
		inner = string(in.Input)
	}
	for _, tool := range d {
		if tool.Definition.Name == in.Name {
			return tool, inner, nil
		}
	}
	if best, near := config.Nearest(in.Name, d.names()); near {
		return tool, "", fmt.Errorf("there is no tool %.80q here; did you mean %s?", in.Name, best)
	}
	return tool, "", fmt.Errorf("there is no tool %.80q here; the description of %s has the names", in.Name, config.MCPTool)
}

// Prepare reads a look-up. A call never runs from here: [Forward] has made it one of the tool itself.
func (d Directory) Prepare(_ context.Context, _ *Scope, input []byte) (*Prepared, error) {
	tool, inner, err := d.read(input)
	if err != nil {
		return nil, err
	}
	if inner != "" {
		return nil, errors.New("call " + tool.Definition.Name + " by its own name")
	}
	_, instructions := tool.Instructions()
	text := fmt.Sprintf("%s\n\nInput schema: %s\n\n%s", tool.Definition.Description, tool.Definition.Schema, instructions)
	return &Prepared{Summary: tool.Definition.Name, Effects: converses(), Run: func(context.Context, Permit) (Result, error) {
		return Result{Text: strings.TrimSpace(text)}, nil
	}}, nil
}

// Forward turns a call through a [Directory] into the call that it stands for, so that the rules, the hooks
// and the log see the real tool. It returns any other call as it is.
func Forward(list []Tool, name, input string) (realName, realInput string) {
	if directory, ok := Named(list, name).(Directory); ok {
		if tool, inner, err := directory.read([]byte(input)); err == nil && inner != "" {
			return tool.Definition.Name, inner
		}
	}
	return name, input
}

// Listed reports whether each request describes a tool. One in a [Directory] is not listed, and can be called all the same.
func Listed(tool Tool) bool {
	custom, ok := tool.(Custom)
	return !ok || !custom.InDirectory
}
