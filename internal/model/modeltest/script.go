package modeltest

import (
	"fmt"
	"strconv"
	"strings"
)

// Script queues one reply for each line of text:
//
//	say TEXT                  text; in Go's double quotes it may hold \n and \x1b
//	think TEXT                reasoning
//	call TOOL INPUT           a tool call
//	shell LINE                a call of shell
//	verdict DECISION REASON   a reviewer's answer
//	echo                      says the results of the last calls, or the prompt
//	tokens N                  reports N input tokens
//	fail STATUS MESSAGE       an HTTP error, with Retry-After: 0
//	full                      the error for a conversation that is too long
//	garbage                   a stream that is not JSON
//	cut TEXT                  half a stream
//	long TEXT                 text that ends at the output limit
//	stop REASON TEXT          text that ends for a reason of the server's
//	hang TEXT                 text, and then silence until the client leaves
//
// A line may start with, in this order: "@MODEL", for that model's own queue; "+", to join the reply
// of the line before; "forever", to answer all further requests. Lines that start with # are comments.
func (s *Server) Script(text string) error {
	type entry struct {
		model string
		reply Reply
	}
	var entries []entry
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		model := ""
		if line[0] == '@' {
			model, line, _ = strings.Cut(line[1:], " ")
		}
		line, joined := strings.CutPrefix(line, "+ ")
		line, forever := strings.CutPrefix(line, "forever ")
		reply, err := parseReply(line)
		if err != nil {
			return fmt.Errorf("model script, %q: %w", line, err)
		}
		reply.Repeat = forever
		if joined && len(entries) > 0 {
			last := &entries[len(entries)-1]
			last.reply = last.reply.And(reply)
		} else {
			entries = append(entries, entry{model, reply})
		}
	}
	for _, e := range entries {
		s.AddFor(e.model, e.reply)
	}
	return nil
}

func parseReply(line string) (Reply, error) {
	verb, text, _ := strings.Cut(line, " ")
	first, rest, _ := strings.Cut(text, " ")
	if unquoted, err := strconv.Unquote(text); err == nil && text[0] == '"' {
		text = unquoted
	}
	switch verb {
	case "say":
		return Say(text), nil
	case "think":
		return Reply{Reasoning: text}, nil
	case "call":
		return Call(first, rest), nil
	case "shell":
		return Shell(text), nil
	case "verdict":
		return Verdict(first, rest), nil
	case "echo":
		return Echo(), nil
	case "tokens":
		n, err := strconv.Atoi(text)
		return Reply{InputTokens: n}, err
	case "fail":
		status, err := strconv.Atoi(first)
		return Reply{Status: status, Error: rest, RetryAfter: "0"}, err
	case "full":
		return Reply{ContextFull: true}, nil
	case "garbage":
		return Garbage(), nil
	case "cut":
		return Reply{Text: text, Cut: true}, nil
	case "long":
		return Reply{Text: text, Truncated: true}, nil
	case "stop":
		return Reply{Text: rest, Stop: first}, nil
	case "hang":
		return Hang(text), nil
	}
	return Reply{}, fmt.Errorf("no reply is called %q", verb)
}
