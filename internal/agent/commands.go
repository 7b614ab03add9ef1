package agent

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/tools"
)

// maxCommands bounds the skills, and the prompt commands, of one folder.
const maxCommands = 100

// Command is a prompt command or a skill.
type Command struct {
	Name, Description string
	document
	isSkill, userOnly bool
}

// Path is the command's file.
func (c Command) Path() string { return c.path }

// Commands lists what a prompt can name after a slash.
func Commands(scope *tools.Scope) []Command {
	return firstOfEachName(append(findCommands(scope, "commands/*.md", "commands/*/*.md"), skills(scope)...))
}

func skills(scope *tools.Scope) []Command {
	return firstOfEachName(findCommands(scope, "skills/*/SKILL.md"))
}

func firstOfEachName(commands []Command) []Command {
	seen := map[string]bool{}
	return slices.DeleteFunc(commands, func(c Command) bool {
		repeated := seen[c.Name]
		seen[c.Name] = true
		return repeated
	})
}

// findCommands reads the files that match some patterns, in the work tree's folders and then in the user's.
func findCommands(scope *tools.Scope, patterns ...string) (commands []Command) {
	root, home := workTree(scope), scope.Paths.Home
	for _, place := range []struct{ base, below, root string }{
		{root, ".agents", root}, {root, ".claude", root}, {scope.Paths.Config, "", ""}, {home, ".agents", ""}, {home, ".claude", ""},
	} {
		if place.base == "" {
			continue
		}
		dir := filepath.Join(place.base, place.below)
		for _, pattern := range patterns {
			names, _ := fs.Glob(os.DirFS(dir), pattern) // it fails only for a bad pattern
			for _, name := range names[:min(len(names), maxCommands)] {
				commands = append(commands, commandOf(name, readDocument(scope, filepath.Join(dir, name), place.root)))
			}
		}
	}
	return commands
}

// commandOf names "commands/git/sync.md" git:sync, and a skill as it names itself.
func commandOf(name string, file document) Command {
	front, body := splitFront(file.text)
	folder, name, _ := strings.Cut(name, "/")
	c := Command{Name: strings.ReplaceAll(strings.TrimSuffix(name, ".md"), "/", ":"), document: file, userOnly: front.UserOnly}
	if folder == "skills" {
		c.Name, c.isSkill = cmp.Or(front.Name, filepath.Dir(name)), true
	}
	firstLine, _, _ := strings.Cut(body, "\n")
	c.text, c.Description = body, fmt.Sprintf("%.1024s", strings.Join(strings.Fields(cmp.Or(front.Description, firstLine)), " "))
	return c
}

// describeSkills lists the skills by name and description.
func describeSkills(scope *tools.Scope) string {
	var lines []string
	for _, skill := range skills(scope) {
		if skill.Description != "" && !skill.userOnly && len(lines) < maxCommands {
			lines = append(lines, fmt.Sprintf("- %.64s (%s): %s", skill.Name, skill.path, skill.Description))
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return "Skills. When one fits the task, read its file first, and follow it:\n" + strings.Join(lines, "\n")
}

// commaCommands are what efr has in place of other agents' slash commands.
var commaCommands = map[string]string{"clear": ",new starts a new conversation", "help": ",help lists efr's commands, and efr commands your own"}

var (
	slashCommand = regexp.MustCompile(`(?s)^/([^\s/]+)(?:\s+(.*))?$`)
	placeholder  = regexp.MustCompile(`\$(?:ARGUMENTS\[(\d+)\]|ARGUMENTS\b|([1-9])\b)`)
	argument     = regexp.MustCompile(`"([^"]*)"|'([^']*)'|(\S+)`)
)

// expandCommand sets the command of a prompt that names one. Any other prompt stays as it was typed.
func expandCommand(scope *tools.Scope, started *efrv1.TurnStarted) error {
	found := slashCommand.FindStringSubmatch(started.Prompt)
	if found == nil {
		return nil
	}
	name, arguments, commands := found[1], found[2], Commands(scope)
	i := slices.IndexFunc(commands, func(c Command) bool { return c.Name == name })
	switch {
	case i < 0 && commaCommands[name] != "":
		return fmt.Errorf("efr has no /%s; %s", name, commaCommands[name])
	case i < 0:
		if _, err := os.Lstat("/" + name); err != nil {
			started.Notes = append(started.Notes, fmt.Sprintf("/%.40s is not among efr commands, so it is sent as typed; efr's own start with a comma", name))
		}
		return nil
	case commands[i].problem != "" || commands[i].text == "":
		return fmt.Errorf("/%s cannot be used: %s %s", name, commands[i].path, cmp.Or(commands[i].problem, "is empty"))
	}
	started.Command = &efrv1.PromptCommand{Path: commands[i].path, Text: commands[i].fill(arguments), Own: commands[i].root == ""}
	return nil
}

// fill puts the arguments in place of $ARGUMENTS, and single ones in place of $1 or $ARGUMENTS[0]. Unless the
// text takes them all, they also follow it.
func (c Command) fill(arguments string) string {
	words, tookAll := argument.FindAllStringSubmatch(arguments, -1), false
	text := placeholder.ReplaceAllStringFunc(c.text, func(name string) string {
		found := placeholder.FindStringSubmatch(name)
		index, err := strconv.Atoi(found[1] + found[2])
		if found[2] != "" {
			index--
		}
		switch {
		case err != nil:
			tookAll = true
			return arguments
		case index >= len(words), c.isSkill && found[2] != "": // the scripts in a skill have a $1 of their own
			return name
		}
		return cmp.Or(words[index][1:]...)
	})
	if arguments != "" && !tookAll {
		text += "\n\nArguments: " + arguments
	}
	if c.isSkill {
		return fmt.Sprintf("Follow the skill %s, from %s:\n\n%s", c.Name, c.path, text)
	}
	return text
}
