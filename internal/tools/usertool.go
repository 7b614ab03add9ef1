package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/program"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox"
	"github.com/efr-dev/efr/internal/spawn"
)

// UserTools returns the tools that the config defines with a command, by name.
func UserTools(cfg *config.Config) (tools []Tool) {
	for _, name := range slices.Sorted(maps.Keys(cfg.Tools)) {
		tool := userTool{name, cfg.Tools[name]}
		if tool.Command == nil {
			continue
		}
		traits, _ := tool.Declared()
		traits.Confinable = traits.ClosedWorld
		tools = append(tools, Custom{Definition: tool.spec(), Traits: traits, Check: tool.check, Run: tool.run})
	}
	return tools
}

type userTool struct {
	name string
	config.Tool
}

func (t userTool) spec() model.Tool {
	schema, _ := json.Marshal(struct { // each parameter was checked when the config was loaded
		Type       string                   `json:"type"`
		Properties map[string]config.Schema `json:"properties"`
		Required   []string                 `json:"required,omitempty"`
	}{"object", maps.Collect(maps.All(t.Parameters)), t.Required})
	return model.Tool{Name: t.name, Description: cmp.Or(t.Description, "A tool of the user's."), Schema: schema}
}

// check holds an input to the names and the plain types that the tool declares. The rest of a schema is
// advice to the model.
func (t userTool) check(fields map[string]json.RawMessage) error {
	for name, value := range fields {
		schema, known := t.Parameters[name]
		if !known && t.Parameters != nil {
			return fmt.Errorf("unknown field %.40q; the fields are %s", name, strings.Join(slices.Sorted(maps.Keys(t.Parameters)), ", "))
		}
		var declared struct{ Type string }
		if json.Unmarshal(schema.RawMessage, &declared) == nil && !hasType(value, declared.Type) {
			return fmt.Errorf("the field %q takes %s", name, declared.Type)
		}
	}
	return requireFields(fields, t.Required)
}

func hasType(value json.RawMessage, jsonType string) bool {
	starts, known := map[string]string{
		"string": `"`, "object": "{", "array": "[", "boolean": "tf", "number": "-0123456789", "integer": "-0123456789",
	}[jsonType]
	return !known || strings.IndexByte(starts, value[0]) >= 0
}

func (t userTool) run(ctx context.Context, scope *Scope, permit Permit, input []byte) (Result, error) {
	var process *sandbox.Process
	release := func() {}
	defer func() { release() }()
	limits := program.Limits{Time: permit.Timeout, Bytes: permit.MaxBytes}
	output, err := program.Capture(ctx, slices.Concat(input, []byte("\n")), limits,
		func(ctx context.Context, files []*os.File) (_ *sandbox.Process, err error) {
			process, release, err = t.start(ctx, scope, permit, files)
			return process, err
		})
	result := Result{Text: string(output.Stdout), ExitCode: output.Code, Notices: output.Notices}
	var notes []string
	switch {
	case errors.Is(err, program.ErrTimeout):
		notes = []string{fmt.Sprintf("[%s %v, and was stopped]", t.name, err)}
	case errors.Is(err, program.ErrFlood):
		// Room is left for the note, or the cut to max_bytes would take it away again.
		notes = []string{fmt.Sprintf("[%s printed more than max_bytes, %d, and was stopped]", t.name, limits.Bytes)}
		result.Text = result.Text[:max(0, len(result.Text)-len(notes[0])-1)]
	case err != nil:
		return Result{}, fmt.Errorf("%s: %w", t.name, err)
	case output.Code != 0:
		notes = []string{output.Stderr, fmt.Sprintf("[%s failed with exit status %d]", t.name, output.Code)}
		if process.Hint(output.Stderr) != "" {
			notes = append(notes, `[its confinement may be the cause; the user can lift that with side_effects = "external"]`)
		}
	}
	result.Failed = notes != nil
	parts := slices.DeleteFunc(slices.Concat([]string{result.Text}, notes, output.Notices), func(s string) bool { return s == "" })
	result.Text = cmp.Or(strings.Join(parts, "\n"), "[no output]")
	return result, nil
}

// start runs the tool in the shell's directory. Outside the sandbox in auto it runs as a hook does,
// where nothing that a sandboxed call wrote can be loaded.
func (t userTool) start(ctx context.Context, scope *Scope, permit Permit, files []*os.File) (*sandbox.Process, func(), error) {
	places := scope.Policy.Places
	if permit.Placement != rules.InSandbox && scope.Policy.Mode == rules.Auto {
		outside := *scope
		outside.Dir, outside.Env = places.Home, spawn.In(places).Env(scope.Env)
		scope = &outside
	}
	argv, err := program.Find(t.Command, scope.Env, places)
	if err != nil {
		return nil, func() {}, err
	}
	return scope.startProgram(ctx, permit, argv, files)
}
