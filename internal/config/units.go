package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Duration is a time span written as "10m" or "30d".
type Duration struct{ time.Duration }

const day = 24 * time.Hour

// UnmarshalText reads a span that is longer than zero.
func (d *Duration) UnmarshalText(text []byte) error {
	written := strings.ToLower(strings.ReplaceAll(string(text), " ", ""))
	span, err := time.ParseDuration(written)
	if days, ok := strings.CutSuffix(written, "d"); ok {
		var n int64
		n, err = strconv.ParseInt(days, 10, 17) // more bits would overflow a Duration
		span = time.Duration(n) * day
	}
	if err != nil || span <= 0 {
		return fmt.Errorf(`%q is not a time span above zero; write it as "30s", "10m", "2h" or "7d"`, text)
	}
	d.Duration = span
	return nil
}

// MarshalText writes the span in its largest whole unit.
func (d Duration) MarshalText() ([]byte, error) {
	switch span := d.Duration; {
	case span%day == 0:
		return fmt.Appendf(nil, "%dd", span/day), nil
	case span%time.Hour == 0:
		return fmt.Appendf(nil, "%dh", span/time.Hour), nil
	case span%time.Minute == 0:
		return fmt.Appendf(nil, "%dm", span/time.Minute), nil
	}
	return []byte(d.String()), nil
}

// Size is a number of bytes, written as a number or as "10MiB".
type Size int64

const (
	kib Size = 1 << (10 * (iota + 1))
	mib
	gib
	tib
)

var sizeUnits = []struct {
	name string
	size Size
}{{"TiB", tib}, {"GiB", gib}, {"MiB", mib}, {"KiB", kib}, {"TB", 1e12}, {"GB", 1e9}, {"MB", 1e6}, {"kB", 1e3}, {"B", 1}, {"", 1}}

// UnmarshalText reads a number with an optional unit, in any letter case.
func (s *Size) UnmarshalText(text []byte) error {
	for _, unit := range sizeUnits {
		digits, ok := strings.CutSuffix(strings.ToLower(string(text)), strings.ToLower(unit.name))
		n, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
		n *= float64(unit.size)
		if ok && err == nil && n >= 0 && n < math.MaxInt64 {
			*s = Size(n)
			return nil
		}
	}
	return fmt.Errorf(`%q is not a size; write a number of bytes, or "64KiB", "10MiB" or "2GiB"`, text)
}

// MarshalText returns [Size.String].
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// String writes the size in its largest whole unit.
func (s Size) String() string {
	for _, unit := range sizeUnits {
		if s >= unit.size && s%unit.size == 0 {
			return fmt.Sprintf("%d%s", s/unit.size, unit.name)
		}
	}
	return "0B"
}

// Dollars is an amount of US dollars.
type Dollars float64

// UnmarshalText reads a TOML number that is not negative.
func (d *Dollars) UnmarshalText(text []byte) error {
	const most = 1e12 // keeps out inf, and what TOML could not write back as a whole number
	amount, err := strconv.ParseFloat(string(text), 64)
	if err != nil || math.IsNaN(amount) || amount < 0 || amount > most {
		return fmt.Errorf("%s is not an amount of dollars; write it as 5 or 0.25", text)
	}
	*d = Dollars(amount)
	return nil
}
