package agent

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/model"
)

func TestTheSearchEndsWithTheCausesOfARefusal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		suspects := make(parts, rapid.IntRange(1, 200).Draw(t, "parts"))
		for i := range suspects {
			suspects[i] = &efrv1.LeftOut{Kind: refusedText, Digest: fmt.Sprint(i)}
		}
		causes := rapid.SliceOfNDistinct(rapid.SampledFrom(suspects), 1, 6, (*efrv1.LeftOut).GetDigest).Draw(t, "causes")
		requests := 0
		accepts := func(omitted parts) bool {
			requests++
			return !slices.ContainsFunc(causes, func(cause *efrv1.LeftOut) bool { return !slices.Contains(omitted, cause) })
		}
		for guess := range guesses(suspects, false, accepts) {
			if !accepts(guess) {
				continue
			}
			if (len(causes) <= 3 && len(guess) != len(causes)) || requests > 32 {
				t.Fatalf("%d parts are left out for %d causes, after %d requests", len(guess), len(causes), requests)
			}
			return
		}
		t.Fatal("no guess was accepted")
	})
}

func TestMiddlePartsNoCallFromItsResult(t *testing.T) {
	for roles, want := range map[string]int{"uat": 0, "uatt": 0, "uatat": 3, "uattttatu": 6, "uu": 0, "uua": 2} {
		var messages []model.Message
		for _, role := range roles {
			messages = append(messages, model.Message{Role: model.Role(strings.IndexRune("uat", role)), Text: "x"})
		}
		if got := middle(messages); got != want {
			t.Errorf("middle(%s) = %d, want %d", roles, got, want)
		}
	}
}

func TestFrontMatterAsPeopleWriteIt(t *testing.T) {
	for head, want := range map[string]string{
		"description: Use when: it is #1":                   "{ Use when: it is #1 [] false}",
		"name: a\ndescription: one:\n  two":                 "{a one: two [] false}",
		"description: >\n  folded: text":                    "{ folded: text [] false}",
		"description: 'it''s'\nargument-hint: [a] [b]":      "{ it's [] false}",
		"paths:\n  - **/*.ts\n  - \"src/*.{a,b}\"":          "{  [**/*.ts src/*.{a,b}] false}",
		"paths: *.go, *.md\ndisable-model-invocation: true": "{  [*.go *.md] true}",
	} {
		front, body := splitFront("---\n" + head + "\n---\nbody")
		if got := fmt.Sprint(front); got != want || body != "body" {
			t.Errorf("%q gives %s and %q, want %s", head, got, body, want)
		}
	}
}

func TestArgumentsAreFilledInOnce(t *testing.T) {
	for text, want := range map[string]string{
		"Do $ARGUMENTS.":                  "Do a '$2 b'.",
		"Do $2 to $ARGUMENTS[0], not $3.": "Do $2 b to a, not $3.\n\nArguments: a '$2 b'",
		"Do it for $10.":                  "Do it for $10.\n\nArguments: a '$2 b'",
	} {
		if got := (Command{document: document{text: text}}).fill("a '$2 b'"); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}
