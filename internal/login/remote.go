package login

import (
	"regexp"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

// These match the commands that git, scp and rsync have ssh run. In what they match, the remote shell finds
// nothing to run or to expand, but for a glob or a "~" in a path of scp or rsync.
var (
	gitService = regexp.MustCompile(`^git[- ](upload-pack|upload-archive|receive-pack) '([^'\n-][^'\n]*)'$`)
	lfsService = regexp.MustCompile(`^git-lfs-(authenticate|transfer) '?([\w~/][\w~/.@+-]*)'? (download|upload)$`)
	scpService = regexp.MustCompile(`^scp(?: -[vrpd])* -([ft])(?: --)? (` + pathWord + `)$`)
	// rsync's short options hold none that takes a file, and of its long ones only those listed pass. -s
	// is left out: with it the paths would travel in the stream.
	rsyncService = regexp.MustCompile(`^rsync --server( --sender)? -[vqlogDtprzcuniHAXSWxmkKLEUNCORIJd]*e[\w.]*((?: --(?:` + rsyncOptions + `)(?:=[\w.%,:+-]*)?)*) \.((?: ` + pathWord + `)*)$`)
)

const (
	pathWord     = `(?:[\pL\pN_~./@%+=:,*?\[\]][\pL\pN_~./@%+=:,*?\[\]-]*|\\[^\n])(?:[\pL\pN_~./@%+=:,*?\[\]-]|\\[^\n])*`
	rsyncOptions = `partial|inplace|append|stats|numeric-ids|size-only|ignore-existing|existing|safe-links|mkpath|timeout|bwlimit|` +
		`compress-level|log-format|info|modify-window|list-only|delete|delete-[a-z]+|remove-source-files|force`
)

var (
	pathWords = regexp.MustCompile(pathWord)
	escaped   = regexp.MustCompile(`\\(.)`)
)

// readRemoteCommand reads what ssh is to run at its destination into a use, and returns the text to send.
// Whatever it does not know is a command of ssh itself, which writes.
func readRemoteCommand(command string, subsystem bool) (rules.LoginUse, string) {
	if subsystem {
		return rules.LoginUse{Kind: rules.SSH, Program: command, Write: true}, command
	}
	if m := gitService.FindStringSubmatch(command); m != nil {
		return rules.LoginUse{Kind: rules.GitSSH, Program: "git", Repository: m[2], Write: m[1] == "receive-pack"}, "git-" + m[1] + " '" + m[2] + "'"
	}
	if m := lfsService.FindStringSubmatch(command); m != nil {
		return rules.LoginUse{Kind: rules.GitSSH, Program: "git", Repository: m[2], Write: m[3] == "upload"}, command
	}
	if m := scpService.FindStringSubmatch(command); m != nil {
		return rules.LoginUse{Kind: rules.SSH, Program: "scp", Write: m[1] == "t", Args: pathsIn(m[2])}, command
	}
	if m := rsyncService.FindStringSubmatch(command); m != nil {
		deletes := strings.Contains(m[2], "--delete") || strings.Contains(m[2], "--remove-source-files")
		reads := m[1] != "" && !strings.Contains(m[2], "--remove-source-files")
		return rules.LoginUse{Kind: rules.SSH, Program: "rsync", Write: !reads, Deletes: deletes && !reads, Args: pathsIn(m[3])}, command
	}
	return rules.LoginUse{Kind: rules.SSH, Program: "ssh", Write: true, Args: []string{command}}, command
}

func pathsIn(words string) (paths []string) {
	for _, word := range pathWords.FindAllString(words, -1) {
		paths = append(paths, escaped.ReplaceAllString(word, "$1"))
	}
	if paths == nil {
		return []string{"."}
	}
	return paths
}
