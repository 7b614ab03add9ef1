package cmdline

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// messageOption matches an option whose value is prose, alone or with that value attached.
var messageOption = regexp.MustCompile(`^(-[a-zA-Z]*m|--(message|msg|body|title|subject|notes|description|comment|summary)=?|(body|title)=)$`)

// forgeMessageOption adds the short spellings of gh and glab.
var forgeMessageOption = regexp.MustCompile(`^-[btncd]$`)

// Misquoted returns advice for the model if a message in a line holds backticks that the shell would
// run, as in git commit -m "run `make clean` first". Else it returns "". Such a line is a slip, and
// should go back unrun.
func Misquoted(line string) (advice string) {
	if !strings.Contains(line, "`") || len(line) > maxLine {
		return ""
	}
	defer func() { _ = recover() }() // [Read] reports a line that the parser fails on
	file, err := syntax.NewParser(syntax.Variant(syntax.LangZsh)).Parse(strings.NewReader(line), "")
	if err != nil {
		return ""
	}
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		if !ok {
			continue
		}
		for _, message := range messagesOf(call.Args) {
			if run := backticksIn(message); run != nil {
				text := line[min(int(run.Pos().Offset()), len(line)):min(int(run.End().Offset()), len(line))]
				return "not run: the shell would run " + clip(text) + " in the message as a command. Put the message in single quotes, " +
					"or in \"$(cat <<'END' … END)\" with END quoted, or write each backtick as \\`. To run it on purpose, use $(…)"
			}
		}
	}
	return ""
}

// messagesOf returns the arguments of a command that are prose.
func messagesOf(args []*syntax.Word) (messages []*syntax.Word) {
	onForge := false
	for i, arg := range args {
		lit, ok := arg.Parts[0].(*syntax.Lit)
		if !ok {
			continue
		}
		onForge = onForge || lit.Value == "gh" || lit.Value == "glab"
		switch takesProse := messageOption.MatchString(lit.Value) || (onForge && forgeMessageOption.MatchString(lit.Value)); {
		case !takesProse:
		case len(arg.Parts) > 1:
			messages = append(messages, arg)
		case i+1 < len(args):
			messages = append(messages, args[i+1])
		}
	}
	return messages
}

// backticksIn finds a substitution by backticks within a word's double quotes, or in a here-document there.
func backticksIn(word *syntax.Word) *syntax.CmdSubst {
	for _, part := range word.Parts {
		if _, quoted := part.(*syntax.DblQuoted); !quoted {
			continue
		}
		for node := range syntax.Preorder(part) {
			if run, ok := node.(*syntax.CmdSubst); ok && run.Backquotes {
				return run
			}
		}
	}
	return nil
}
