package rules

// Rule is one [[permissions.rules]] table. The last rule that matches an effect wins.
type Rule struct {
	Action   Action
	Resource Resource
	Effect   Decision // Allow, Ask or Deny
	Reason   string
	Needs    Grant
	// Name is how a verdict names the rule.
	Name string
}

// Action is the sort of effect that a rule matches.
type Action string

// The actions.
const (
	ActionAny     Action = "any"
	ActionRead    Action = "read"
	ActionWrite   Action = "write"
	ActionExecute Action = "execute"
	ActionNetwork Action = "network"
)

// Resource is what a rule's action is done to. Exactly one field is set.
type Resource struct {
	Any     bool
	Project bool
	Class   Class
	Under   string // absolute, or starting with "~" or "$SCRATCH"
	Host    string
	Command *CommandPattern
	Secret  *SecretPattern
}

// Class is a group of paths that a rule can name.
type Class string

// The classes.
const (
	ClassScratch    Class = "scratch"
	ClassUserConfig Class = "user_config"
	ClassUserData   Class = "user_data"
	ClassSystem     Class = "system"
	ClassSecrets    Class = "secrets"
)

// CommandPattern matches simple commands. A nil limit is no limit.
type CommandPattern struct {
	Program     string   `toml:"program"`
	Args        []string `toml:"args,omitempty"`
	Forbid      []string `toml:"forbid,omitempty"`
	MinOperands *int     `toml:"min_operands,omitempty"`
	MaxOperands *int     `toml:"max_operands,omitempty"`
	MaxOptions  *int     `toml:"max_options,omitempty"`
	Under       string   `toml:"under,omitempty"` // "project", "scratch" or a path
}
