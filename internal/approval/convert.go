package approval

import (
	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/rules"
)

// The API's enums list the same values in the same order as the rules', after one for "unspecified".
// That one, and one that this release does not know, stand for the strictest.

// ModeOf is the rules' name for a mode of the API.
func ModeOf(mode efrv1.Mode) rules.Mode {
	if efrv1.Name(mode) == "" {
		return rules.Manual
	}
	return rules.Mode(mode - 1)
}

// APIMode is the API's name for a mode.
func APIMode(mode rules.Mode) efrv1.Mode { return efrv1.Mode(mode + 1) }

// ProfileOf is the rules' name for a profile of the API.
func ProfileOf(profile efrv1.Profile) rules.Profile {
	if efrv1.Name(profile) == "" {
		return rules.Plan
	}
	return rules.Profile(profile - 1)
}

// APIProfile is the API's name for a profile.
func APIProfile(profile rules.Profile) efrv1.Profile { return efrv1.Profile(profile + 1) }

// APIDecision is the API's name for a decision.
func APIDecision(decision rules.Decision) efrv1.Decision { return efrv1.Decision(decision + 1) }

// APIPlacement is the API's name for a placement.
func APIPlacement(placement rules.Placement) efrv1.Placement { return efrv1.Placement(placement + 1) }

// Describe is a ruling as the log and a question hold it.
func Describe(mode rules.Mode, places *rules.Places, ruling rules.Ruling) *efrv1.Ruling {
	out := &efrv1.Ruling{
		Decision: APIDecision(ruling.Decision), Mode: APIMode(mode),
		LocalOnly: ruling.LocalOnly, AsksFor: ruling.AsksFor, Reasons: ruling.Reasons,
		Description: ruling.Describe(places), Dangerous: ruling.Dangerous(),
	}
	if ruling.Decision != rules.Deny {
		out.Placement = APIPlacement(ruling.Placement)
		if grants := ruling.Grant.Describe(); grants != "" {
			out.Grants = []string{grants}
		}
	}
	// A glob can give thousands of effects. Those that decide the call always have room.
	const most = 100
	var deciding, others int
	for _, v := range ruling.Verdicts {
		count := &others
		if v.Decision <= ruling.Decision {
			count = &deciding
		}
		*count++
		if *count <= most {
			out.Verdicts = append(out.Verdicts, &efrv1.Verdict{
				Effect: v.Effect.String(), Decision: APIDecision(v.Decision), Rule: v.Rule, Reason: v.Reason, Routine: v.Routine(),
			})
		}
	}
	return out
}
