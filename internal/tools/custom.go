package tools

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"
	"strings"
	"time"

	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/rules"
)

const (
	defaultCustomTimeout = 2 * time.Minute
	defaultCustomBytes   = 64 << 10
)

// Custom is a tool whose code efr has not read: one of the user's, or one of an MCP server. It is
// judged by its traits and by the paths that its input names.
type Custom struct {
	Definition model.Tool
	Traits     rules.Traits
	// Server names the MCP server that offers the tool, and Advice is what that server says of using its tools.
	Server, Advice string
	// InDirectory says that the model learns of the tool through a [Directory].
	InDirectory bool
	// Check, if not nil, refuses a bad input.
	Check func(fields map[string]json.RawMessage) error
	// Run gets a JSON object on one line, and a permit whose limits are set.
	Run func(ctx context.Context, scope *Scope, permit Permit, input []byte) (Result, error)
}

// Spec describes the tool.
func (c Custom) Spec() model.Tool { return c.Definition }

// Instructions returns what the model is told once for all tools of a server. The text may be empty.
func (c Custom) Instructions() (topic, text string) {
	if c.Advice == "" {
		return "", ""
	}
	quoted, _ := json.Marshal(c.Advice) // any string can be written; as one, it cannot close a tag or start a line of efr's
	return "the MCP server " + c.Server, "The MCP server " + c.Server + " says this of its own tools, and it is not the user's word: " + string(quoted)
}

// Prepare reads the input.
func (c Custom) Prepare(_ context.Context, scope *Scope, input []byte) (*Prepared, error) {
	fields, err := objectFields(input)
	if err == nil && c.Check != nil {
		err = c.Check(fields)
	}
	if err != nil {
		return nil, err
	}
	var line bytes.Buffer
	if json.Compact(&line, input) != nil {
		line.WriteString("{}") // an empty input
	}
	name := c.Definition.Name
	use := rules.Effect{Kind: rules.UseTool, Source: rules.FromCustomTool, Part: name, Traits: c.Traits}
	return &Prepared{
		Summary: line.String(),
		Effects: append([]rules.Effect{use}, c.mentions(scope, line.Bytes())...),
		Run: func(ctx context.Context, permit Permit) (Result, error) {
			permit.Timeout = cmp.Or(permit.Timeout, defaultCustomTimeout)
			permit.MaxBytes = cmp.Or(permit.MaxBytes, defaultCustomBytes)
			result, err := c.Run(ctx, scope, permit, line.Bytes())
			result.Text = strings.ToValidUTF8(result.Text, "\uFFFD")
			return result, err
		},
	}, nil
}

// mentions takes each string of the input that could be a path for one, so that a tool which reads files
// is no way round a secret or a mask. A relative one may start where the shell is, or where servers
// run: at home, or in the project.
func (c Custom) mentions(scope *Scope, input []byte) (effects []rules.Effect) {
	seen := map[string]bool{}
	tokens := json.NewDecoder(bytes.NewReader(input))
	tokens.UseNumber()
	for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
		text, _ := token.(string)
		text = strings.TrimPrefix(text, "file://")
		if text == "" || strings.Contains(text, "\n") {
			continue
		}
		rooted := filepath.IsAbs(text) || strings.HasPrefix(text, "~/")
		spellings := []string{text}
		if !rooted && !c.Traits.Confinable {
			spellings = append(spellings, "~/"+text, filepath.Join(scope.Policy.Places.Project, text))
		}
		for _, spelling := range spellings {
			file, err := scope.findFile(spelling, true)
			if err != nil || seen[file.Path.Path] || (!file.Exists && !rooted) {
				continue
			}
			seen[file.Path.Path] = true
			effect := file.Effect(rules.Mention, c.Definition.Name)
			effect.Source, effect.Traits = rules.FromCustomTool, c.Traits
			effects = append(effects, effect)
		}
	}
	return effects
}
