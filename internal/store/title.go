package store

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"go.etcd.io/bbolt"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// namesConversation reports whether a new turn gives its conversation a title: the first turn does, and
// the first prompt to a model replaces the line of an efr run.
func namesConversation(tx *bbolt.Tx, entry *efrv1.Conversation, started *efrv1.TurnStarted) bool {
	if entry.Title == "" {
		return true
	}
	first := threadKey(entry.Id, 0)
	found, _ := tx.Bucket(dialoguesBucket).Cursor().Seek(first)
	hasDialogue := bytes.HasPrefix(found, first[:len(first)-len(key(0))])
	return HasModel(started.Origin) && started.Prompt != "" && !hasDialogue
}

var (
	courtesy    = regexp.MustCompile(`(?i)^((hi|hey|please|ok|okay|can you|could you|would you|i want you to|i'd like you to)[ ,]+)+`)
	sentenceEnd = regexp.MustCompile(`^(.{30,}?[.?!]) `)
	// pointsBack matches a prompt that means nothing without the command before it.
	pointsBack = regexp.MustCompile(`(?i)\b(why|that|this|it|output|error)\b`)
)

// titleOf sums a turn up: "why did that fail? (make test)". No model is asked, so a title costs nothing.
func titleOf(started *efrv1.TurnStarted) string {
	line, _, _ := strings.Cut(strings.TrimSpace(started.Prompt), "\n")
	title := strings.Join(strings.Fields(line), " ")
	if !HasModel(started.Origin) {
		return clipWords(title, 80)
	}
	if rest := courtesy.ReplaceAllString(title, ""); rest != "" {
		title = rest
	}
	if sentence := sentenceEnd.FindStringSubmatch(title); sentence != nil {
		title = sentence[1]
	}
	commands := started.Terminal.GetCommands()
	if len(commands) == 0 || len(title) > 45 || !pointsBack.MatchString(title) {
		return clipWords(title, 80)
	}
	command := strings.Join(strings.Fields(commands[len(commands)-1].Line), " ")
	return title + " (" + clipWords(command, 30) + ")"
}

// clipWords cuts a text to some characters, at a space if there is one.
func clipWords(text string, most int) string {
	head := fmt.Sprintf("%.*s", most, text)
	if head == text {
		return text
	}
	if at := strings.LastIndexByte(head, ' '); at > 0 {
		head = head[:at]
	}
	return head + "…"
}
