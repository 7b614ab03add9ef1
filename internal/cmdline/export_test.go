package cmdline

import "slices"

// MayStart reports whether the table has a read-only use of a program.
func MayStart(name string) bool {
	s := lookUp(name)
	return s.is >= readOnly || slices.ContainsFunc(s.verbs, func(verb program) bool { return verb.is >= readOnly })
}
