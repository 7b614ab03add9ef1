package rules

import (
	"fmt"
	"strings"
)

// DescribeRules says what the rules of a lasting yes allow: "git add … and exactly git push in this project".
func DescribeRules(list []Rule) string {
	var order []string
	groups := map[string][]string{}
	for _, rule := range list {
		var group, item string
		switch resource := rule.Resource; {
		case resource.Command != nil:
			group, item = "%s"+strings.ReplaceAll(describeScope(rule), "%", "%%"), resource.Command.describe()
		case resource.Secret != nil && resource.Secret.Host != "":
			group, item = "lending %s in this project", resource.Secret.Name+" to "+resource.Secret.Host
		case resource.Secret != nil:
			group, item = "giving calls the real %s in this project", resource.Secret.Name
		case resource.Host != "":
			group, item = "connecting to %s", resource.Host
		case rule.Action == ActionWrite:
			group, item = "writing %s", resource.Under
		default:
			group, item = "reading %s", resource.Under
		}
		order, groups[group] = appendNew(order, group), appendNew(groups[group], item)
	}
	for i, group := range order {
		order[i] = fmt.Sprintf(group, Few(groups[group], len(groups[group])))
	}
	return strings.Join(order, "; ")
}

func describeScope(rule Rule) (scope string) {
	switch under := rule.Resource.Command.Under; under {
	case "":
	case "project":
		scope = " in this project"
	case "scratch":
		scope = " in $SCRATCH"
	default:
		scope = " in " + under
	}
	if rule.Action == ActionNetwork {
		scope += ", to any host"
	}
	if rule.Needs.Outside {
		scope += ", outside the sandbox"
	}
	return scope
}

func (c *CommandPattern) describe() string {
	const longest = 40
	words := strings.Join(append([]string{c.Program}, c.Args...), " ")
	switch {
	case c.MaxOperands == nil:
		return words + " …"
	case len(words) > longest:
		return "exactly this " + c.Program + " command"
	}
	return "exactly " + words
}
