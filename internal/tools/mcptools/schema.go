package mcptools

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A schema is an object of JSON Schema, with its values unread.
type schema map[string]json.RawMessage

// field reads one of its values, and leaves the zero value for one that is missing or of another type.
func field[T any](s schema, name string) (value T) {
	_ = json.Unmarshal(s[name], &value)
	return value
}

// alternatives may not stand at the top of a tool's schema: a provider then refuses the whole request.
var alternatives = []string{"allOf", "anyOf", "oneOf"}

// schemaOf returns a schema of type object with properties. Those of a schema's alternatives are all
// offered, and the server checks how they are combined.
func schemaOf(tool *mcp.Tool) json.RawMessage {
	const empty = `{"type":"object","properties":{}}`
	var top schema
	if text, err := json.Marshal(tool.InputSchema); err != nil || len(text) > maxSchema || json.Unmarshal(text, &top) != nil || top == nil {
		return json.RawMessage(empty)
	}
	properties := schema{}
	required := gather(top, top, properties, 0)
	for _, name := range append([]string{"not", "enum", "$ref", "required"}, alternatives...) {
		delete(top, name)
	}
	top["type"] = json.RawMessage(`"object"`)
	top["properties"], _ = json.Marshal(properties) // all of these values were JSON
	if len(required) > 0 {
		top["required"], _ = json.Marshal(required)
	}
	text, _ := json.Marshal(top)
	return text
}

// gather adds the properties of a part of a schema, and returns those that it requires in every case.
func gather(top, part, properties schema, depth int) (required []string) {
	const maxDepth = 3
	for name, property := range field[schema](part, "properties") {
		if known := properties[name]; known != nil && !bytes.Equal(known, property) {
			property = fmt.Appendf(nil, `{"anyOf":[%s,%s]}`, known, property)
		}
		properties[name] = property
	}
	required = field[[]string](part, "required")
	if depth == maxDepth {
		return required
	}
	if steps := strings.Split(field[string](part, "$ref"), "/"); len(steps) == 3 && steps[0] == "#" {
		required = append(required, gather(top, field[schema](field[schema](top, steps[1]), steps[2]), properties, depth+1)...)
	}
	for _, keyword := range alternatives {
		branches := field[[]schema](part, keyword)
		for _, branch := range branches[:min(len(branches), 16)] {
			if needed := gather(top, branch, properties, depth+1); keyword == "allOf" {
				required = append(required, needed...)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(required)))
}
