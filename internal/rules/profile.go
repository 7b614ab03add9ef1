package rules

// narrow applies the profile and the capabilities, which only ever take away.
func (j *judgement) narrow(f *finding, v *Verdict) {
	if v.Decision == Deny || f.concern == requestIgnored || f.concern == staysInConversation {
		return
	}
	if key := j.Capabilities.missing(f.effect); key != "" {
		v.Decision, v.Rule, f.firm = Deny, "permissions.capabilities."+key, true
		v.Reason = j.words(f.effect) + ": the user has turned " + key + " off"
	} else if j.Profile != Standard && !f.effect.onlyReads() {
		v.Decision, v.Rule = Deny, "profile "+j.Profile.String()
		v.Reason = j.words(f.effect) + ": the " + j.Profile.String() + " profile allows only reads and read-only commands"
	}
}

// missing returns the key of a capability that an effect needs and that is off, or "".
func (c Capabilities) missing(e *Effect) string {
	// With the shell on, a destructive tool is left to the mode, as a command is.
	toolDestroys := e.Kind == UseTool && !e.Traits.ReadOnly && !e.Traits.Additive && !c.Shell
	toolGoesOut := e.Kind == UseTool && !e.Traits.ClosedWorld
	signs := e.Login != nil && e.Login.Kind == Signature
	switch {
	case !c.Shell && e.Source == FromShell:
		return "shell"
	case !c.FileRead && e.reads():
		return "file_read"
	case !c.FileWrite && (e.Writes() || toolDestroys):
		return "file_write"
	case !c.Web && !signs && (e.reachesHost() || toolGoesOut):
		return "web"
	case !c.InstallPackages && e.Kind == Install:
		return "install_packages"
	}
	return ""
}

// onlyReads reports whether an effect is known to change nothing.
func (e *Effect) onlyReads() bool {
	switch e.Kind {
	case Execute:
		return e.Command != nil && e.Command.ReadOnly
	case UseTool:
		return e.Traits.ReadOnly
	default:
		return e.reads() || e.Kind == Mention || e.Kind == Connect
	}
}
