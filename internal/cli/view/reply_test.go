package view

import (
	"strings"
	"testing"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

func TestQuietJoinsAContinuedReplyAndPassesWarningsOn(t *testing.T) {
	replied := func(text string, unfinished bool) *efrv1.Event {
		return &efrv1.Event{Kind: &efrv1.Event_ModelReplied{ModelReplied: &efrv1.ModelReplied{Text: text, Unfinished: unfinished}}}
	}
	var out, warnings strings.Builder
	v := Reply{Out: &out, Err: &warnings}
	for _, event := range []*efrv1.Event{
		replied("I will look.", false), replied("first ha", true), replied("lf, second half", false),
		{Kind: &efrv1.Event_Notice{Notice: &efrv1.Notice{Text: "by the way"}}},
		{Kind: &efrv1.Event_Notice{Notice: &efrv1.Notice{Text: "a hook still fails", Warning: true}}},
		{Kind: &efrv1.Event_TurnEnded{TurnEnded: &efrv1.TurnEnded{Ending: efrv1.Ending_ENDING_DONE}}},
	} {
		v.Show(event)
	}
	if out.String() != "first half, second half\n" || warnings.String() != "efr: a hook still fails\n" {
		t.Errorf("got %q, and the warnings %q", out.String(), warnings.String())
	}
}

func TestDollars(t *testing.T) {
	for amount, want := range map[float64]string{0: "$0.00", 0.00002: "$0.0001", 0.004: "$0.0040", 0.075: "$0.075", 0.2: "$0.20", 12.345: "$12.35"} {
		if got := dollars(amount); got != want {
			t.Errorf("%v: got %s, want %s", amount, got, want)
		}
	}
}
