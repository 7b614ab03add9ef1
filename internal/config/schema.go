package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

// The Go types of [Config] are its schema. This file reads them.

// choices lists the words that a type takes.
var choices = map[reflect.Type][]string{
	reflect.TypeFor[API]():            {"openai-chat", "openai-responses", "anthropic"},
	reflect.TypeFor[HookEvent]():      {"before_call", "permission_request", "after_call", "turn_end"},
	reflect.TypeFor[OnFail]():         {"block", "warn", "flag"},
	reflect.TypeFor[SideEffects]():    {"read", "write", "external"},
	reflect.TypeFor[Stage]():          {"input", "output", "tool", "result"},
	reflect.TypeFor[rules.Action]():   {"any", "read", "write", "execute", "network"},
	reflect.TypeFor[rules.Approval](): {"policy", "always", "never"},
	reflect.TypeFor[rules.Class]():    {"scratch", "user_config", "user_data", "system", "secrets"},
	reflect.TypeFor[rules.Decision](): {"allow", "ask", "deny"},
	reflect.TypeFor[rules.Mode]():     {"manual", "cautious", "auto", "full"},
	reflect.TypeFor[rules.Profile]():  {"standard", "readonly", "plan"},
}

// shape is how a type is written in the file.
type shape string

const (
	aWord     shape = "a word in quotes"
	aText     shape = "text in quotes"
	aSwitch   shape = "true or false"
	aNumber   shape = "a whole number"
	aDuration shape = `a time span such as "10m"`
	aSize     shape = `a size such as 65536 or "10MiB"`
	anAmount  shape = "an amount of dollars such as 0.25"
	aList     shape = "a list"
	aTable    shape = "a table"
	aSchema   shape = `a JSON Schema such as { type = "string" }`
	aResource shape = `"any", "project" or a table with one of class, under, host, command and secret`
)

// written returns the type whose fields spell t in the file.
func written(t reflect.Type) reflect.Type {
	switch {
	case t.Kind() == reflect.Pointer:
		return t.Elem()
	case t == reflect.TypeFor[rules.Rule]():
		return reflect.TypeFor[ruleTable]()
	case t == reflect.TypeFor[rules.Resource]():
		return reflect.TypeFor[resourceTable]()
	}
	return t
}

func shapeOf(t reflect.Type) shape {
	switch t = written(t); {
	case choices[t] != nil:
		return aWord
	case t == reflect.TypeFor[Duration]():
		return aDuration
	case t == reflect.TypeFor[Size]():
		return aSize
	case t == reflect.TypeFor[Dollars]():
		return anAmount
	case t == reflect.TypeFor[Schema]():
		return aSchema
	case t == reflect.TypeFor[resourceTable]():
		return aResource
	case t.Kind() == reflect.String:
		return aText
	case t.Kind() == reflect.Bool:
		return aSwitch
	case t.Kind() == reflect.Int:
		return aNumber
	case t.Kind() == reflect.Slice:
		return aList
	}
	return aTable
}

// field is a key of a table.
type field struct {
	name string
	reflect.StructField
}

func fieldsOf(t reflect.Type) (fields []field) {
	if t = written(t); t.Kind() != reflect.Struct {
		return nil
	}
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get("toml"), ","); name != "" && name != "-" {
			fields = append(fields, field{name, f})
		}
	}
	return fields
}

// fieldAt returns the field of table that the last step of path names.
func fieldAt(table reflect.Type, path keyPath) (field, error) {
	fields, name := fieldsOf(table), path[len(path)-1].name
	if i := slices.IndexFunc(fields, func(f field) bool { return f.name == name }); i >= 0 {
		return fields[i], nil
	}
	if len(fields) == 0 {
		return field{}, fmt.Errorf("unknown key %s; %s is %s", path, path.parent(), shapeOf(table))
	}
	if table == reflect.TypeFor[Price]() && strings.IndexAny(name, "0123456789") == 0 {
		model := path.parent()[len(path)-2].name + "." + name
		return field{}, fmt.Errorf("unknown key %s; a name with a dot needs quotes, as in %s", path, keyOf("prices", model))
	}
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	if best, near := Nearest(name, names); near {
		return field{}, fmt.Errorf("unknown key %s; did you mean %s?", path, path.parent().key(best))
	}
	// A right key under a wrong header is as common as a wrong spelling.
	for _, key := range Keys() {
		if strings.HasSuffix(key.Name, "."+name) {
			return field{}, fmt.Errorf("unknown key %s; did you mean %s? Keys here: %s", path, key.Name, strings.Join(names, ", "))
		}
	}
	return field{}, fmt.Errorf("unknown key %s; %s", path, suggest(name, names))
}

// typeAt returns the type of a key of config.toml, or says which key may have been meant.
func typeAt(path keyPath) (reflect.Type, error) {
	t := reflect.TypeFor[Config]()
	for i, s := range path {
		switch {
		case t == reflect.TypeFor[Schema]():
		case s.inList && t.Kind() == reflect.Slice, !s.inList && t.Kind() == reflect.Map:
			t = t.Elem()
		case s.inList:
			return nil, fmt.Errorf("%s is not a list", path[:i])
		default:
			f, err := fieldAt(t, path[:i+1])
			if err != nil {
				return nil, err
			}
			t = f.Type
		}
	}
	return t, nil
}
