package approval

import (
	"errors"
	"testing"
	"time"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/rules"
)

func TestTheAPIAndTheRulesAgreeOnNames(t *testing.T) {
	for mode := rules.Manual; mode <= rules.Full; mode++ {
		if efrv1.Name(APIMode(mode)) != mode.String() || ModeOf(APIMode(mode)) != mode {
			t.Errorf("mode %v is %v in the API", mode, APIMode(mode))
		}
	}
	for profile := rules.Plan; profile <= rules.Standard; profile++ {
		if efrv1.Name(APIProfile(profile)) != profile.String() || ProfileOf(APIProfile(profile)) != profile {
			t.Errorf("profile %v is %v in the API", profile, APIProfile(profile))
		}
	}
	for decision := rules.Deny; decision <= rules.Allow; decision++ {
		if efrv1.Name(APIDecision(decision)) != decision.String() {
			t.Errorf("decision %v is %v in the API", decision, APIDecision(decision))
		}
	}
	for placement, want := range map[rules.Placement]string{rules.InSandbox: "sandbox", rules.Landlocked: "held", rules.AsUser: "user"} {
		if got := efrv1.Name(APIPlacement(placement)); got != want {
			t.Errorf("placement %s is %s in the API", want, got)
		}
	}
	if ModeOf(0) != rules.Manual || ModeOf(99) != rules.Manual || ProfileOf(0) != rules.Plan || ProfileOf(99) != rules.Plan {
		t.Error("a value that is not known must be the strictest")
	}
}

func TestHowLongAQuestionWaits(t *testing.T) {
	asked := time.Unix(1e9, 0)
	for name, c := range map[string]struct {
		lastInput   time.Duration
		away, guard bool
		want        time.Duration
	}{
		"just after a prompt":     {want: 15 * time.Minute},
		"long after the last one": {lastInput: -time.Hour, want: 5 * time.Minute},
		"away":                    {lastInput: -time.Minute, away: true, want: 5 * time.Minute},
		"away while it waits":     {lastInput: 3 * time.Minute, away: true, want: 8 * time.Minute},
		"a delete":                {guard: true, want: 2 * time.Minute},
	} {
		clock := waitLimit{since: asked, limits: config.Default().Questions, guardsDelete: c.guard}
		if at, _ := clock.deadline(presence{lastInput: asked.Add(c.lastInput), away: c.away}); at.Sub(asked) != c.want {
			t.Errorf("%s: waits %v, want %v", name, at.Sub(asked), c.want)
		}
	}
}

func TestWhoMayAnswerWhat(t *testing.T) {
	const user, phone, agent = efrv1.Answerer_ANSWERER_USER, efrv1.Answerer_ANSWERER_PHONE, efrv1.Answerer_ANSWERER_AGENT
	for _, c := range []struct {
		by     efrv1.Answerer
		answer efrv1.Answer
		local  bool
		want   error
	}{
		{user, efrv1.Answer_ANSWER_ALWAYS, true, nil},
		{user, efrv1.Answer_ANSWER_EDIT, false, ErrBadEdit},
		{phone, efrv1.Answer_ANSWER_YES, false, nil},
		{phone, efrv1.Answer_ANSWER_YES, true, rules.ErrLocalOnly},
		{phone, efrv1.Answer_ANSWER_ALWAYS, false, rules.ErrYesOrNo},
		{phone, efrv1.Answer_ANSWER_CONVERSATION, false, rules.ErrYesOrNo},
		{agent, efrv1.Answer_ANSWER_YES, true, rules.ErrLocalOnly},
		{agent, efrv1.Answer_ANSWER_EDIT, false, rules.ErrYesOrNo},
	} {
		question := &efrv1.Question{Ruling: &efrv1.Ruling{LocalOnly: c.local}}
		if got := mayAnswer(question, &efrv1.Answered{By: c.by, Answer: c.answer, Input: "null"}); !errors.Is(got, c.want) {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
