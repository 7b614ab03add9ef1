package provider

import (
	"bytes"
	"encoding/json"
	"slices"
)

// withItems gives each array of a schema the "items" that JSON Schema does not require, and OpenAI and
// Gemini do. A schema that needs none stays as it was written.
func withItems(schema json.RawMessage) json.RawMessage {
	var tree any
	if !bytes.Contains(schema, []byte(`"array"`)) || json.Unmarshal(schema, &tree) != nil || !addItems(tree) {
		return schema
	}
	mended, _ := json.Marshal(tree) // it has just been JSON
	return mended
}

func addItems(node any) (added bool) {
	switch node := node.(type) {
	case []any:
		for _, child := range node {
			added = addItems(child) || added
		}
	case map[string]any:
		for _, child := range node {
			added = addItems(child) || added
		}
		types, _ := node["type"].([]any)
		if isArray := node["type"] == "array" || slices.Contains(types, "array"); isArray && node["items"] == nil {
			node["items"], added = map[string]any{}, true
		}
	}
	return added
}
