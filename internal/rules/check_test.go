package rules

import (
	"fmt"
	"strings"
	"testing"
)

func TestABadRuleIsToldItsFault(t *testing.T) {
	on := func(resource Resource) Rule { return Rule{Action: ActionAny, Effect: Allow, Resource: resource} }
	command := func(pattern CommandPattern) Rule { return on(Resource{Command: &pattern}) }
	everything := Resource{Any: true}
	for want, rule := range map[string]Rule{
		`unknown action "run"`:      {Action: "run", Effect: Allow, Resource: everything},
		`unknown effect "review"`:   {Action: ActionAny, Effect: Review, Resource: everything},
		"needs is only granted":     {Action: ActionAny, Effect: Ask, Resource: everything, Needs: Grant{Outside: true}},
		"needs holds an empty path": {Action: ActionAny, Effect: Allow, Resource: everything, Needs: Grant{Sockets: []string{""}}},
		`"network" takes "any"`:     {Action: ActionNetwork, Effect: Allow, Resource: Resource{Project: true}},
		`unknown class "mine"`:      on(Resource{Class: "mine"}),
		"no valid port":             on(Resource{Host: "example.org:65536"}),
		"must be absolute":          on(Resource{Under: "src"}),
		"takes no pattern":          on(Resource{Under: "~/src/*"}),
		"holds a space":             command(CommandPattern{Program: "git push"}),
		"min_operands is above":     command(CommandPattern{Program: "rm", MinOperands: new(2), MaxOperands: new(1)}),
		"cannot be negative":        command(CommandPattern{Program: "rm", MaxOptions: new(-1)}),
		`--force, not "force"`:      command(CommandPattern{Program: "rm", Forbid: []string{"-r", "force"}}),
		"<nil>":                     command(CommandPattern{Program: "/opt/my tools/rm", Forbid: []string{"-r"}, Under: "$SCRATCH/a"}),
	} {
		if got := fmt.Sprint(rule.Check()); !strings.Contains(got, want) {
			t.Errorf("%+v gives %q, want %q", rule, got, want)
		}
	}
}

func TestAnUnknownModeIsToldTheChoices(t *testing.T) {
	mode := Cautious
	if err := mode.UnmarshalText([]byte("yolo")); mode != Cautious || !strings.Contains(fmt.Sprint(err), "manual, cautious, auto, full") {
		t.Errorf("the mode is %s, with %v", mode, err)
	}
}
