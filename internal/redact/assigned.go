package redact

import (
	"regexp"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

const (
	// shortestKey is the length of a run of letters and digits, mixed, from which a value looks like a key.
	shortestKey = 12
	// standInMark is part of every value that efr has made up.
	standInMark = "efr-stand-in-"
)

// LooksLikeKey reports whether a value has a run of 12 or more letters and digits, with both in it.
func LooksLikeKey(value string) bool { return longestMixedRun(value) >= shortestKey }

func longestMixedRun(value string) (longest int) {
	for run := range strings.FieldsFuncSeq(value, func(r rune) bool { return !strings.ContainsRune(letters, r) }) {
		if strings.ContainsAny(run, digits) && strings.Trim(run, digits) != "" {
			longest = max(longest, len(run))
		}
	}
	return longest
}

// namesObject matches the variables that hold the name of a commit, a build or a session, which only looks like a key.
var namesObject = regexp.MustCompile(`(?i)(^|_)(SHA\d*|COMMIT|REV|REVISION|HASH|DIGEST|CHECKSUM|ID|VERSION|HOSTNAME)(_|$)`)

// HoldsKey reports whether a variable's value is a key by its look alone.
func HoldsKey(name, value string) bool {
	const randomRun = 16
	if len(value) < randomRun {
		return false
	}
	if _, kinds := Keys(value); len(kinds) > 0 {
		return true
	}
	isOneToken := strings.Trim(value, base64+"-_.") == "" && value[0] != '/' && value[0] != '.'
	return isOneToken && longestMixedRun(value) >= randomRun && !namesObject.MatchString(name)
}

// findAssigned finds the values that are assigned to a secret-like name and look like a key, in any syntax.
func findAssigned(text string) (found []finding) {
	const longestName = 80
	for at := 0; at < len(text); {
		sign := strings.IndexAny(text[at:], "=:")
		if sign < 0 {
			break
		}
		sign += at
		start := len(text) - len(strings.TrimLeft(text[sign+1:], " \t\"'\\>"))
		if rest, isBearer := strings.CutPrefix(text[start:], "Bearer "); isBearer {
			start = len(text) - len(rest)
		}
		end := start
		for end < len(text) && valueBytes[text[end]] {
			end++
		}
		at = max(end, sign+1)
		value := text[start:end]
		before := strings.TrimRight(text[max(0, sign-longestName):sign], " \t\"'\\]")
		name := before[len(strings.TrimRight(before, urlSafe+".")):]
		isCall := strings.HasPrefix(text[end:], "(")
		if len(value) >= shortestKey && !isCall && namesSecret(name) && LooksLikeKey(value) && !strings.Contains(value, standInMark) {
			found = append(found, finding{start, end, name})
		} else if cut := strings.IndexByte(value, '='); cut >= 0 {
			at = start + cut // the value is itself an assignment, as in --env=TOKEN=…
		}
	}
	return found
}

var valueBytes = func() (set [256]bool) {
	for _, b := range []byte(urlSafe + base64 + ".~") {
		set[b] = true
	}
	return set
}()

var camelHump = regexp.MustCompile(`([a-z0-9])([A-Z])`)

// namesSecret is [rules.SecretVariable] for a name in any spelling, such as apiKey or client-secret.
func namesSecret(name string) bool {
	name = strings.Trim(strings.NewReplacer("-", "_", ".", "_").Replace(camelHump.ReplaceAllString(name, "${1}_$2")), "_")
	lower := strings.ToLower(name)
	return (rules.SecretVariable(name) || lower == "authorization" || lower == "auth") && !strings.Contains(lower, "public")
}
