package login

import (
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/shellquote"
)

// readRemoteCommand reads what ssh is to run at its destination into a use, and returns the text to send.
// Whatever it does not know is a command of ssh itself, which writes.
func readRemoteCommand(command string, subsystem bool) (rules.LoginUse, string) {
	if subsystem {
		return rules.LoginUse{Kind: rules.SSH, Program: command, Write: true}, command
	}
	words := literalWords(command)
	if use, text, ok := readGitService(words); ok {
		return use, text
	}
	// The paths of these two may hold a glob or a "~" for the remote shell, so their text is sent as it came.
	for _, read := range []func([]string) (rules.LoginUse, bool){readSCP, readRsync} {
		if use, ok := read(words); ok && onlyExpandsPaths(command) {
			return use, command
		}
	}
	return rules.LoginUse{Kind: rules.SSH, Program: "ssh", Write: true, Args: []string{command}}, command
}

// literalWords returns the words of a text that is one simple command with nothing to substitute, or nil.
func literalWords(command string) (words []string) {
	const longest = 64 << 10
	if len(command) > longest {
		return nil
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(command), "")
	if err != nil || len(file.Stmts) != 1 {
		return nil
	}
	statement := file.Stmts[0]
	call, isCall := statement.Cmd.(*syntax.CallExpr)
	if !isCall || len(call.Assigns) > 0 || len(statement.Redirs) > 0 || statement.Background || statement.Negated {
		return nil
	}
	for _, word := range call.Args {
		var text strings.Builder
		for _, part := range word.Parts {
			switch part := part.(type) {
			case *syntax.SglQuoted:
				text.WriteString(part.Value)
			case *syntax.Lit:
				text.WriteString(unescaped(part.Value))
			default:
				return nil
			}
		}
		words = append(words, text.String())
	}
	return words
}

func unescaped(literal string) string {
	var text strings.Builder
	for i := 0; i < len(literal); i++ {
		if literal[i] == '\\' && i+1 < len(literal) {
			i++
		}
		text.WriteByte(literal[i])
	}
	return text.String()
}

// onlyExpandsPaths reports whether no shell finds more in a text than words and globs. The remote one may be fish or csh,
// which give meanings to more than the parser knows.
func onlyExpandsPaths(command string) bool {
	escapes := false
	for _, r := range command {
		isPlain := unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(`\ _~./@%+=:,*?[]-`, r)
		if unicode.IsControl(r) || (!isPlain && !escapes) {
			return false
		}
		escapes = r == '\\' && !escapes
	}
	return !escapes
}

// readGitService reads the commands that git and Git LFS have ssh run, and builds each anew.
func readGitService(words []string) (use rules.LoginUse, text string, ok bool) {
	if len(words) == 3 && words[0] == "git" {
		words = []string{"git-" + words[1], words[2]}
	}
	if len(words) < 2 || words[1] == "" || words[1][0] == '-' || strings.ContainsAny(words[1], "'\\!\n") {
		return use, "", false
	}
	use = rules.LoginUse{Kind: rules.GitSSH, Program: "git", Repository: words[1]}
	switch service := strings.Join(slices.Delete(slices.Clone(words), 1, 2), " "); service {
	case "git-upload-archive":
		use.Program = rules.GitArchive
	case uploadPack, receivePack:
		use.Write = service == receivePack
	case "git-lfs-authenticate download", "git-lfs-transfer download", "git-lfs-authenticate upload", "git-lfs-transfer upload":
		use.Write = words[2] == "upload"
		return use, words[0] + " " + shellquote.Word(words[1]) + " " + words[2], true
	default:
		return use, "", false
	}
	return use, words[0] + " '" + words[1] + "'", true // servers that are no shell expect the quotes
}

func isOption(word string) bool { return strings.HasPrefix(word, "-") }

func readSCP(words []string) (rules.LoginUse, bool) {
	if len(words) < 3 || words[0] != "scp" {
		return rules.LoginUse{}, false
	}
	options, path := words[1:len(words)-1], words[len(words)-1]
	ended := options[len(options)-1] == "--"
	if ended {
		options = options[:len(options)-1]
	}
	direction := slices.DeleteFunc(slices.Clone(options), func(option string) bool { return slices.Contains([]string{"-v", "-r", "-p", "-d"}, option) })
	writes, reads := slices.Equal(direction, []string{"-t"}), slices.Equal(direction, []string{"-f"})
	return rules.LoginUse{Kind: rules.SSH, Program: "scp", Write: writes, Args: []string{path}}, (writes || reads) && (ended || !isOption(path))
}

// rsyncLetters hold no option that takes a file. -s is left out: with it the paths would travel in the stream.
const rsyncLetters = "vqlogDtprzcuniHAXSWxmkKLEUNCORIJd"

var rsyncOptions = strings.Fields(`sender partial inplace append stats numeric-ids size-only ignore-existing existing safe-links mkpath timeout bwlimit
	compress-level log-format info modify-window list-only force remove-source-files
	delete delete-before delete-during delete-delay delete-after delete-excluded`)

func readRsync(words []string) (use rules.LoginUse, ok bool) {
	end := slices.Index(words, ".")
	if end < 2 || words[0] != "rsync" || words[1] != "--server" || slices.ContainsFunc(words[end:], isOption) {
		return use, false
	}
	var names []string
	for _, option := range words[2:end] {
		name, _, _ := strings.Cut(option, "=")
		// What follows "e" lists what the client can do.
		letters, abilities, _ := strings.Cut(strings.TrimPrefix(option, "-"), "e")
		isLong := strings.HasPrefix(name, "--") && slices.Contains(rsyncOptions, name[2:])
		isCluster := isOption(option) && strings.Trim(letters, rsyncLetters) == "" && abilities != ""
		if !isLong && !isCluster {
			return use, false
		}
		names = append(names, name)
	}
	// rsync puts --sender first, where no other option can take it for a value.
	sends, removes := len(names) > 0 && names[0] == "--sender", slices.Contains(names, "--remove-source-files")
	if !sends && slices.Contains(names, "--sender") {
		return use, false
	}
	deletes := removes || slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "--delete") })
	use = rules.LoginUse{Kind: rules.SSH, Program: "rsync", Write: !sends || removes, Args: words[end+1:]}
	use.Deletes = deletes && use.Write
	if len(use.Args) == 0 {
		use.Args = []string{"."}
	}
	return use, true
}
