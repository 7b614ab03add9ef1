package approval

import (
	"testing"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

func TestAYesOutlastsAnAmountButNoAddress(t *testing.T) {
	asking := func(reason string) *efrv1.Question {
		verdict := &efrv1.Verdict{Effect: "effect", Decision: efrv1.Decision_DECISION_ASK, Rule: "rule", Reason: reason}
		return &efrv1.Question{Call: &efrv1.Call{}, Ruling: &efrv1.Ruling{Verdicts: []*efrv1.Verdict{verdict}}}
	}
	for _, c := range []struct {
		then, now string
		covers    bool
	}{
		{"too full: 12.5 GiB are free, and snapshots leave 1000 TiB;", "too full: 980 MiB are free, and snapshots leave 1000 TiB;", true},
		{"it holds 1200 files", "it holds 1201 files", true},
		{"it goes to 10.0.0.1", "it goes to 10.0.0.2", false},
		{"it goes to example.org:22", "it goes to example.org:2222", false},
		{"it goes to 1B.example.org", "it goes to 2B.example.org", false},
	} {
		if got := (&Prior{Question: asking(c.then)}).Covers(asking(c.now)); got != c.covers {
			t.Errorf("a yes to %q covers %q: %v", c.then, c.now, got)
		}
	}
}
