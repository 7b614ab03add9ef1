package config

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

var rulesKey = keyOf("permissions", "rules")

// ruleTable is how a rule is written.
type ruleTable struct {
	Action   rules.Action   `toml:"action"`
	Resource rules.Resource `toml:"resource"`
	Effect   rules.Decision `toml:"effect"`
	Reason   string         `toml:"reason"`
	Needs    rules.Grant    `toml:"needs"`
}

// resourceTable is how a resource other than "any" and "project" is written.
type resourceTable struct {
	Class   rules.Class           `toml:"class"`
	Under   string                `toml:"under"`
	Host    string                `toml:"host"`
	Command *rules.CommandPattern `toml:"command"`
	Secret  *rules.SecretPattern  `toml:"secret"`
}

// RuleTOML writes a rule as the [[permissions.rules]] table that [AddRule] adds.
func RuleTOML(rule rules.Rule) string { return encodeRule(rule).listEntry(rulesKey) }

// ParseRule reads one rule: a JSON object, an inline table, or the lines of a [[permissions.rules]]
// table with or without that header.
func ParseRule(text string) (rules.Rule, error) {
	text = strings.TrimPrefix(strings.TrimSpace(text), "[["+rulesKey.String()+"]]")
	v, err := parseStructured(text)
	if err != nil {
		doc, err := parseDocument("rule", text)
		if err != nil {
			return rules.Rule{}, err
		}
		v = doc.root
	}
	var rule rules.Rule
	d := &decoder{doc: &document{root: newTable()}}
	d.decode(keyOf("rule"), v, reflect.ValueOf(&rule).Elem())
	if len(d.problems) > 0 {
		return rules.Rule{}, errors.New(d.problems[0].Message)
	}
	rule.Name = ""
	return rule, nil
}

func (d *decoder) decodeRule(path keyPath, v *value, into *rules.Rule) {
	var t ruleTable
	d.decodeTable(path, v, reflect.ValueOf(&t).Elem())
	*into = rules.Rule{Action: t.Action, Resource: t.Resource, Effect: t.Effect, Reason: t.Reason, Needs: t.Needs, Name: path.String()}
	for _, name := range []string{"action", "resource", "effect"} {
		if !slices.Contains(v.names, name) {
			d.reject(path, "%s is missing; a rule has an action, a resource and an effect", name)
		}
	}
	if err := into.Check(); err != nil {
		d.reject(path, "%s", strings.ReplaceAll(err.Error(), "\n", "; "))
	}
}

func (d *decoder) decodeResource(path keyPath, v *value, into *rules.Resource) {
	if !v.isTable() {
		word := strings.ToLower(v.text)
		into.Any, into.Project = word == "any", word == "project"
		if best, near := Nearest(word, []string{"any", "project"}); near && word != best {
			d.reject(path, "unknown resource %q; did you mean %s?", v.text, best)
		} else if !near {
			d.reject(path, "expected %s, found %s", aResource, v.describe())
		}
		return
	}
	var t resourceTable
	d.decodeTable(path, v, reflect.ValueOf(&t).Elem())
	*into = rules.Resource{Class: t.Class, Under: t.Under, Host: t.Host, Command: t.Command, Secret: t.Secret}
	if len(v.names) != 1 {
		d.reject(path, "give exactly one of class, under, host, command and secret")
	}
}

func encodeRule(r rules.Rule) *value {
	return encodeTable(reflect.ValueOf(ruleTable{r.Action, r.Resource, r.Effect, r.Reason, r.Needs}), false)
}

func encodeResource(r rules.Resource) *value {
	switch {
	case r.Any:
		return newString("any")
	case r.Project:
		return newString("project")
	}
	return encodeTable(reflect.ValueOf(resourceTable{r.Class, r.Under, r.Host, r.Command, r.Secret}), false)
}
