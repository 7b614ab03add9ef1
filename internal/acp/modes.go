package acp

import (
	"context"
	"slices"

	sdk "github.com/coder/acp-go-sdk"
	"google.golang.org/protobuf/proto"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// planMode is the plan profile, which editors list among the modes.
const planMode = "plan"

var modes = []sdk.SessionMode{
	{Id: planMode, Name: "Plan", Description: new("Only reads, and ends with a plan")},
	{Id: "manual", Name: "Manual", Description: new("Asks before every call")},
	{Id: "cautious", Name: "Cautious", Description: new("Reads and edits the project, and asks before other commands")},
	{Id: "auto", Name: "Auto", Description: new("Runs commands in the sandbox, and asks only to leave it")},
	{Id: "full", Name: "Full", Description: new("Runs commands as you, with no sandbox")},
}

func modesOf(state *efrv1.StatusResponse) *sdk.SessionModeState {
	settings := state.GetChoices().GetSettings()
	current := sdk.SessionModeId(efrv1.Name(settings.GetMode()))
	if settings.GetProfile() == efrv1.Profile_PROFILE_PLAN {
		current = planMode
	}
	return &sdk.SessionModeState{CurrentModeId: current, AvailableModes: slices.DeleteFunc(slices.Clone(modes), func(mode sdk.SessionMode) bool {
		return mode.Id == "full" && mode.Id != current && state.FullMode != "allowed"
	})}
}

func (s *session) setMode(ctx context.Context, id sdk.SessionModeId) error {
	now, err := s.turns.Choose(ctx, &efrv1.ChooseRequest{Caller: s.caller})
	if err != nil {
		return failure(err)
	}
	set := &efrv1.Settings{}
	for number := range efrv1.Mode_name {
		if mode := efrv1.Mode(number); efrv1.Name(mode) == string(id) {
			set.Mode = mode
		}
	}
	switch {
	case id == planMode:
		set.Profile = efrv1.Profile_PROFILE_PLAN
	case set.Mode == efrv1.Mode_MODE_UNSPECIFIED:
		return invalid("there is no mode called %q; the modes are plan, manual, cautious, auto and full", id)
	case now.GetChoices().GetSettings().GetProfile() == efrv1.Profile_PROFILE_PLAN:
		set.Profile = efrv1.Profile_PROFILE_STANDARD
	}
	chosen, err := s.turns.Choose(ctx, &efrv1.ChooseRequest{Caller: s.caller, Set: set})
	if err == nil && !proto.Equal(chosen.GetChoices().GetSettings(), now.GetChoices().GetSettings()) {
		s.modeChanged.Store(true)
	}
	return failure(err)
}
