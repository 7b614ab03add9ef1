package config

import (
	"maps"
	"slices"

	"github.com/efr-dev/efr/internal/rules"
)

// Loosens reports whether going from old to next may let more through. Every change counts that is
// not provably tighter or harmless, so a key that is added to [Config] counts until it is listed here.
func Loosens(old, next *Config) bool {
	// rest is next with each tighter or harmless change taken back. What still differs may loosen.
	rest := *next
	rest.Model = old.Model
	rest.Reviewer.Timeout = old.Reviewer.Timeout
	rest.Questions = old.Questions
	rest.Turn.MaxRequests = old.Turn.MaxRequests
	rest.Sandbox.MaxCacheSize = old.Sandbox.MaxCacheSize

	p, was := &rest.Permissions, old.Permissions
	forgive(&p.Mode, was.Mode, p.Mode < was.Mode)
	forgive(&p.Profile, was.Profile, p.Profile < was.Profile)
	forgive(&p.Rules, was.Rules, rulesTighter(p.Rules, was.Rules))
	forgive(&p.AllowTools, was.AllowTools, len(was.AllowTools) == 0 || (len(p.AllowTools) > 0 && subset(p.AllowTools, was.AllowTools)))
	forgive(&p.DenyTools, was.DenyTools, subset(was.DenyTools, p.DenyTools))
	forgive(&p.SecretPaths, was.SecretPaths, subset(was.SecretPaths, p.SecretPaths))
	forgive(&p.AllowFull, was.AllowFull, !p.AllowFull)
	forgive(&p.HideKeys, was.HideKeys, p.HideKeys)
	can, could := &p.Capabilities, was.Capabilities
	forgive(&can.FileRead, could.FileRead, !can.FileRead)
	forgive(&can.FileWrite, could.FileWrite, !can.FileWrite)
	forgive(&can.Shell, could.Shell, !can.Shell)
	forgive(&can.Web, could.Web, !can.Web)
	forgive(&can.InstallPackages, could.InstallPackages, !can.InstallPackages)

	box := &rest.Sandbox
	forgive(&box.MinLandlockABI, old.Sandbox.MinLandlockABI, box.MinLandlockABI > old.Sandbox.MinLandlockABI)
	forgive(&box.ReadRoots, old.Sandbox.ReadRoots, subset(box.ReadRoots, old.Sandbox.ReadRoots))
	forgive(&box.WriteRoots, old.Sandbox.WriteRoots, subset(box.WriteRoots, old.Sandbox.WriteRoots))
	forgive(&box.Caches, old.Sandbox.Caches, subset(box.Caches, old.Sandbox.Caches))
	forgive(&box.Mask, old.Sandbox.Mask, subset(old.Sandbox.Mask, box.Mask))
	forgive(&box.Protect, old.Sandbox.Protect, subset(old.Sandbox.Protect, box.Protect))

	forgive(&box.MaxMemory, old.Sandbox.MaxMemory, lowerLimit(box.MaxMemory, old.Sandbox.MaxMemory))
	forgive(&box.MaxProcesses, old.Sandbox.MaxProcesses, lowerLimit(box.MaxProcesses, old.Sandbox.MaxProcesses))

	forgive(&rest.Turn.MaxCost, old.Turn.MaxCost, lowerCap(rest.Turn.MaxCost, old.Turn.MaxCost))
	forgive(&rest.Shell.RecentCommands, old.Shell.RecentCommands, rest.Shell.RecentCommands < old.Shell.RecentCommands)
	forgive(&rest.Shell.RecentOutput, old.Shell.RecentOutput, !rest.Shell.RecentOutput)
	forgive(&rest.Network.Allow, old.Network.Allow, subset(rest.Network.Allow, old.Network.Allow))
	forgive(&rest.Network.Deny, old.Network.Deny, subset(old.Network.Deny, rest.Network.Deny))
	forgive(&rest.Network.MaxUpload, old.Network.MaxUpload, lowerLimit(rest.Network.MaxUpload, old.Network.MaxUpload))
	forgive(&rest.Reviewer.Enabled, old.Reviewer.Enabled, !rest.Reviewer.Enabled)
	forgive(&rest.Remote, old.Remote, rest.Remote.Listen == "")
	forgive(&rest.Snapshot.Enabled, old.Snapshot.Enabled, rest.Snapshot.Enabled)
	forgive(&rest.Undo.Enabled, old.Undo.Enabled, rest.Undo.Enabled)
	forgive(&rest.Guardrails, old.Guardrails, onlyAddsPatterns(rest.Guardrails, old.Guardrails))
	rest.Tools = forgiveTools(next.Tools, old.Tools)
	return rest.TOML() != old.TOML()
}

func forgive[T any](now *T, was T, tighter bool) {
	if tighter {
		*now = was
	}
}

func subset(part, whole []string) bool {
	return !slices.ContainsFunc(part, func(s string) bool { return !slices.Contains(whole, s) })
}

// lowerLimit compares limits for which zero is not a number but "the default".
func lowerLimit[Limit Size | int](now, was Limit) bool { return now > 0 && now < was }

// lowerCap compares limits for which nil is "no limit".
func lowerCap[Limit Dollars | int](now, was *Limit) bool {
	return was == nil || (now != nil && *now < *was)
}

// rulesTighter reports whether now is was with denials or questions added and allowances removed. An
// added "ask" may override a denial, the user's or a secret's, and a removed "allow" may uncover an
// earlier one that grants more; so those count only where neither can happen.
func rulesTighter(now, was []rules.Rule) bool {
	var denials, allowances bool // among the old rules passed so far that stay
	for len(now) > 0 || len(was) > 0 {
		switch {
		case len(now) > 0 && len(was) > 0 && sameRule(now[0], was[0]):
			denials = denials || was[0].Effect == rules.Deny
			allowances = allowances || (was[0].Effect == rules.Allow && !needsNothing(was[0]))
			now, was = now[1:], was[1:]
		case len(now) > 0 && (now[0].Effect == rules.Deny || (now[0].Effect == rules.Ask && !denials && !mayNameSecret(now[0]))):
			now = now[1:]
		case len(was) > 0 && was[0].Effect == rules.Allow && !allowances:
			was = was[1:]
		default:
			return false
		}
	}
	return true
}

func needsNothing(rule rules.Rule) bool { return encodeRule(rule).child(step{name: "needs"}) == nil }

func mayNameSecret(rule rules.Rule) bool {
	return rule.Resource.Class == rules.ClassSecrets || rule.Resource.Under != ""
}

// onlyAddsPatterns reports whether now is was followed by guardrails that run no program.
func onlyAddsPatterns(now, was []Guardrail) bool {
	if len(now) < len(was) || slices.ContainsFunc(now[len(was):], func(g Guardrail) bool { return g.Command != nil }) {
		return false
	}
	return (&Config{Guardrails: now[:len(was)]}).TOML() == (&Config{Guardrails: was}).TOML()
}

func forgiveTools(now, was map[string]Tool) map[string]Tool {
	rest := map[string]Tool{}
	for name := range was {
		rest[name] = Tool{}
	}
	maps.Copy(rest, now)
	for name, tool := range rest {
		old := was[name]
		forgive(&tool.Enabled, old.Enabled, (tool.Enabled != nil && !*tool.Enabled) || old.Enabled == nil || *old.Enabled)
		forgive(&tool.Approval, old.Approval, strictness(tool.Approval) >= strictness(old.Approval))
		forgive(&tool.MaxCalls, old.MaxCalls, lowerCap(tool.MaxCalls, old.MaxCalls))
		tool.Timeout, tool.MaxBytes = old.Timeout, old.MaxBytes
		rest[name] = tool
	}
	return rest
}

func strictness(a rules.Approval) int {
	switch a {
	case rules.ApprovalNever:
		return -1
	case rules.ApprovalAlways:
		return 1
	default:
		return 0
	}
}
