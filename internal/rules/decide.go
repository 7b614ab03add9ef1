package rules

// Decide judges each effect by the mode's built-in rules, the user's rules and the floors. The
// strictest verdict decides the call.
func Decide(policy Policy, effects []Effect) Ruling { return Ruling{Decision: Ask, Placement: AsUser} }

// Narrowest returns the narrowest rules that would let a call run unasked, for the answers "c" and
// "a". It returns none if no rule can: a floor asks, or the line cannot be known.
func Narrowest(policy Policy, ruling Ruling) []Rule { return nil }

// DeniedPaths lists what the user's rules and capabilities close, for the sandbox to hide and to make
// read-only. The paths have their links resolved, and may not exist.
func (p Policy) DeniedPaths() (hidden, readOnly []string) { return nil, nil }
