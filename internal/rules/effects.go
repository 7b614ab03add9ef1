package rules

import "slices"

// Has reports whether some effect of a list is of a kind.
func Has(effects []Effect, kinds ...Kind) bool {
	return slices.ContainsFunc(effects, func(e Effect) bool { return slices.Contains(kinds, e.Kind) })
}

// OnlyRead reports whether effects are known to change nothing, so that their call may run beside others.
func OnlyRead(effects []Effect) bool {
	return !slices.ContainsFunc(effects, func(e Effect) bool { return !e.onlyReads() && e.Kind != ReadJobs })
}

// WritesOnlyNamed reports whether effects change no file but those that they name.
func WritesOnlyNamed(effects []Effect) bool {
	return !slices.ContainsFunc(effects, func(e Effect) bool {
		switch {
		case e.Kind == Unknown, e.Kind == Unread, e.Kind == Unparsed, e.Kind == UseTool:
			return true
		case e.Writes():
			return e.Path == ""
		case e.Kind != Execute:
			return false
		case e.Command == nil, e.Command.Altered, e.Command.File != "":
			return true
		}
		return !e.Command.ReadOnly && !e.Command.FullyRead && !e.Command.Wrapper
	})
}

// RunsUnread reports whether a line runs code that efr has not read.
func RunsUnread(effects []Effect) bool {
	return !WritesOnlyNamed(slices.DeleteFunc(slices.Clone(effects), func(e Effect) bool { return e.Writes() }))
}
