package redact

import (
	"slices"
	"strings"
)

const (
	digits  = "0123456789"
	upper   = "ABCDEFGHIJKLMNOPQRSTUVWXYZ" + digits
	letters = "abcdefghijklmnopqrstuvwxyz" + upper
	urlSafe = letters + "-_"
	base64  = letters + "+/="
)

// keyFormat is a kind of key that a fixed start gives away.
type keyFormat struct {
	name     string
	starts   []string
	alphabet string
	// least is the fewest characters that follow the start.
	least int
	// plausible, if set, tells a key from ordinary text that starts alike.
	plausible func(before byte, rest string) bool
}

var keyFormats = []keyFormat{
	{"API key", []string{"sk-"}, urlSafe, 20, looksRandom},
	{"API key", []string{"sk-ant-api", "sk-ant-oat", "sk-ant-admin", "sk-proj-", "sk-svcacct-", "sk-or-v1-"}, urlSafe, 16, nil},
	{"API key", []string{"hf_", "gsk_", "xai-", "npm_", "dop_v1_", "shpat_", "sbp_"}, letters, 30, startsWord},
	{"AWS key", []string{"AKIA", "ASIA"}, upper, 16, func(_ byte, rest string) bool { return len(rest) == 16 }},
	{"GitHub token", []string{"ghp_", "gho_", "ghu_", "ghs_", "ghr_"}, letters, 20, nil},
	{"GitHub token", []string{"github_pat_"}, letters + "_", 30, nil},
	{"GitLab token", []string{"glpat-"}, urlSafe + ".", 20, nil},
	{"Google key", []string{"AIza", "ya29."}, urlSafe, 30, startsWord},
	{"package token", []string{"pypi-AgE"}, urlSafe, 30, nil},
	{"Slack token", []string{"xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-1-"}, urlSafe, 16, nil},
	{"Stripe key", []string{"sk_live_", "rk_live_", "sk_test_", "whsec_"}, letters, 16, nil},
	{"Tailscale key", []string{"tskey-"}, urlSafe, 24, nil},
	{"age key", []string{"AGE-SECRET-KEY-1"}, upper, 50, nil},
	{"web token", []string{"eyJ"}, urlSafe + ".", 30, func(_ byte, rest string) bool { return strings.Contains(rest, ".eyJ") }},
}

func startsWord(before byte, _ string) bool { return strings.IndexByte(letters, before) < 0 }

// looksRandom keeps names such as sk-folding-cube-animation-delay readable.
func looksRandom(before byte, rest string) bool {
	words := strings.FieldsFunc(rest, func(r rune) bool { return r == '-' || r == '_' })
	return startsWord(before, rest) && slices.ContainsFunc(words, func(word string) bool {
		return len(word) >= 20 || (len(word) >= 12 && strings.ContainsAny(word, digits))
	})
}

// Keys hides known key and token formats in a text, and names the kinds that it found.
func Keys(text string) (hidden string, kinds []string) {
	found := findPrivateKeys(text)
	for _, format := range keyFormats {
		found = append(found, format.find(text)...)
	}
	found = append(found, findAssigned(text)...)
	for _, f := range merged(found) {
		if !slices.Contains(kinds, f.name) {
			kinds = append(kinds, f.name)
		}
	}
	return cover(text, found), kinds
}

func (k keyFormat) find(text string) (found []finding) {
	for _, start := range k.starts {
		// Each run of key characters is measured once, so that no text takes time by the square.
		end := 0
		for at := range occurrences(text, start) {
			if at < end {
				continue
			}
			rest := text[at+len(start):]
			rest = rest[:len(rest)-len(strings.TrimLeft(rest, k.alphabet))]
			end = at + len(start) + len(rest)
			if len(rest) >= k.least && (k.plausible == nil || k.plausible(byteBefore(text, at), rest)) {
				found = append(found, finding{at, end, k.name})
			}
		}
	}
	return found
}

// byteBefore takes an escape such as \n, in JSON or source code, for the white space that it means.
func byteBefore(text string, at int) byte {
	if at == 0 || (at > 1 && text[at-2] == '\\') {
		return ' '
	}
	return text[at-1]
}

// findPrivateKeys finds the bodies of PEM keys. Their lines may carry numbers, diff marks or escapes,
// and the end may be cut off; code that only mentions the header has no body, and is left alone.
func findPrivateKeys(text string) (found []finding) {
	const (
		shortestLine = 24
		longestGap   = 256 // between two lines of a body, or over the headers of an encrypted key
	)
	for _, header := range []string{"PRIVATE KEY-----", "PRIVATE KEY BLOCK-----"} {
		end := 0
		for at := range occurrences(text, header) {
			if at < end || !strings.Contains(text[max(0, at-len("BEGIN ENCRYPTED ")):at], "BEGIN ") {
				continue
			}
			start, word := at+len(header), 0
			end = start
			for i := start; i < len(text) && i-end < longestGap && !strings.HasPrefix(text[i:], "-----BEGIN"); i++ {
				if strings.HasPrefix(text[i:], "-----END") {
					if end > start {
						end = i
					}
					break
				}
				word++
				if strings.IndexByte(base64, text[i]) < 0 {
					word = 0
				} else if word >= shortestLine {
					end = i + 1
				}
			}
			if end > start {
				found = append(found, finding{start, end, "private key"})
			}
		}
	}
	return found
}
