package rules

import "slices"

// Ruling is the decision on a whole call.
type Ruling struct {
	Decision Decision
	// LocalOnly says that a phone may not answer the question.
	LocalOnly bool
	// Liftable says that a permission_request hook may answer the question or lift the denial.
	Liftable bool
	// GuardsDelete says that the question is about a delete, and so waits a short time only.
	GuardsDelete bool
	// AsksFor names the parts of the call that ask.
	AsksFor []string
	// Reasons explain the decision, one sentence each.
	Reasons []string
	// Verdicts has one entry for each effect.
	Verdicts []Verdict

	// Placement and Grant say how the call runs, at once or after a yes.
	Placement Placement
	Grant     Grant
	// LetThrough names what full mode allows here that another mode would not.
	LetThrough []string
}

// Verdict is the decision on one effect.
type Verdict struct {
	Effect    Effect
	Decision  Decision
	LocalOnly bool
	// Rule names what decided, such as "floor: change of user" or "permissions.rules[2]".
	Rule   string
	Reason string
}

// Placement is where a call runs.
type Placement uint8

// The placements.
const (
	InSandbox  Placement = iota // the auto sandbox, widened by the grant
	Landlocked                  // the user's own view, held to reading by Landlock and seccomp
	AsUser                      // unconfined
)

// appendNew appends the items that are not in a list yet, and no zero value.
func appendNew[T comparable](list []T, items ...T) []T {
	var zero T
	for _, item := range items {
		if item != zero && !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
