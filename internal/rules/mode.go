// Package rules decides tool calls.
//
//	ruling := rules.Decide(policy, effects)
//
// A call is a list of [Effect] values, and [Decide] is a pure function of them and a [Policy]: every
// fact about the disk is gathered before it. The package runs nothing and confines nothing; it says
// where a call may run and with which [Grant]. Every zero value here is the strictest of its type.
package rules

import (
	"fmt"
	"slices"
	"strings"
)

// Mode selects the built-in rules of a turn. A greater mode is a looser one.
type Mode uint8

// The modes, strictest first.
const (
	Manual Mode = iota
	Cautious
	Auto
	Full
)

var modeNames = []string{"manual", "cautious", "auto", "full"}

func (m Mode) String() string { return modeNames[m] }

// MarshalText returns the mode's name.
func (m Mode) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText reads a mode's name in any letter case.
func (m *Mode) UnmarshalText(text []byte) error { return parseName(m, "mode", modeNames, text) }

// Profile narrows any mode. A greater profile is a looser one.
type Profile uint8

// The profiles, strictest first.
const (
	Plan Profile = iota
	ReadOnly
	Standard
)

var profileNames = []string{"plan", "readonly", "standard"}

func (p Profile) String() string { return profileNames[p] }

// MarshalText returns the profile's name.
func (p Profile) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads a profile's name in any letter case.
func (p *Profile) UnmarshalText(text []byte) error {
	return parseName(p, "profile", profileNames, text)
}

// Decision is what happens to a call. A greater decision is a looser one.
type Decision uint8

// The decisions, strictest first.
const (
	Deny    Decision = iota // never runs; the model reads why
	Ask                     // waits for the user
	Review                  // an exit: the reviewer decides, or the user without one
	Sandbox                 // runs in the auto sandbox with no question
	Allow                   // runs as the user with no question
)

var decisionNames = []string{"deny", "ask", "review", "sandbox", "allow"}

func (d Decision) String() string { return decisionNames[d] }

// MarshalText returns the decision's name.
func (d Decision) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads a decision's name in any letter case.
func (d *Decision) UnmarshalText(text []byte) error {
	return parseName(d, "decision", decisionNames, text)
}

func parseName[T ~uint8](into *T, what string, names []string, text []byte) error {
	i := slices.Index(names, strings.ToLower(string(text)))
	if i < 0 {
		return fmt.Errorf("unknown %s %q; choices: %s", what, text, strings.Join(names, ", "))
	}
	*into = T(i)
	return nil
}
