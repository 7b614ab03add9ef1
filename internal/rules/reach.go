package rules

import (
	"slices"
	"strings"
)

// A Reach is the ruling on a connection that a running call opens.
type Reach struct {
	Ruling
	// Granted says that the yes to the call covers the host.
	Granted bool
	// Private says that the host may lie on a loopback or private address. One that the user or an approved
	// call spells out may; a name that only resolves to such an address may not.
	Private bool
}

// DecideReach decides a connection of a call that runs with a grant.
func DecideReach(policy Policy, grant Grant, source Source, hostPort string) Reach {
	policy.Approval = ApprovalPolicy // "always" is about calls, and "never" opens no host
	reach := Reach{Ruling: Decide(policy, []Effect{{Kind: Connect, Source: source, Host: hostPort, Part: hostPort}})}
	if reach.Decision == Deny {
		return reach
	}
	covers := func(pattern string) bool {
		if Loopback(hostPort) && !Loopback(pattern) {
			return false // a wildcard does not reach the machine itself
		}
		return MatchHost(pattern, hostPort)
	}
	namedByLogin := slices.ContainsFunc(grant.LoginHosts, func(pattern string) bool { return !strings.Contains(pattern, "*") && covers(pattern) })
	reach.Granted = slices.ContainsFunc(slices.Concat(grant.Hosts, grant.LoginHosts), covers)
	switch {
	case policy.Mode == Full, policy.NamesHost(hostPort), namedByLogin:
		reach.Private = true
	case Loopback(hostPort):
		needsYes := reach.Decision < Sandbox
		reach.Private = needsYes || reach.Granted || slices.Contains(policy.Network.Known, hostPort)
	}
	return reach
}
