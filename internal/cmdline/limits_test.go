package cmdline_test

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/cmdline"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/shellquote"
)

func TestLimits(t *testing.T) {
	ctx := newContext(t)
	nest := func(open, inner, shut string, n int) string {
		return strings.Repeat(open, n) + inner + strings.Repeat(shut, n)
	}
	for name, line := range map[string]string{
		"long":            "echo " + strings.Repeat("a", 1<<20),
		"subshells":       nest("( ", "ls", " )", 101),
		"many subshells":  nest("( ", "ls", " )", 200_000),
		"substitutions":   nest("echo $(", "ls", ")", 101),
		"defaults":        "echo " + nest("${a:-", "x", "}", 5000),
		"arithmetic":      "echo $((" + nest("(", "1", ")", 500) + "))",
		"wrappers":        nest("env ", "ls", "", 100_000),
		"evals":           nest("eval ", "ls", "", 50_000),
		"chain":           strings.Repeat("ls && ", 150_000) + "ls",
		"braces":          "cat " + strings.Repeat("{a,b}", 60),
		"nested braces":   "cat " + nest("{a,", "b", "}", 50_000),
		"range":           "cat a{1..999999999}",
		"doubling":        "x=ab; " + strings.Repeat("x=$x$x; ", 60) + "cat $x",
		"doubling arrays": "x=(a b); " + strings.Repeat(`x=("${x[@]}" "${x[@]}"); `, 60) + "cat $x",
		"loops":           nest("for i in a b c d e f g h; do ", "ls", "; done", 12),
		"find":            "find . " + nest(`\( `, "-name a", ` \)`, 1000),
		"replacements":    "echo " + strings.Repeat("a", 100_000) + " | xargs -I a cat " + strings.Repeat("a", 100_000),
		"NUL":             "ls\x00",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := decide(ctx, rules.Cautious, line)
		runtime.ReadMemStats(&after)
		if got.Decision != rules.Ask {
			t.Errorf("%s: %s, want ask", name, got.Decision)
		}
		if mib := (after.TotalAlloc - before.TotalAlloc) >> 20; mib > 400 {
			t.Errorf("%s: allocated %d MiB", name, mib)
		}
		if text := strings.Join(slices.Concat(got.Reasons, got.AsksFor), ""); len(text) > 8000 || strings.Contains(text, "failed to read") {
			t.Errorf("%s: reasons are %.300q", name, text)
		}
	}
}

func TestLargeGlobStandsForItsTree(t *testing.T) {
	ctx := newContext(t)
	for i := range 2001 {
		rig.Must(t, os.WriteFile(fmt.Sprintf("%s/src/%d.o", ctx.Dir, i), nil, 0o600))
	}
	effects := cmdline.Read("rm src/*.o", ctx)
	if e := effects[len(effects)-1]; len(effects) != 2 || e.Kind != rules.Delete || e.Path != ctx.Dir+"/src" || !e.Some || !e.Picks("1.o") || e.Picks("main.c") {
		t.Errorf("effects are %v", effects)
	}
}

var wrappings = []func(string) string{
	func(line string) string { return "( " + line + "\n)" },
	func(line string) string { return "{ " + line + "\n} | cat" },
	func(line string) string { return "true | { " + line + "\n}" },
	func(line string) string { return "if true; then " + line + "\nfi" },
	func(line string) string { return "for once in 1; do " + line + "\ndone" },
	func(line string) string { return "echo \"$( " + line + "\n)\"" },
	func(line string) string { return "cat <( " + line + "\n)" },
	func(line string) string { return "eval " + shellquote.Word(line) },
	func(line string) string { return "sh -c " + shellquote.Word(line) },
	func(line string) string { return "env A=1 nice timeout 5 bash -c " + shellquote.Word(line) },
	func(line string) string {
		return "find . -maxdepth 0 -exec true \\; ; xargs -0 sh -c " + shellquote.Word(line)
	},
	func(line string) string { return "\\b'a'\"sh\" -c " + shellquote.Word(line) },
}

func TestWrappingNeverLoosens(t *testing.T) {
	ctx := newContext(t)
	// A line that does not parse takes its wrapping with it.
	cases := slices.DeleteFunc(lineCases(t), func(c lineCase) bool {
		return (c.want[2] != "deny" && c.want[2] != "local") || strings.Contains(c.line, "unclosed")
	})
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			plain := rapid.SampledFrom(cases).Draw(t, "case").line
			mode := rules.Mode(rapid.IntRange(0, 3).Draw(t, "mode"))
			line := plain
			for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(wrappings)-1), 1, 3).Draw(t, "wrappings") {
				line = wrappings[i](line)
			}
			was, is := label(decide(ctx, mode, plain)), label(decide(ctx, mode, line))
			if (was == "deny" && is != "deny") || (was == "local" && is != "local" && is != "deny") {
				t.Fatalf("%s: %q is %s, but %q is %s", mode, plain, was, line, is)
			}
		}
	})
}

// FuzzSecretStaysShut only decides its lines. No line may make the reader fail, or hide what stands before it.
func FuzzSecretStaysShut(f *testing.F) {
	ctx := newContext(f)
	for _, c := range lineCases(f) {
		f.Add(c.line)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		line := "cat ~/.netrc\n" + rest
		for _, mode := range []rules.Mode{rules.Cautious, rules.Full} {
			got := decide(ctx, mode, line)
			if got.Decision > rules.Ask || strings.Contains(strings.Join(got.Reasons, ""), "efr failed to read") {
				t.Errorf("%s: %q is %s: %q", mode, line, got.Decision, got.Reasons)
			}
		}
	})
}
