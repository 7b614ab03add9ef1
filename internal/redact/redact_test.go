package redact

import (
	"io"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestRedactorHidesValuesOfSecretVariables(t *testing.T) {
	dir := t.TempDir()
	r := NewRedactor([]string{"MINE"}, []string{
		"A_TOKEN=abcdefgh", "B_KEY=efghijkl", "DB_PASSWORD=hunter2", "MINE=model-key", "USE_TOKEN=true", "TLS_KEY=" + dir, "EDITOR=long-enough",
	})
	for text, want := range map[string]string{
		"x abcdefgh y hunter2":    "x [hidden by efr: A_TOKEN] y [hidden by efr: DB_PASSWORD]",
		"abcdefghijkl":            "[hidden by efr: A_TOKEN]",
		"model-key":               "[hidden by efr: MINE]",
		"true long-enough " + dir: "true long-enough " + dir,
	} {
		if got := r.Hide(text); got != want {
			t.Errorf("Hide(%q) = %q", text, got)
		}
	}
}

func TestAStreamIsHiddenAsItsWholeTextIs(t *testing.T) {
	r := NewRedactor(nil, []string{"A_TOKEN=aaaaaaab", "B_TOKEN=abababab", "C_TOKEN=aaaaaaabba"})
	piece := rapid.SampledFrom([]string{"a", "b", "ab", "aaaa", "abab", "aaab", " "})
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOf(piece).Draw(t, "pieces")
		var got strings.Builder
		w := r.Writer(&got)
		for _, p := range pieces {
			_, _ = io.WriteString(w, p)
		}
		if want := r.Hide(strings.Join(pieces, "")); w.Close() != nil || got.String() != want {
			t.Fatalf("got %q, want %q", got.String(), want)
		}
	})
}

func TestAStreamHoldsBackNoOrdinaryText(t *testing.T) {
	var got strings.Builder
	_, _ = io.WriteString(NewRedactor(nil, []string{"A_TOKEN=abcdefgh"}).Writer(&got), "Go on? abc")
	if got.String() != "Go on? " {
		t.Errorf("got %q", got.String())
	}
}

func TestKnownKeysAreHidden(t *testing.T) {
	// The keys are made up, and put together here so that no scanner takes them for real.
	random := strings.Repeat("q7Zx", 16)
	begin, end := "-----BEGIN RSA "+"PRIVATE KEY-----", "-----END RSA PRIVATE KEY-----"
	for text, want := range map[string]string{
		"k=sk-" + random[:48] + " x":                    "k=[hidden by efr: API key] x",
		`"a\nsk-ant-api03-` + random + `"`:              `"a\n[hidden by efr: API key]"`,
		"https://ghp_" + random[:36] + "@host":          "https://[hidden by efr: GitHub token]@host",
		"AKIA" + "Q7ZXQ7ZXQ7ZXQ7ZX,":                    "[hidden by efr: AWS key],",
		"xoxb-" + "1234-5678-" + random[:24]:            "[hidden by efr: Slack token]",
		"eyJ" + random + ".eyJ" + random + "." + random: "[hidden by efr: web token]",
		begin + "\n" + random + "\n+ab==\n" + end:       begin + "[hidden by efr: private key]" + end,
		begin + `\n` + random + `\n` + random + " cut":  begin + "[hidden by efr: private key] cut",
	} {
		if got, kinds := Keys(text); got != want || len(kinds) != 1 {
			t.Errorf("Keys(%q) = %q, %v", text, got, kinds)
		}
	}
	for _, text := range []string{
		"task-" + random, "sk-folding-cube-animation-delay", "npm_config_registry", "hf_hub_download",
		`if line == "` + begin + `" {` + "\n\treturn true\n}", strings.Repeat("eyJ", 100_000),
	} {
		if got, kinds := Keys(text); got != text || kinds != nil {
			t.Errorf("Keys(%.80q) = %.80q", text, got)
		}
	}
}

// BenchmarkNothingToHide is the cost that each result of the largest default size pays.
func BenchmarkNothingToHide(b *testing.B) {
	source, err := os.ReadFile("redact.go")
	if err != nil {
		b.Fatal(err)
	}
	text := strings.Repeat(string(source), 1+64<<10/len(source))[:64<<10]
	r := NewRedactor(nil, []string{"A_TOKEN=abcdefgh", "B_KEY=0123456789"})
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		Keys(r.Hide(text))
	}
}
