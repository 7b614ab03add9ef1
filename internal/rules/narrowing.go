package rules

// Narrowing takes paths and hosts away from a sandboxed call, as another agent's own sandbox would have. It gives nothing, so it
// needs no decision, and may come from a program inside the sandbox.
type Narrowing struct {
	Hidden []string
	// Partly are paths that are hidden but for those of Shown that lie in them.
	Partly, Shown []string
	// ReadOnly are paths that the call cannot change, but for those paths of Except that lie below them.
	ReadOnly, Except []string

	DeniedHosts []string
	// ListedHosts, unless it is nil, has the only hosts that the call reaches with no question. With Strict, any other is refused.
	ListedHosts []string
	Strict      bool
}

// tighten applies the narrowing to a connection. The list does not apply to a host that the call was granted.
func (n Narrowing) tighten(reach Reach, hostPort string) Ruling {
	const rule = "the agent's own sandbox settings"
	switch {
	case Network{Deny: n.DeniedHosts}.Denies(hostPort):
		return reach.Overruled(Deny, rule, rule+" deny it")
	case n.ListedHosts == nil, reach.Granted, matchAnyHost(n.ListedHosts, hostPort):
		return reach.Ruling
	case n.Strict:
		return reach.Overruled(Deny, rule, rule+" allow only other hosts")
	}
	return reach.Overruled(Ask, rule, rule+" do not list "+hostPort)
}
