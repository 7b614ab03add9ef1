package tools

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// readFields decodes a tool's input into the struct that into points to, and checks that the required
// fields are there. It takes only the struct's own names, each once, so a hook or a guardrail that
// reads the same JSON cannot come to another meaning.
func readFields(input []byte, into any, required ...string) error {
	given, err := objectFields(input)
	if err != nil {
		return err
	}
	var known []string
	for field := range reflect.TypeOf(into).Elem().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		known = append(known, name)
		if value := given[name]; value != nil {
			given[name] = unquoted(value, field.Type.Kind())
		}
	}
	for name := range given {
		if !slices.Contains(known, name) {
			return fmt.Errorf("unknown field %.40q; the fields are %s, and each is given once", name, strings.Join(known, ", "))
		}
	}
	if err := requireFields(given, required); err != nil || len(given) == 0 {
		return err
	}
	if input, err = json.Marshal(given); err != nil {
		return err
	}
	err = json.Unmarshal(input, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("the field %q takes %s, not %s", wrong.Field, wrong.Type.Kind(), wrong.Value)
	}
	return err
}

// unquoted takes "30" for a number and "true" for a flag, as small models write them.
func unquoted(value json.RawMessage, kind reflect.Kind) json.RawMessage {
	var text string
	if isScalar := kind == reflect.Int || kind == reflect.Float64 || kind == reflect.Bool; isScalar && json.Unmarshal(value, &text) == nil && json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	return value
}

// objectFields splits a JSON object. An empty input counts as one with no fields.
func objectFields(input []byte) (map[string]json.RawMessage, error) {
	fields := map[string]json.RawMessage{}
	if len(bytes.TrimSpace(input)) == 0 {
		return fields, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(input))
	if open, _ := decoder.Token(); open != json.Delim('{') || !json.Valid(input) {
		return nil, errors.New("the input is not a whole JSON object")
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return nil, err
		}
		name := fmt.Sprint(key)
		if fields[name] != nil {
			return nil, fmt.Errorf("the field %.40q is given twice", name)
		}
		fields[name] = value
	}
	return fields, nil
}

func requireFields(given map[string]json.RawMessage, required []string) error {
	for _, name := range required {
		if value := given[name]; value == nil || string(value) == "null" {
			return fmt.Errorf("the field %q is missing", name)
		}
	}
	return nil
}

// failedWith is the result of a call that ran and did not succeed.
func failedWith(err error) Result { return Result{Text: err.Error(), Failed: true} }
