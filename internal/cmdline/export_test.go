package cmdline

import (
	"slices"

	"github.com/efr-dev/efr/internal/cmdline/programs"
)

// MayStart reports whether the table has a read-only use of a program.
func MayStart(name string) bool {
	s := programs.LookUp(name)
	return s.Is >= programs.ReadOnly || slices.ContainsFunc(s.Verbs, func(verb programs.Row) bool { return verb.Is >= programs.ReadOnly })
}
