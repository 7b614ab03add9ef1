package rules

// Narrowing takes paths away from a sandboxed call, as another agent's own sandbox would have. It gives nothing, so it
// needs no decision, and may come from a program inside the sandbox.
type Narrowing struct {
	Hidden []string
	// ReadOnly are paths that the call cannot change, but for those paths of Except that lie below them.
	ReadOnly, Except []string
}
