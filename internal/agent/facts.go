package agent

import (
	"context"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/redact"
)

// newFacts returns the facts that the model has not been told, or that have changed since.
func (l *loop) newFacts(ctx context.Context) (facts []*efrv1.Fact) {
	now := l.gatherFacts(ctx)
	for _, topic := range slices.Sorted(maps.Keys(l.history.facts)) {
		if !slices.ContainsFunc(now, func(f *efrv1.Fact) bool { return f.Topic == topic }) {
			now = append(now, &efrv1.Fact{Topic: topic, Text: "What you were told of " + topic + " no longer holds."})
		}
	}
	for _, fact := range now {
		if fact.Text, _ = redact.Keys(l.turn.Hide(fact.Text)); fact.Text != l.history.facts[fact.Topic] {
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
	add("git", scope.GitState(ctx))
	add("the mode", fmt.Sprintf("The permission mode is %s. %s", actor.Mode, modePrompts[actor.Mode]))
	if text := profilePrompts[actor.Profile]; text != "" {
		add("the profile", fmt.Sprintf("The profile is %s. %s", actor.Profile, text))
	}
	for _, file := range instructionFiles(scope) {
		text, problem := file.read(scope)
		if text != "" {
			text = fmt.Sprintf("%s instructions, from %s:\n\n%s", file.whose, file.path, text)
		}
		if problem != "" {
			text = strings.TrimSpace(fmt.Sprintf("%s\n\n[%s %s]", text, file.path, problem))
		}
		if add(file.path, text); problem != "" && l.history.facts[file.path] != l.turn.Hide(text) {
			l.turn.Stage(actor, gate.Notice(scope.Policy.Places.Short(file.path)+" "+problem, true))
		}
	}
	add("skills", describeSkills(scope))
	return facts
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
