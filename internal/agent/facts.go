package agent

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/sys/unix"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/tools"
)

// newFacts returns the facts that the model has not been told, or that have changed since.
func (l *loop) newFacts(ctx context.Context) []*efrv1.Fact {
	now := l.gatherFacts(ctx)
	for _, topic := range slices.Sorted(maps.Keys(l.history.facts)) {
		if !slices.ContainsFunc(now, func(f *efrv1.Fact) bool { return f.Topic == topic }) {
			now = append(now, &efrv1.Fact{Topic: topic, Text: "What you were told of " + topic + " no longer holds."})
		}
	}
	return l.untold(now)
}

// touchedFacts returns the instructions that have come to apply through the paths that calls have named.
func (l *loop) touchedFacts(ctx context.Context) []*efrv1.Fact {
	if len(l.touched.fresh) == 0 {
		return nil
	}
	return l.untold(l.instructions(l.turn.Scope(ctx, l.actor), l.touched.fresh))
}

func (l *loop) untold(now []*efrv1.Fact) (facts []*efrv1.Fact) {
	for _, fact := range now {
		fact.Text = l.withoutSecrets(fact.Text)
		if fact.Text != l.history.facts[fact.Topic] {
			facts = append(facts, fact)
		}
	}
	return facts
}

func (l *loop) gatherFacts(ctx context.Context) (facts []*efrv1.Fact) {
	scope, actor := l.turn.Scope(ctx, l.actor), l.actor
	add := func(topic, text string) {
		if text != "" {
			facts = append(facts, &efrv1.Fact{Topic: topic, Text: text})
		}
	}
	add("the date", "Today is "+time.Now().Format("Monday, 2 January 2006")+".")
	add("the system", describeSystem())
	place := "No project is registered here."
	if project := scope.Policy.Places.Project; project != "" {
		place = "The project is " + project + "."
	}
	add("the directory", fmt.Sprintf("%s The turn starts in %s.", place, scope.Dir))
	add("the files", describeTree(scope))
	add("the toolchains", describeToolchains(scope))
	add("what is masked", scope.Confinement())
	add("git", scope.GitState(ctx))
	add("the mode", fmt.Sprintf("The permission mode is %s. %s", actor.Mode, modePrompts[actor.Mode]))
	if text := profilePrompts[actor.Profile]; text != "" {
		add("the profile", fmt.Sprintf("The profile is %s. %s", actor.Profile, text))
	}
	add("skills", describeSkills(scope))
	for _, tool := range l.offered() {
		if served, is := tool.(tools.Custom); is {
			if topic, text := served.Instructions(); !slices.ContainsFunc(facts, func(f *efrv1.Fact) bool { return f.Topic == topic }) {
				add(topic, text)
			}
		}
	}
	return append(facts, l.instructions(scope, slices.Collect(maps.Values(l.touched.paths)))...)
}

// describeTree lists the top of the work tree.
func describeTree(scope *tools.Scope) string {
	const maxListed, maxRead = 40, 1000
	root := workTree(scope)
	if root == "" || !allows(scope, rules.Cautious, rules.Look, root) {
		return ""
	}
	dir, err := os.Open(root)
	if err != nil {
		return ""
	}
	defer dir.Close()
	entries, _ := dir.ReadDir(maxRead) // what could be read is still worth having
	var names []string
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() {
			name += "/"
		}
		if strings.ContainsFunc(name, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
			name = strconv.Quote(name)
		}
		if name[0] != '.' {
			names = append(names, fmt.Sprintf("%.60s", name))
		}
	}
	if len(names) == 0 {
		return ""
	}
	slices.Sort(names)
	if len(names) > maxListed {
		names = append(names[:maxListed], "…")
	}
	return "The top of the tree: " + strings.Join(names, " ")
}

var toolchains = strings.Fields("cargo go node npm pnpm yarn bun deno python python3 uv poetry conda java mvn gradle dotnet ruby php cc make cmake docker rg gh")

// describeToolchains names those on the terminal's PATH. It runs none of them.
func describeToolchains(scope *tools.Scope) string {
	path, _ := rules.LookupEnv(scope.Env, "PATH")
	found := slices.DeleteFunc(slices.Clone(toolchains), func(name string) bool {
		return !slices.ContainsFunc(filepath.SplitList(path), func(dir string) bool {
			// Under WSL, each look into a folder of Windows takes milliseconds.
			return filepath.IsAbs(dir) && !strings.HasPrefix(dir, "/mnt/c/") && unix.Access(filepath.Join(dir, name), unix.X_OK) == nil
		})
	})
	text := ""
	if len(found) > 0 {
		text = "On PATH: " + strings.Join(found, " ") + "."
	}
	if note := tools.UnloadedNVM(scope.Env, scope.Paths.Home); note != "" {
		text += " Note that " + note
	}
	return strings.TrimSpace(text)
}

var describeSystem = sync.OnceValue(func() string {
	var kernel unix.Utsname
	_ = unix.Uname(&kernel)                      // it fails only for a bad address
	release, _ := os.ReadFile("/etc/os-release") // then it is just Linux
	name := "Linux"
	if found := regexp.MustCompile(`(?m)^PRETTY_NAME="?([^"\n]+)`).FindSubmatch(release); found != nil {
		name = string(found[1])
	}
	return fmt.Sprintf("The system is %s, kernel %s, on %s.", name, unix.ByteSliceToString(kernel.Release[:]), unix.ByteSliceToString(kernel.Machine[:]))
})
