// Package recent finds out what the user did in their terminal before a prompt.
//
// The shell's plugin hands over the commands. Without a capture only the terminal has their output, so the
// package asks tmux, kitty or WezTerm for its text, and finds the last command in it.
package recent

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Command is one that the user ran. Its line is empty if they kept it private.
type Command struct {
	Status    int
	Dir, Line string
	// Mark is the id under which the capture keeps its output, if there is a capture.
	Mark string
	// Told says that a prompt has been sent since.
	Told bool
}

// Parse reads the plugin's records. Each has three fields that end in a NUL: the status, followed by a
// colon and the mark if there is one, the directory and the line. The status "prompt" stands for a prompt.
func Parse(records string) (commands []Command) {
	for fields := range slices.Chunk(strings.Split(records, "\x00"), 3) {
		number, mark, _ := strings.Cut(fields[0], ":")
		if status, err := strconv.Atoi(number); err == nil && len(fields) == 3 {
			commands = append(commands, Command{Status: status, Dir: fields[1], Line: fields[2], Mark: mark})
		} else if number == "prompt" {
			for i := range commands {
				commands[i].Told = true
			}
		}
	}
	return commands
}

// scrollback is how many lines above the screen are searched.
const scrollback = "-2000"

// Screen returns the text of this terminal with its wrapped lines joined, or "" where it cannot be had.
func Screen(ctx context.Context) string {
	var argv []string
	switch {
	case os.Getenv("TMUX_PANE") != "" && os.Getenv("TMUX") != "":
		argv = []string{"tmux", "capture-pane", "-p", "-J", "-S", scrollback, "-t", os.Getenv("TMUX_PANE")}
	case os.Getenv("WEZTERM_PANE") != "":
		argv = []string{"wezterm", "cli", "get-text", "--start-line", scrollback, "--pane-id", os.Getenv("WEZTERM_PANE")}
	case os.Getenv("KITTY_WINDOW_ID") != "":
		argv = []string{"kitty", "@", "get-text", "--self", "--extent", "all"}
	default:
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	text, _ := exec.CommandContext(ctx, argv[0], argv[1:]...).Output() // kitty refuses unless its remote control is on
	return string(text)
}

// Output returns what stands on a screen between a command and the line on which the prompt was typed.
// It returns "" unless it finds both, since what lies further up may be private.
func Output(screen, command, prompt string) string {
	lines := strings.Split(screen, "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " \r")
	}
	end, shellPrompt := promptLine(lines, prompt)
	commandLines := strings.Split(strings.TrimSpace(command), "\n")
	for start := end - len(commandLines); start >= 0; start-- {
		before, found := typedOn(lines[start], commandLines[0])
		if found && alike(before, shellPrompt) {
			return strings.Trim(strings.Join(lines[start+len(commandLines):end], "\n"), "\n")
		}
	}
	return ""
}

// promptLine finds the last line that holds the start of the prompt, and the shell's own prompt on it.
// Another shell may have put the text in quotes, so only its first word is looked for.
func promptLine(lines []string, prompt string) (index int, shellPrompt string) {
	words := strings.FieldsFunc(prompt, func(r rune) bool { return strings.ContainsRune(" \t\n'\\", r) })
	if len(words) == 0 {
		return 0, ""
	}
	for i, line := range slices.Backward(lines) {
		for _, mark := range []string{"🤖 ", ",new ", ",, ", ", "} {
			if before, after, found := strings.Cut(line, mark); found && strings.Contains(after, words[0]) {
				return i, before
			}
		}
	}
	return 0, ""
}

// typedOn reports whether a line ends in a command, but for a prompt on its right, and returns what is before it.
func typedOn(line, command string) (before string, found bool) {
	at := strings.LastIndex(line, command)
	if at < 0 {
		return "", false
	}
	after := line[at+len(command):]
	return line[:at], after == "" || strings.HasPrefix(after, "  ")
}

// alike tells the shell's prompt from a line of output that ends in the command, such as "zsh: command
// not found: x". A prompt changes with the directory and the status, but seldom at both of its ends.
func alike(a, b string) bool {
	first, second := strings.Fields(a), strings.Fields(b)
	if len(first) == 0 || len(second) == 0 {
		return len(first) == len(second)
	}
	lastSign := func(words []string) rune {
		signs := []rune(words[len(words)-1])
		return signs[len(signs)-1]
	}
	return first[0] == second[0] || lastSign(first) == lastSign(second)
}
