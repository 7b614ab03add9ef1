package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/rules"
)

// converses are the effects of a call that touches nothing but the conversation.
func converses() []rules.Effect {
	return []rules.Effect{{Kind: rules.Converse, Source: rules.FromAgent}}
}

// AskUser is the ask_user tool.
type AskUser struct{}

// Spec implements [Tool].
func (AskUser) Spec() model.Tool {
	return model.Tool{
		Name: "ask_user",
		Description: "Ask the user for a choice that is theirs and that you cannot look up, and wait for the answer. They may pick an option " +
			"or write their own. Never use it to ask for permission: make the call.",
		Schema: json.RawMessage(`{"type":"object","properties":{"question":{"type":"string"},` +
			`"options":{"type":"array","items":{"type":"string"},"description":"Up to 9 short answers."}},"required":["question"]}`),
	}
}

// Prepare implements [Tool].
func (AskUser) Prepare(_ context.Context, _ *Scope, input []byte) (*Prepared, error) {
	const maxOptions, maxText = 9, 4 << 10
	var in struct {
		Question string   `json:"question"`
		Options  []string `json:"options"`
	}
	switch err := readFields(input, &in, "question"); {
	case err != nil:
		return nil, err
	case strings.TrimSpace(in.Question) == "":
		return nil, errors.New("the question is empty")
	case len(in.Options) > maxOptions, len(input) > maxText:
		return nil, fmt.Errorf("a question has at most %d options and %d bytes", maxOptions, maxText)
	}
	return &Prepared{
		Summary: in.Question, Effects: converses(), Inquiry: &Inquiry{Text: in.Question, Options: in.Options},
		Run: func(_ context.Context, permit Permit) (Result, error) {
			return Result{Text: "The user answers: " + cmp.Or(permit.Reply, "yes")}, nil
		},
	}, nil
}

// GoOn is efr's own question whether a long turn is to go on. No model is offered it.
type GoOn struct{ Text string }

// Spec implements [Tool].
func (GoOn) Spec() model.Tool { return model.Tool{Name: "go_on"} }

// Prepare implements [Tool].
func (g GoOn) Prepare(context.Context, *Scope, []byte) (*Prepared, error) {
	return &Prepared{
		Summary: g.Text, Effects: converses(), Inquiry: &Inquiry{Text: g.Text, YesOrNo: true},
		Run: func(context.Context, Permit) (Result, error) { return Result{Text: "the turn goes on"}, nil },
	}, nil
}

// Checklist is the checklist tool.
type Checklist struct{}

// Spec implements [Tool].
func (Checklist) Spec() model.Tool {
	return model.Tool{
		Name:        "checklist",
		Description: "Show the user the steps of your work. Give the whole list each time, and again whenever a step starts or is done.",
		Schema: json.RawMessage(`{"type":"object","properties":{"items":{"type":"array","items":{"type":"object","properties":{` +
			`"text":{"type":"string"},"state":{"type":"string","enum":["todo","doing","done"]}},"required":["text","state"]}}},"required":["items"]}`),
	}
}

var progress = map[string]efrv1.Progress{
	"todo": efrv1.Progress_PROGRESS_TODO, "doing": efrv1.Progress_PROGRESS_DOING, "done": efrv1.Progress_PROGRESS_DONE,
}

// Prepare implements [Tool].
func (Checklist) Prepare(_ context.Context, _ *Scope, input []byte) (*Prepared, error) {
	const maxItems = 50
	var in struct {
		Items []struct{ Text, State string } `json:"items"`
	}
	if err := readFields(input, &in, "items"); err != nil {
		return nil, err
	}
	if len(in.Items) > maxItems {
		return nil, fmt.Errorf("a checklist has at most %d items", maxItems)
	}
	var items []*efrv1.ChecklistItem
	done := 0
	for i, item := range in.Items {
		state, known := progress[item.State]
		if !known || strings.TrimSpace(item.Text) == "" {
			return nil, fmt.Errorf("item %d needs a text, and a state of todo, doing or done", i+1)
		}
		items = append(items, &efrv1.ChecklistItem{Text: fmt.Sprintf("%.300s", item.Text), State: state})
		if item.State == "done" {
			done++
		}
	}
	summary := fmt.Sprintf("%d of %d done", done, len(items))
	return &Prepared{Summary: summary, Effects: converses(), Run: func(context.Context, Permit) (Result, error) {
		return Result{Text: summary, Checklist: items}, nil
	}}, nil
}
