package gate

import (
	"errors"
	"os"
	"testing"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/tools"
)

func TestAnImportedQuestionIsAskedEvenIfTheCallWouldRunHere(t *testing.T) {
	r := newRoad(t)
	question := r.begin(efrv1.Mode_MODE_FULL, 0).Reask(t.Context(), request(&tools.Prepared{
		Effects: []rules.Effect{{Kind: rules.Write, Source: rules.FromFileTool, Path: r.project + "/f"}},
		Preview: func() (string, error) { return "", errors.New("the text is not there") },
	}), "q")
	wantPart(t, question.Ruling.String(), "where it was exported")
	wantPart(t, question.Ruling.String(), "the change will fail: the text is not there")
}

func TestExplainTellsBadInputFromADenial(t *testing.T) {
	r := newRoad(t)
	if _, err := r.begin(efrv1.Mode_MODE_FULL, 0).Explain(t.Context(), r.writes(r.project+"/f", "bad")); !errors.Is(err, ErrBadInput) {
		t.Errorf("the error is %v", err)
	}
}

func TestAYesEndsWhenTheCallComesToNeedALocalOne(t *testing.T) {
	r := newRoad(t)
	call := r.writes(r.project+"/f", "{}")
	tool, kinds := call.Tool.(probe), []rules.Kind{rules.Unread, rules.ChangeUser}
	tool.effects = func(*tools.Scope) []rules.Effect {
		defer func() { kinds = kinds[1:] }()
		return []rules.Effect{{Kind: kinds[0]}}
	}
	call.Tool = tool
	r.answer(&efrv1.Answered{Answer: efrv1.Answer_ANSWER_YES}, func() {})
	finished, err := r.begin(efrv1.Mode_MODE_CAUTIOUS, efrv1.Approvals_APPROVALS_WAIT).Do(t.Context(), call)
	must(t, err)
	if finished.Outcome != efrv1.Outcome_OUTCOME_REFUSED || r.ran.Load() > 0 {
		t.Errorf("it ends as %v", finished)
	}
}

func TestACallThatWasUnderWayDoesNotRunAgain(t *testing.T) {
	r := newRoad(t)
	turn, call := r.begin(efrv1.Mode_MODE_FULL, 0), r.writes(r.project+"/f", "{}")
	turn.Resume([]*efrv1.Event{{Kind: &efrv1.Event_CallStarted{CallStarted: &efrv1.CallStarted{CallId: call.Call.Id}}}})
	finished, err := turn.Do(t.Context(), call)
	must(t, err)
	if finished.Outcome != efrv1.Outcome_OUTCOME_INTERRUPTED || r.ran.Load() > 0 {
		t.Errorf("it ends as %v", finished)
	}
}

func TestAnAlwaysThatCannotBeSavedIsAYesForOnce(t *testing.T) {
	r := newRoad(t)
	r.answer(&efrv1.Answered{Answer: efrv1.Answer_ANSWER_ALWAYS}, func() { _ = os.WriteFile(r.Paths.ConfigFile(), []byte("[broken"), 0o600) })
	finished, err := r.begin(efrv1.Mode_MODE_MANUAL, efrv1.Approvals_APPROVALS_WAIT).Do(t.Context(), r.writes(r.project+"/f", "{}"))
	must(t, err)
	if finished.Outcome != efrv1.Outcome_OUTCOME_OK {
		t.Errorf("it ends as %v", finished)
	}
	wantPart(t, r.notices(), "this is a yes for once")
}

func TestABrokenListOfProjectsIsNamedAndLeftAlone(t *testing.T) {
	r := newRoad(t)
	turn := r.begin(efrv1.Mode_MODE_CAUTIOUS, 0)
	must(t, os.WriteFile(r.Paths.ProjectsFile(), []byte("[broken"), 0o600))
	turn.register(turn.Main, r.project)
	must(t, turn.Commit(turn.Main))
	wantPart(t, r.notices(), "the directory was not registered")
	r.Settings = NewSettings(r.Paths, func(Setup) {}) // these have never been good
	if _, err := r.Settings.Current(); err == nil || turn.Scope(t.Context(), turn.Main).Policy.Places.Project != r.project {
		t.Errorf("the turn must keep its project, and a new one be told why not: %v", err)
	}
}
