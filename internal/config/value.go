package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/pelletier/go-toml/v2/unstable"
)

// value is a TOML value. One that was parsed also knows where it stands in its file.
type value struct {
	kind  unstable.Kind // Table and Array stand for every way to write one
	text  string        // a string's contents, or any other scalar as written
	names []string      // a table's keys, in order
	items []*value      // the values of those keys, or a list's entries

	// whole covers "key = value", an entry of a list or a table's header; own covers the value alone.
	whole, own span
	// inline says that the value is written in one piece, not under a header or as dotted keys.
	inline bool
}

// span is a range of bytes in a file.
type span struct{ start, end int }

func newTable() *value             { return &value{kind: unstable.Table} }
func newString(text string) *value { return &value{kind: unstable.String, text: text} }

func (v *value) isTable() bool { return v.kind == unstable.Table }
func (v *value) isList() bool  { return v.kind == unstable.Array }

func (v *value) isListOfTables() bool { return v.isList() && len(v.items) > 0 && v.items[0].isTable() }

func (v *value) add(name string, item *value) *value {
	v.names, v.items = append(v.names, name), append(v.items, item)
	return item
}

func (v *value) child(s step) *value {
	i := s.index
	if !s.inList {
		i = slices.Index(v.names, s.name)
	}
	if s.inList != v.isList() || i < 0 || i >= len(v.items) {
		return nil
	}
	return v.items[i]
}

// deepest follows a path as far as it exists, and says how many steps that is.
func (v *value) deepest(path keyPath) (*value, int) {
	for i, s := range path {
		next := v.child(s)
		if next == nil {
			return v, i
		}
		v = next
	}
	return v, len(path)
}

func (v *value) find(path keyPath) *value {
	if found, depth := v.deepest(path); depth == len(path) {
		return found
	}
	return nil
}

// String writes the value as TOML on one line.
func (v *value) String() string {
	switch {
	case v.kind == unstable.String:
		return quote(v.text)
	case v.isList():
		parts := make([]string, len(v.items))
		for i, item := range v.items {
			parts[i] = item.String()
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case v.isTable() && len(v.items) == 0:
		return "{}"
	case v.isTable():
		return "{ " + strings.Join(v.pairs(), ", ") + " }"
	}
	return v.text
}

// pairs writes each key of a table as "key = value".
func (v *value) pairs() []string {
	pairs := make([]string, len(v.items))
	for i, item := range v.items {
		pairs[i] = pair(keyOf(v.names[i]), item)
	}
	return pairs
}

func pair(key keyPath, v *value) string { return key.String() + " = " + v.String() }

// listEntry writes a table as one [[path]] section.
func (v *value) listEntry(path keyPath) string {
	return strings.Join(append([]string{"[[" + path.String() + "]]"}, v.pairs()...), "\n") + "\n"
}

// sections writes a table the way that people do: its plain keys, then a section for each inner table.
func (v *value) sections(path keyPath) []string {
	var plain string
	var inner []string
	for i, item := range v.items {
		switch at := path.key(v.names[i]); {
		case item.isTable():
			inner = append(inner, item.sections(at)...)
		case item.isListOfTables():
			for _, entry := range item.items {
				inner = append(inner, entry.listEntry(at))
			}
		default:
			plain += pair(keyOf(v.names[i]), item) + "\n"
		}
	}
	switch {
	case plain == "":
		return inner
	case len(path) > 0:
		plain = "[" + path.String() + "]\n" + plain
	}
	return append([]string{plain}, inner...)
}

// quote writes a TOML string in which every character is visible.
func quote(text string) string {
	var b strings.Builder
	b.WriteByte('"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			b.WriteByte('\\')
			b.WriteRune(r)
		case r == '\n':
			b.WriteString(`\n`)
		case !unicode.IsPrint(r):
			fmt.Fprintf(&b, `\U%08X`, r)
		default:
			b.WriteRune(r)
		}
	}
	b.WriteByte('"')
	return b.String()
}

// MarshalJSON writes the value as JSON, keeping the order of keys.
func (v *value) MarshalJSON() ([]byte, error) {
	switch v.kind {
	case unstable.Array:
		return json.Marshal(append([]*value{}, v.items...))
	case unstable.Table:
		members := make([]string, len(v.items))
		for i, item := range v.items {
			member, err := json.Marshal(map[string]*value{v.names[i]: item})
			if err != nil {
				return nil, err
			}
			members[i] = string(member[1 : len(member)-1])
		}
		return []byte("{" + strings.Join(members, ",") + "}"), nil
	case unstable.Bool, unstable.Integer, unstable.Float:
		return []byte(strings.ReplaceAll(v.text, "_", "")), nil
	default:
		return json.Marshal(v.text)
	}
}

// valueFromJSON reads JSON as the TOML value that means the same.
func valueFromJSON(data []byte) (*value, error) {
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.UseNumber()
	return readJSON(decoder)
}

func readJSON(decoder *json.Decoder) (*value, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case string:
		return newString(token), nil
	case bool, json.Number:
		return parseValue(fmt.Sprint(token))
	case json.Delim:
		return readJSONMembers(decoder, token == '{')
	}
	return nil, errors.New("TOML has no null; unset the key instead")
}

func readJSONMembers(decoder *json.Decoder, object bool) (*value, error) {
	v := &value{kind: unstable.Array}
	if object {
		v = newTable()
	}
	for decoder.More() {
		if object {
			name, err := readJSON(decoder)
			if err != nil {
				return nil, err
			}
			v.names = append(v.names, name.text)
		}
		item, err := readJSON(decoder)
		if err != nil {
			return nil, err
		}
		v.items = append(v.items, item)
	}
	_, err := decoder.Token()
	return v, err
}
