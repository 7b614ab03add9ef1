package rules

// Policy is all that decides a call, apart from the call's own effects.
type Policy struct {
	Mode Mode
	// Ancestry holds the modes of a subagent and of its ancestors. Each can only tighten.
	Ancestry []Mode
	// FromPhone says that the turn has the phone's cap.
	FromPhone    bool
	Profile      Profile
	Capabilities Capabilities
	Places       *Places
	// Rules are the user's, in the file's order, then those that the answer "c" added.
	Rules   []Rule
	Network Network
	// Approval is the policy of the tool that is called.
	Approval Approval
	// StandingLogins names the logins that have had a yes to a read or a signature in this conversation.
	StandingLogins []string
}

// Capabilities are the kinds of action that exist at all.
type Capabilities struct {
	FileRead        bool `toml:"file_read"`
	FileWrite       bool `toml:"file_write"`
	Shell           bool `toml:"shell"`
	Web             bool `toml:"web"`
	InstallPackages bool `toml:"install_packages"`
}

// AllCapabilities returns the default, in which every kind of action exists.
func AllCapabilities() Capabilities {
	return Capabilities{FileRead: true, FileWrite: true, Shell: true, Web: true, InstallPackages: true}
}

// Network lists host patterns: a name, "*.name" or an address, each with an optional ":port".
type Network struct {
	Allow []string `toml:"allow"`
	Deny  []string `toml:"deny"`
	// Known are the hosts that auto reads from unasked: the user's package registries and GitHub.
	Known []string `toml:"-"`
}

// Approval says when a tool asks.
type Approval string

// The values of a tool's approval key. The empty value means ApprovalPolicy.
const (
	ApprovalPolicy Approval = "policy"
	ApprovalAlways Approval = "always"
	ApprovalNever  Approval = "never"
)
