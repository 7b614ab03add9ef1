package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/efr-dev/efr/internal/rules"
)

// Edit is one change to config.toml. [Apply] writes it, and [Plan] shows it first.
type Edit func(*document) error

// Set gives a key a value. Text needs no quotes; a list or a table is written as TOML or JSON.
func Set(key, text string) Edit {
	return func(d *document) error {
		path, err := parseKey(key)
		if err != nil {
			return err
		}
		t, err := typeAt(path)
		if err != nil {
			return err
		}
		return d.set(path, valueFor(t, text))
	}
}

// valueFor reads what a person typed for a key of type t. What fits no reading is kept as text, so
// that the check of the new file says what the key takes.
func valueFor(t reflect.Type, text string) *value {
	want := shapeOf(t)
	if want == aSwitch {
		text = strings.ToLower(text)
	}
	v, err := parseStructured(text)
	switch {
	case err == nil && (want.fits(v) || want == aSchema):
		return v
	case want == aList && text != "" && !strings.ContainsAny(text, ` ,["`):
		return &value{kind: unstable.Array, items: []*value{newString(text)}}
	}
	return newString(text)
}

func parseStructured(text string) (*value, error) {
	v, err := parseValue(text)
	if err != nil && json.Valid([]byte(text)) {
		return valueFromJSON([]byte(text))
	}
	return v, err
}

// Unset removes a key, a table or an entry of a list, such as permissions.rules[0]. It also removes
// a key that efr does not know, to mend a file.
func Unset(key string) Edit {
	return func(d *document) error {
		path, err := parseKey(key)
		switch {
		case err != nil:
			return err
		case d.root.find(path) != nil:
			return d.unset(path)
		case path.hasIndex():
			return fmt.Errorf("the file has no %s; entries count from 0", path)
		}
		_, err = typeAt(path)
		return err
	}
}

// AddRule adds a rule after all others, so that it wins. It does nothing if the rule is the last already.
func AddRule(rule rules.Rule) Edit {
	return func(d *document) error {
		if list := d.root.find(rulesKey); list != nil && len(list.items) > 0 && d.indexOfRule(rule) == len(list.items)-1 {
			return nil
		}
		return d.appendEntry(rulesKey, encodeRule(rule))
	}
}

// RemoveRule removes the last rule that says the same as rule, whatever its reason.
func RemoveRule(rule rules.Rule) Edit {
	return func(d *document) error {
		i := d.indexOfRule(rule)
		if i < 0 {
			return errors.New("the file has no such rule")
		}
		return d.unset(rulesKey.item(i))
	}
}

func (d *document) indexOfRule(rule rules.Rule) int {
	if list := d.root.find(rulesKey); list != nil {
		for i, entry := range slices.Backward(list.items) {
			if written, err := ParseRule(entry.String()); err == nil && sameRule(written, rule) {
				return i
			}
		}
	}
	return -1
}

func sameRule(a, b rules.Rule) bool {
	a.Reason, b.Reason = "", ""
	return RuleTOML(a) == RuleTOML(b)
}

// Change is a checked edit of config.toml that has not been written yet.
type Change struct {
	// Before and After are the file's text.
	Before, After string
	// Old and New are what that text means; nil where it has problems. A change may leave problems only
	// if it mends some and adds none.
	Old, New *Config

	paths Paths
}

// Plan works out and checks what edits would do to config.toml. It writes nothing.
func Plan(paths Paths, edits ...Edit) (*Change, error) {
	doc, err := readDocument(paths.ConfigFile())
	if err != nil {
		return nil, err
	}
	change := &Change{Before: doc.bom + doc.text, paths: paths}
	var before, after error
	change.Old, before = doc.config()
	for _, edit := range edits {
		if err := edit(doc); err != nil {
			return nil, err
		}
	}
	if change.After = doc.bom + doc.text; len(change.After) > int(maxFileSize) {
		return nil, fmt.Errorf("the change would make %s larger than %s", doc.file, maxFileSize)
	}
	change.New, after = doc.config()
	if err := refusal(before, after); err != nil {
		return nil, err
	}
	return change, nil
}

// refusal says why an edit may not be written, given the file's problems before and after it.
func refusal(before, after error) error {
	had, _ := errors.AsType[Problems](before)
	has, _ := errors.AsType[Problems](after)
	for _, p := range has {
		if !slices.ContainsFunc(had, func(old *Problem) bool { return old.Message == p.Message }) {
			// Its line would be one of a file that is never written.
			return errors.New(p.Message)
		}
	}
	if len(has) > 0 && len(has) == len(had) {
		return before
	}
	return nil
}

// Write saves the change, unless the file is no longer the one that it was planned for.
func (c *Change) Write() error {
	return locked(c.paths.Config, func() error {
		now, err := readFile(c.paths.ConfigFile())
		if err != nil {
			return err
		}
		if now != c.Before {
			return fmt.Errorf("%s changed in the meantime; nothing was written", c.paths.ConfigFile())
		}
		return c.write()
	})
}

func (c *Change) write() error {
	if c.After == c.Before {
		return nil
	}
	return WriteFile(c.paths.ConfigFile(), []byte(c.After))
}

// Apply checks and writes edits. Several programs may call it at once, and none loses its edit.
func Apply(paths Paths, edits ...Edit) error {
	return locked(paths.Config, func() error {
		change, err := Plan(paths, edits...)
		if err != nil {
			return err
		}
		return change.write()
	})
}
