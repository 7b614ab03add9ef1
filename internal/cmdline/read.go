package cmdline

import "github.com/efr-dev/efr/internal/rules"

// Read returns what a line would do. It never fails: what it cannot follow is an effect too.
func Read(line string, ctx Context) []rules.Effect {
	return []rules.Effect{{Kind: rules.Unknown, Part: line}}
}
