package rules

import (
	"slices"
	"strings"
)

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
	InSandbox Placement = iota // the auto sandbox, widened by the grant
	Held                       // the user's own view, held to reading by Landlock and seccomp
	AsUser                     // unconfined
)

// Grant widens one call.
type Grant struct {
	// Write lists paths to make writable, protected ones too. One that does not exist yet is to be made
	// as a file, or as a directory if it ends in a slash. For a Held call it is all that may be written.
	Write   []string `json:"write,omitempty" toml:"write,omitempty"`
	Hosts   []string `json:"hosts,omitempty" toml:"hosts,omitempty"`
	Sockets []string `json:"sockets,omitempty" toml:"sockets,omitempty"`
	Devices []string `json:"devices,omitempty" toml:"devices,omitempty"`
	Outside bool     `json:"outside,omitempty" toml:"outside,omitempty"`

	// Unmask lists masked files and secrets that the call may read.
	Unmask []string `json:"-" toml:"-"`
	// PlainGit says that the line holds nothing but git commands, so git's config and tracked
	// protected files are writable, and are checked after the call.
	PlainGit bool `json:"-" toml:"-"`
	// Checkout says that a git command of the line may replace tracked protected files, so these are
	// writable, and what they hold is checked after the call.
	Checkout bool `json:"-" toml:"-"`
	// Outlive says that the call's processes may stay after it.
	Outlive bool `json:"-" toml:"-"`
	// Password says that the call may read a password from the user's terminal.
	Password bool `json:"-" toml:"-"`
}

// Describe lists what the grant opens, such as "write /srv/out, host example.org"; "" for nothing.
func (g Grant) Describe() string {
	var parts []string
	add := func(what string, items []string) {
		for _, item := range items {
			parts = append(parts, what+" "+item)
		}
	}
	add("write", g.Write)
	add("read", g.Unmask)
	add("host", g.Hosts)
	add("socket", g.Sockets)
	add("device", g.Devices)
	if g.Outside {
		parts = append(parts, "outside the sandbox")
	}
	return strings.Join(parts, ", ")
}

func appendNew(list []string, item string) []string {
	if item == "" || slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
