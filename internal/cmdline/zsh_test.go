package cmdline_test

import (
	"math/rand/v2"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/cmdline"
	"github.com/efr-dev/efr/internal/rules"
)

// The lines of this file really run. Their only command is probe, which reports its directory and
// arguments, and they have no redirection.

const preamble = `x='a b'; e=; g='*.md'; p=src/main.c; n=2; b='{a,b}'; t='~'; r='(a|s)rc'; q='a[$(probe hidden)]'; list=(one 'two three'); `

var fragments = strings.Fields(`a . / - = : , % + @ ^ ! # ] [ { } {} ~ ~/ ~+ src src/ .. README.md * ? *.md src/* **/ .* [A-M]* [!a-z]* [[:upper:]]* */
	\* \\ \$ \" \' \~ \{ \( '' "" 'a␣b' "a␣b" '*' "*" '$x' "\$x" "\a" "\\" "'" '"' '\' $'a\tb' $'\x41' $'\101' $'\u0041' $'\'' $'\q' $'\c' $'%s' $"a"
	$x "$x" ${x} $e "$e" $g "$g" $p $n $q $HOME $PWD "$PWD" $list "$list" ${list[@]} "${list[@]}" "${list[*]}" ${list[1]} $list[1] $x[1] $p:h "$p:t" ${p:h}
	${p%.c} ${p%%/*} ${p#*/} ${p##*.} "${p%"c"}" ${p%$g} ${x%␣*} ${e:-d} ${e-d} ${u:-~} "${u:-~}" ${u:-*.md} ${u:-"a␣b"} ${u:-a␣b} "${u:-'a'}" ${u:-$x} ${u:=v} ${x:+y} ${#x}
	${x/a/b} ${p:1:2} ${p:n} ${p:q} $((n+1)) $((q)) $[q] ${(e)q} ${(U)x} $~g $=x $^list $#x $+x $1 $@ "$@" $# $? $ $$
	{1..$n} $b $t $r {a,b} {a,b{c,d}} {1..3} {a..c} {03..1} {,a} {a} {~,b} {$x,b} {"a,b",c} {a\,b}
	$(probe␣in) "$(probe␣in)" $(echo␣a␣␣b) "$(echo␣-n␣a)" $(pwd) $(dirname␣$p) $(basename␣$p␣.c) $(printf␣%s␣"$x") ` + "`probe␣in` \"`echo␣\\$x`\"" + `
	*(e:'probe␣hidden':) (N$(probe␣hidden)) "${u:-'$(probe␣hidden)'}" ${x:s/a/$(probe␣hidden)/} (a|b) <(probe␣in) =(probe␣in) =ls`)

var flows = []string{
	`cd src; probe`, `cd nowhere; probe`, `cd docs-link; cd ..; probe`, `cd -P docs-link/..; probe`, `cd src; cd -; probe`, `cd ""; probe`,
	`pushd src; pushd ..; popd; probe`, `(cd src); probe`, `true | cd src; probe`, `cd src | true; probe`, `cd src & probe`, `! cd src || probe`,
	`command cd src; probe`, `builtin cd src; probe`, `eval cd src; probe`, `{ cd src } always { probe }`, `time cd src; probe`,
	`false && x=c; probe $x`, `true || x=c; probe $x`, `x=c probe $x`, `x=c true; probe $x`, `x=c eval 'probe $x'; probe $x`, `x+=c; probe $x`,
	`for i in 1 2 3; do probe $x; x=$i; done; probe $x`, `for i in 1 2; do x=$i; continue; x=no; done; probe $x`,
	`for i in 1 2; do x=$i; break; done; probe $x`, `while [ $n -gt 0 ]; do probe $x; x=c; n=$((n-1)); done`, `for i j in 1 2; do probe $j; done`,
	`case a in a) x=c ;& b) probe $x ;; esac`, `if false; then x=c; elif true; then x=d; fi; probe $x`, `repeat 2 probe`,
	`f() { local x=c; probe $x $1; }; f d; probe $x`, `f() { x=c; return; x=d; }; f; probe $x`, `f() { shift; probe "$@"; }; f a b c`,
	`() { probe $1 } a`, `set -- a 'b c'; probe $# "$@" $2`, `IFS=/; probe $p`, `IFS=; probe $x`, `IFS=/; p=a//b; probe $p`, `unset x; probe "$x" ${x-d}`,
	`HOME=/usr; probe ~`, `y=~/a:~/b; probe $y`, `export y=$x; probe "$y"`, `y=*.md; probe "$y"`, `echo c | read x; probe $x`, `printf -v x c; probe $x`,
	`typeset -u x; x=c; probe $x`, `: ${y:=c}; probe $y`, `((n++)); probe $n`, `let n=5; probe $n`, `list+=(four); probe "${list[@]}"`, `list[0]=c; probe $list`,
	"probe a\r#; probe b", "probe a # ; probe b", "probe a\\\nb", "probe \"$(cat <<'E'\n$x\nE\n)\"", "probe \"$(cat <<-E\n\t$x \\$x \\\" '$p'\n\tE\n)\"",
	`printf %d $q`, `printf '%*s' "$q" a`, `test -v "$q"`, `[ "$q" -eq 1 ]`, `[ -t "$q" ]`, `[[ $q -eq 1 ]]`, `[[ -v $q ]]`, `read "$q"`, `unset "$q"`, `shift "$q"`,
	`COLUMNS=$q`, `for COLUMNS in "$q"; do :; done`, `integer i=q`, `print -v "$q" a`, `wait "$q"`, `export "$q=1"`, `repeat q :`, `: ${list[q]}`, `list[q]=1`,
	`set -A "$q" a`, `getopts a "$q"`, `read -t "$q" y`, `read -k "$q" y`, `read -u "$q" y`, `: ${x[$q]}`, `[[ a == (a|$(probe hidden)) ]]`, `case a in (a|b$(probe hidden))) ;; esac`,
}

func probeLines() []string {
	lines := slices.Clone(flows)
	for _, fragment := range fragments {
		lines = append(lines, "probe "+fragment)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		word := ""
		for range 2 + random.IntN(2) {
			word += fragments[random.IntN(len(fragments))]
		}
		if !strings.HasPrefix(word, "/") { // the system's own directories change while the test runs
			lines = append(lines, "probe "+word)
		}
	}
	for i, line := range lines {
		lines[i] = preamble + strings.ReplaceAll(line, "␣", " ")
	}
	return lines
}

// runInZsh returns, for each line, the calls of probe: the directory, then the arguments.
func runInZsh(t *testing.T, ctx cmdline.Context, lines []string) [][][]string {
	const driver = `lines=("${(@0)$(cat)}"); exec 3>&1
		probe() { local call=("${PWD:A}" "$@"); builtin printf '%s\1\2' "${(pj:\1:)call[@]}" >&3 }
		for line in "${lines[@]}"; do ( setopt $options_under_test; eval "$line"; wait ) >/dev/null 2>&1 </dev/null; printf '\3'; done`
	zsh := exec.Command("zsh", "-fc", "options_under_test=("+strings.Join(cmdline.ZshOptions, " ")+")\n"+driver)
	zsh.Dir, zsh.Env, zsh.Stdin = ctx.Dir, append(slices.Clone(ctx.Env), "LC_ALL=C"), strings.NewReader(strings.Join(lines, "\x00"))
	out, err := zsh.Output()
	rig.Must(t, err)
	all := make([][][]string, len(lines))
	for i, ofLine := range strings.Split(strings.TrimSuffix(string(out), "\x03"), "\x03") {
		for call := range strings.SplitSeq(ofLine, "\x02") {
			if call != "" {
				all[i] = append(all[i], strings.Split(strings.TrimSuffix(call, "\x01"), "\x01"))
			}
		}
	}
	return all
}

// foresees reports whether the reader's command stands for a call that zsh made.
func foresees(c *rules.Command, call []string) bool {
	if c == nil || c.Program != "probe" || (c.Dir != "" && c.Dir != call[0]) {
		return false
	}
	// zsh keeps a few empty words that the reader drops; an empty word names nothing.
	join := func(words []string) string {
		return strings.Join(slices.DeleteFunc(slices.Clone(words), func(word string) bool { return word == "" }), "\x01")
	}
	pattern := regexp.QuoteMeta(strings.NewReplacer("/dev/fd/63", "\x00a", "␍", "\r").Replace(join(c.Args)))
	pattern = regexp.MustCompile("\x01?\x00(w[0-9]+;|.)\x01?").ReplaceAllLiteralString(pattern, ".*")
	return regexp.MustCompile("(?s)^" + pattern + "$").MatchString(join(call[1:]))
}

// TestReadsAsZshDoes holds the reader to its promise: in a line that it claims to know, every command
// that zsh runs is one that it foresaw, with those arguments and in that directory.
func TestReadsAsZshDoes(t *testing.T) {
	rig.NeedProgram(t, "zsh")
	ctx, lines := newContext(t), probeLines()
	ctx.Places = rules.NewPlaces(rules.Layout{Home: "/nowhere"}) // globs skip secrets, and zsh's do not
	compared := 0
	for i, calls := range runInZsh(t, ctx, lines) {
		effects := cmdline.Read(lines[i], ctx)
		if slices.ContainsFunc(effects, func(e rules.Effect) bool {
			return e.Kind == rules.Unknown || e.Kind == rules.Unparsed || (e.Kind == rules.Unread && e.Command != nil)
		}) {
			continue
		}
		for _, call := range calls {
			if len(call) == 2 && call[1] == "in" && !strings.Contains(lines[i], "probe in") {
				continue // zsh does not wait for a process substitution, so it reports during a later line
			}
			compared++
			if !slices.ContainsFunc(effects, func(e rules.Effect) bool { return foresees(e.Command, call) }) {
				var seen [][]string
				for _, e := range effects {
					if e.Kind == rules.Execute && e.Command.Program == "probe" {
						seen = append(seen, e.Command.Args)
					}
				}
				t.Errorf("%s\n\tzsh ran %.200q\n\tthe reader saw %.200q", strings.TrimPrefix(lines[i], preamble), call[1:], seen)
			}
		}
	}
	if compared < len(lines)/2 {
		t.Errorf("only %d calls of %d lines were compared", compared, len(lines))
	}
}
