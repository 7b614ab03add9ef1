package rules

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// secretWords mark a variable's value as a secret wherever they stand in its name, and secretStems
	// also at the end of a longer word, as in PGPASSWORD.
	secretWords = setOf("SECRETS PASSWD PASSPHRASE CREDENTIAL CREDENTIALS")
	secretStems = strings.Fields("TOKEN SECRET PASSWORD APIKEY")
	// secretAfterFirst do so anywhere but at the start, and secretEndings only at the end of a longer name.
	secretAfterFirst = setOf("KEY KEYS SESSION")
	secretEndings    = setOf("PASS PAT AUTH DSN PWD COOKIE")
	// placeEndings say that a variable names where a secret lies, and the place is guarded.
	placeEndings = setOf("FILE DIR PATH")
	// sessionOwners are the desktops, terminals and shells whose SESSION is no login.
	sessionOwners = setOf(`XDG DBUS DESKTOP GNOME KDE MATE CINNAMON LXQT TERM ITERM WT KONSOLE ZELLIJ TMUX WARP SHELL STARSHIP ATUIN
		POSH MCFLY VSCODE CLAUDE CODEX EFR`)
)

// SecretVariable reports whether the name of a variable, or of a key in a .env file, says that its
// value is a secret.
func SecretVariable(name string) bool {
	words := strings.Split(strings.ToUpper(name), "_")
	if last := words[len(words)-1]; len(words) > 1 && placeEndings[last] {
		return false
	}
	for i, word := range words {
		word = strings.TrimRight(word, "0123456789")
		switch {
		case secretWords[word], slices.ContainsFunc(secretStems, func(stem string) bool { return strings.HasSuffix(word, stem) }):
			return true
		case i == 0, word == "SESSION" && sessionOwners[words[0]]:
		case secretAfterFirst[word], i == len(words)-1 && secretEndings[word]:
			return true
		}
	}
	return false
}

// backupEnding is what people and editors put after the name of a copy.
var backupEnding = regexp.MustCompile(`(?i)(~|[._-](bak|backup|bkp|bk|old|orig|save|saved|copy|bad|tmp|new|gz|xz|zst|[0-9][0-9t:]*)[0-9]*)$`)

// originalOf returns the name that a backup's name stands for, such as ".netrc" for ".netrc.bak.1".
// It returns any other name as it is.
func originalOf(name string) string {
	for {
		// Only the last few bytes are searched, since this runs for each part of each path.
		at := strings.LastIndexAny(name, "~._-")
		if at <= 0 || !backupEnding.MatchString(name[at:]) {
			return name
		}
		name = name[:at]
	}
}
