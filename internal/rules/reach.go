package rules

import (
	"fmt"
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
	// ReadOnly says that the host is open by default only, so that a request that writes is an upload.
	ReadOnly bool
}

// DecideReach decides a connection of a call that runs with a grant.
func DecideReach(policy Policy, grant Grant, source Source, hostPort string) Reach {
	policy.Approval = ApprovalPolicy // "always" is about calls, and "never" opens no host
	reach := Reach{Ruling: Decide(policy, []Effect{{Kind: Connect, Source: source, Host: hostPort, Part: hostPort}})}
	if reach.Decision == Deny {
		return reach
	}
	covers := func(pattern string) bool { return grantsHost(pattern, hostPort) }
	reach.ReadOnly = matchAnyHost(policy.Network.Known, hostPort) && !policy.NamesHost(hostPort)
	namedByLogin := slices.ContainsFunc(grant.LoginHosts, func(pattern string) bool { return !strings.Contains(pattern, "*") && covers(pattern) })
	reach.Granted = slices.ContainsFunc(slices.Concat(grant.Hosts, grant.LoginHosts), covers)
	switch {
	case policy.Mode == Full, policy.NamesHost(hostPort), namedByLogin:
		reach.Private = true
	case Loopback(hostPort):
		needsYes := reach.Decision < Sandbox
		reach.Private = needsYes || reach.Granted || slices.Contains(policy.Network.Known, hostPort)
	}
	reach.Ruling = grant.Narrowing.tighten(reach, hostPort)
	return reach
}

func grantsHost(pattern, hostPort string) bool {
	if Loopback(hostPort) && !Loopback(pattern) {
		return false // a wildcard does not reach the machine itself
	}
	return MatchHost(pattern, hostPort)
}

// An HTTPWrite is a request that would change something at a host that only serves reads.
type HTTPWrite struct {
	Method, HostPort string
	// Path is escaped, and has no query.
	Path string
}

// String clips the path, which is the call's own text and is shown to the reviewer.
func (w HTTPWrite) String() string {
	return fmt.Sprintf("%.10s %s%.100s", w.Method, strings.TrimSuffix(w.HostPort, ":443"), w.Path)
}

// DecideWrite decides a request that writes, of a call that runs with a grant.
func DecideWrite(policy Policy, grant Grant, write HTTPWrite) Reach {
	policy.Approval = ApprovalPolicy
	effect := Effect{Kind: Upload, Source: FromProxy, Host: write.HostPort, Part: write.String()}
	if write.Method == "DELETE" { //nolint:usestdlibvars // efr links this package, and net/http would slow its start
		effect.Kind = RemoteDelete
	}
	covers := func(pattern string) bool { return grantsHost(pattern, write.HostPort) }
	// A yes to an upload that the line spells out is none to what a script beside it sends to that host.
	mayBeUnshown := slices.ContainsFunc(grant.Hosts, covers) && !grant.Line.AllRead
	granted := slices.ContainsFunc(grant.UploadHosts, covers) && !mayBeUnshown
	return Reach{Ruling: Decide(policy, []Effect{effect}), Granted: granted}
}
