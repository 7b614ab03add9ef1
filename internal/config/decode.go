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

// decoder fills Go values from a document and gathers what is wrong with it. The library's own decoder
// would not do: it matches keys in any letter case, and has no line for a value that is read but wrong.
type decoder struct {
	doc      *document
	problems Problems
	failed   []keyPath
}

// fail records a problem at the line of path, or of the nearest table above it.
func (d *decoder) fail(path keyPath, format string, args ...any) {
	if len(d.problems) == maxProblems {
		return
	}
	at, _ := d.doc.root.deepest(path)
	d.problems = append(d.problems, &Problem{d.doc.file, d.doc.line(at.whole.start), fmt.Sprintf(format, args...)})
	d.failed = append(d.failed, path)
}

// reject records that the value at path is wrong, unless that follows from a problem already known.
func (d *decoder) reject(path keyPath, format string, args ...any) {
	if !slices.ContainsFunc(d.failed, func(p keyPath) bool { return p.within(path) || path.within(p) }) {
		d.fail(path, "%s: %s", path, fmt.Sprintf(format, args...))
	}
}

func (d *decoder) has(path keyPath) bool { return d.doc.root.find(path) != nil }

func (d *decoder) err() error {
	if len(d.problems) == 0 {
		return nil
	}
	slices.SortStableFunc(d.problems, func(a, b *Problem) int { return a.Line - b.Line })
	return d.problems
}

// decodeFile fills the struct that into points to, unless the file is of a newer format.
func (d *decoder) decodeFile(into any) (known bool) {
	key := keyOf("version")
	if v := d.doc.root.find(key); v != nil && v.kind == unstable.Integer && v.text != strconv.Itoa(formatVersion) {
		d.fail(key, "the file has format version %s, and this efr reads version %d; update efr", v.text, formatVersion)
		return false
	}
	d.decode(nil, d.doc.root, reflect.ValueOf(into).Elem())
	return true
}

func (d *decoder) decode(path keyPath, v *value, into reflect.Value) {
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	want := shapeOf(into.Type())
	if !want.fits(v) {
		d.reject(path, "expected %s, found %s", expected(path, into.Type()), v.describe())
		return
	}
	switch target := into.Addr().Interface().(type) {
	case *rules.Rule:
		d.decodeRule(path, v, target)
	case *rules.Resource:
		d.decodeResource(path, v, target)
	default:
		switch want {
		case aList:
			d.decodeList(path, v, into)
		case aTable:
			d.decodeTable(path, v, into)
		default:
			if err := decodeScalar(v, into); err != nil {
				d.reject(path, "%v", err)
			}
		}
	}
}

func (s shape) fits(v *value) bool {
	switch s {
	case aSwitch:
		return v.kind == unstable.Bool
	case aNumber:
		return v.kind == unstable.Integer
	case aSize:
		return v.kind == unstable.Integer || v.kind == unstable.String
	case anAmount:
		return v.kind == unstable.Integer || v.kind == unstable.Float
	case aList:
		return v.isList()
	case aTable, aSchema:
		return v.isTable()
	case aResource:
		return v.isTable() || v.kind == unstable.String
	default:
		return v.kind == unstable.String
	}
}

func expected(path keyPath, t reflect.Type) string {
	switch want := shapeOf(t); {
	case want == aWord:
		return "one of " + strings.Join(choices[t], ", ")
	case want == aList && shapeOf(t.Elem()) == aTable:
		return "a list of tables, each under [[" + path.String() + "]]"
	case want == aList:
		return `a list such as ["a", "b"]`
	default:
		return string(want)
	}
}

func (v *value) describe() string {
	switch {
	case v.isTable():
		return "a table"
	case v.isList():
		return "a list"
	case v.kind == unstable.String:
		return fmt.Sprintf("the text %.60q", v.text)
	}
	return v.text
}

func (d *decoder) decodeList(path keyPath, v *value, into reflect.Value) {
	into.Set(reflect.MakeSlice(into.Type(), len(v.items), len(v.items)))
	for i, item := range v.items {
		d.decode(path.item(i), item, into.Index(i))
	}
}

func (d *decoder) decodeTable(path keyPath, v *value, into reflect.Value) {
	if into.Kind() == reflect.Map {
		into.Set(reflect.MakeMap(into.Type()))
		for i, name := range v.names {
			entry := reflect.New(into.Type().Elem()).Elem()
			d.decode(path.key(name), v.items[i], entry)
			into.SetMapIndex(reflect.ValueOf(name), entry)
		}
		return
	}
	for i, name := range v.names {
		if len(d.problems) == maxProblems {
			return
		}
		if f, err := fieldAt(into.Type(), path.key(name)); err != nil {
			d.fail(path.key(name), "%v", err)
		} else {
			d.decode(path.key(name), v.items[i], into.FieldByIndex(f.Index))
		}
	}
}

func decodeScalar(v *value, into reflect.Value) error {
	text := v.text
	if words := choices[into.Type()]; words != nil {
		if text = strings.ToLower(strings.TrimSpace(text)); !slices.Contains(words, text) {
			return fmt.Errorf("unknown value %.60q; %s", v.text, suggest(text, words))
		}
	}
	if v.kind == unstable.Integer && into.CanInt() {
		n, err := strconv.ParseInt(text, 0, 64)
		if err != nil || n < 0 {
			return fmt.Errorf("%s is below zero", text)
		}
		into.SetInt(n)
		return nil
	}
	var err error
	switch target := into.Addr().Interface().(type) {
	case *Schema:
		target.RawMessage, err = json.Marshal(v)
	case encoding.TextUnmarshaler:
		err = target.UnmarshalText([]byte(text))
	case *bool:
		*target = text == "true"
	default:
		into.SetString(text)
	}
	return err
}
