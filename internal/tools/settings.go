package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/tools/patch"
)

// Settings is the settings tool: the agent's only way to change config.toml.
type Settings struct{}

// Spec describes the tool.
func (Settings) Spec() model.Tool {
	return model.Tool{
		Name: "settings",
		Description: "Read or change efr's own config.toml, when the user asks for that. They see the diff of each change and " +
			"must approve it. remember adds value to their own AGENTS.md, for all later conversations. read gives the settings in force, or one key. A rule is such as " +
			`{"action":"execute","resource":{"command":{"program":"cargo","args":["test"]}},"effect":"allow"}; ` +
			`action: any, read, write, execute, network; resource: "any", "project", {"under":PATH}, {"host":HOST}, ` +
			`{"class":CLASS} or a command; effect: allow, ask, deny. Only the user can change permissions.allow_full.`,
		Schema: json.RawMessage(`{"type":"object","properties":{` +
			`"op":{"type":"string","enum":["read","set","unset","add_rule","remove_rule","remember"]},` +
			`"key":{"type":"string","description":"A dotted key, such as permissions.mode."},` +
			`"value":{"type":"string","description":"For set, text as it is and all else as JSON. For add_rule, a rule. ` +
			`For remove_rule, a rule or its position from 0."}},"required":["op"]}`),
	}
}

type settingsInput struct {
	Op  string `json:"op"`
	Key string `json:"key"`
	// Value is a string by the schema, but models also give the JSON itself.
	Value json.RawMessage `json:"value"`
}

// Prepare reads the input. A change is worked out here, once: what is written is what was shown.
func (Settings) Prepare(_ context.Context, scope *Scope, input []byte) (*Prepared, error) {
	var in settingsInput
	if err := readFields(input, &in, "op"); err != nil {
		return nil, err
	}
	summary := strings.Join(strings.Fields(in.Op+" "+in.Key+" "+in.text()), " ")
	if in.Op == "read" {
		return readSettings(scope, summary, in.Key)
	}
	if in.Op == "remember" {
		return remember(scope, in.text())
	}
	if strings.Contains(strings.ToLower(in.Key), "allow_full") {
		return allowFullCall(summary), nil
	}
	edit, err := in.edit()
	if err != nil {
		return nil, err
	}
	change, err := config.Plan(scope.Paths, edit)
	switch {
	case err != nil:
		return nil, err
	case change.Old == nil || change.New == nil:
		// What a broken file says of allow_full is not in force, and mending the file would put it there.
		return nil, errors.New("config.toml has an error that the user must mend first; efr config check shows it")
	case change.Old.Permissions.AllowFull != change.New.Permissions.AllowFull:
		return allowFullCall(summary), nil
	}
	return changeSettings(scope, summary, change), nil
}

func (in settingsInput) text() string {
	var text string
	if json.Unmarshal(in.Value, &text) != nil {
		return string(in.Value)
	}
	return text
}

func (in settingsInput) edit() (config.Edit, error) {
	switch in.Op {
	case "set":
		if in.Value == nil || string(in.Value) == "null" {
			return nil, errors.New("set needs a value; to remove a key, use unset")
		}
		return config.Set(in.Key, in.text()), nil
	case "unset":
		return config.Unset(in.Key), nil
	case "add_rule":
		rule, err := config.ParseRule(in.text())
		return config.AddRule(rule), err
	case "remove_rule":
		if position, err := strconv.Atoi(in.text()); err == nil {
			return config.Unset(fmt.Sprintf("permissions.rules[%d]", position)), nil
		}
		if in.text() == "" && strings.HasPrefix(in.Key, "permissions.rules[") {
			return config.Unset(in.Key), nil
		}
		rule, err := config.ParseRule(in.text())
		return config.RemoveRule(rule), err
	}
	return nil, fmt.Errorf("unknown op %.40q; choices: read, set, unset, add_rule, remove_rule, remember", in.Op)
}

func readSettings(scope *Scope, summary, key string) (*Prepared, error) {
	file, err := scope.findFile(scope.Paths.ConfigFile(), true)
	if err != nil {
		return nil, err
	}
	effect := rules.Effect{Kind: rules.Read, Source: rules.FromAgent, Part: "settings", Path: file.Path.Path}
	return &Prepared{Summary: summary, Effects: []rules.Effect{effect}, Run: func(context.Context, Permit) (Result, error) {
		if key == "" {
			return Result{Text: scope.Config.TOML()}, nil
		}
		switch value, err := scope.Config.Get(key); {
		case err != nil:
			return failedWith(err), nil
		case value == "":
			return Result{Text: key + " is not set"}, nil
		default:
			return Result{Text: value}, nil
		}
	}}, nil
}

// allowFullCall is denied by a floor. It stays a call, not a bad input, so that the log shows a denial.
func allowFullCall(summary string) *Prepared {
	const refusal = "the settings tool never changes permissions.allow_full; the user can, with efr config set"
	return &Prepared{
		Summary: summary,
		Effects: []rules.Effect{{Kind: rules.Control, Source: rules.FromAgent, Part: "permissions.allow_full", Detail: refusal}},
		Run:     func(context.Context, Permit) (Result, error) { return Result{Text: refusal, Failed: true}, nil },
	}
}

func changeSettings(scope *Scope, summary string, change *config.Change) *Prepared {
	name := scope.Policy.Places.Short(scope.Paths.ConfigFile())
	diff := udiff.Unified(name, name, patch.Plain(change.Before), patch.Plain(change.After))
	return &Prepared{
		Summary: summary,
		Effects: []rules.Effect{{Kind: rules.Settings, Source: rules.FromAgent, Part: summary}},
		Preview: func() (string, error) { return diff, nil },
		Run: func(context.Context, Permit) (Result, error) {
			if err := change.Write(); err != nil {
				return failedWith(err), nil
			}
			if diff == "" {
				return Result{Text: "config.toml says so already."}, nil
			}
			return Result{Text: "Saved config.toml. This turn keeps its mode and its model.", Diff: diff}, nil
		},
	}
}
