package config

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/efr-dev/efr/internal/rules"
)

// TOML writes the whole config, defaults included, as a file that loads to the same.
func (c *Config) TOML() string { return strings.Join(c.tree().sections(nil), "\n") }

// JSON writes the same as [Config.TOML], as one JSON object.
func (c *Config) JSON() ([]byte, error) { return json.Marshal(c.tree()) }

// Get returns the value of a key: text as it is, all else as TOML. A key with no value gives "".
func (c *Config) Get(key string) (string, error) {
	path, err := parseKey(key)
	if err != nil {
		return "", err
	}
	if _, err := typeAt(path); err != nil {
		return "", err
	}
	switch v := c.tree().find(path); {
	case v == nil:
		return "", nil
	case v.kind == unstable.String:
		return v.text, nil
	case path.hasIndex() || (!v.isTable() && !v.isListOfTables()):
		return v.String(), nil
	default:
		parent := newTable()
		parent.add(path[len(path)-1].name, v)
		return strings.TrimSpace(strings.Join(parent.sections(path.parent()), "\n")), nil
	}
}

func (c *Config) tree() *value { return encode(reflect.ValueOf(c), true) }

// encode is the inverse of decoding. It returns nil for a value that is not set. With complete, false,
// zero and an empty list count as set; that is right for keys that always exist, and noise in the
// entries that the user adds.
func encode(from reflect.Value, complete bool) *value {
	if from.Kind() == reflect.Pointer {
		if from.IsNil() {
			return nil
		}
		from = from.Elem()
		complete = complete || from.Kind() != reflect.Struct
	}
	switch source := from.Interface().(type) {
	case rules.Rule:
		return encodeRule(source)
	case rules.Resource:
		return encodeResource(source)
	case Duration: // no span in a file is zero
		if source.Duration == 0 {
			return nil
		}
	case rules.Decision: // its zero is a value, "deny"
		return newString(source.String())
	}
	want := shapeOf(from.Type())
	if from.IsZero() && (!complete || from.Kind() == reflect.String) {
		return nil
	}
	switch want {
	case aList:
		list := &value{kind: unstable.Array}
		for i := range from.Len() {
			list.items = append(list.items, encodeEntry(from.Index(i)))
		}
		return list
	case aTable:
		return encodeTable(from, complete)
	default:
		return encodeScalar(from)
	}
}

// encodeEntry encodes an entry of a list or a map, which exists even when it is empty.
func encodeEntry(from reflect.Value) *value {
	if v := encode(from, false); v != nil {
		return v
	}
	if from.Kind() == reflect.String {
		return newString("")
	}
	return newTable()
}

func encodeTable(from reflect.Value, complete bool) *value {
	table := newTable()
	if from.Kind() == reflect.Map {
		keys := from.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			table.add(key.String(), encodeEntry(from.MapIndex(key)))
		}
	}
	for _, f := range fieldsOf(from.Type()) {
		if v := encode(from.FieldByIndex(f.Index), complete); v != nil {
			table.add(f.name, v)
		}
	}
	return table
}

func encodeScalar(from reflect.Value) *value {
	switch source := from.Interface().(type) {
	case Schema:
		v, _ := valueFromJSON(source.RawMessage) // it was made from a value
		return v
	case Dollars:
		return &value{kind: unstable.Float, text: strconv.FormatFloat(float64(source), 'f', -1, 64)}
	case encoding.TextMarshaler:
		text, _ := source.MarshalText() // none of ours fails
		return newString(string(text))
	case bool:
		return &value{kind: unstable.Bool, text: fmt.Sprint(source)}
	case int:
		return &value{kind: unstable.Integer, text: fmt.Sprint(source)}
	}
	return newString(from.String())
}
