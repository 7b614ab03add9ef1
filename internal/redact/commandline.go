package redact

import (
	"regexp"
	"strings"
)

// argument matches one word of a command line, unless a variable or a substitution gives it.
const argument = `((?:'[^']*'|"[^"$][^"]*"|[^\s;&|'"$()]+)+)`

var (
	// namedArguments match a name and its value: an option's, a variable's, and a variable's in fish.
	namedArguments = []*regexp.Regexp{
		regexp.MustCompile(`([\w-]+)=` + argument),
		regexp.MustCompile(`\s--?([\w-]*(?i:password|passwd|passphrase|secret|token|key))[ \t]+` + argument),
		regexp.MustCompile(`\bset(?:[ \t]+-\w+)*[ \t]+(\w+)[ \t]+` + argument),
	}
	// passwordOptions match the short options by which well-known programs take a password.
	passwordOptions = []*regexp.Regexp{
		regexp.MustCompile(`\b(?:mysql\w*|mariadb[\w-]*|7z\w?|unrar|rar)\b[^;&|\n]*?\s-p` + argument),
		regexp.MustCompile(`\b(?:sshpass|mongo\w*|login)\b[^;&|\n]*?\s-p[ \t]*` + argument),
		regexp.MustCompile(`\b(?:redis|valkey)-cli\b[^;&|\n]*?\s(?:-a|--pass)[ \t]+` + argument),
		regexp.MustCompile(`\b(?:curl|https?|xh)\b[^;&|\n]*?\s(?:-[a-zA-Z]*[uUa]|--user|--proxy-user|--auth)[ \t=]*['"]?[^\s:'"/]*:([^\s'"$/][^\s'"]*)`),
	}
)

// CommandLine hides the passwords among the arguments of a line that a person has typed. Unlike [Keys] it
// goes by where a value stands and not by its look, since people choose short passwords.
func CommandLine(line string) string {
	var found []finding
	for _, pattern := range namedArguments {
		for _, at := range pattern.FindAllStringSubmatchIndex(line, -1) {
			name, value := line[at[2]:at[3]], line[at[4]:at[5]]
			if namesSecret(name) && !strings.HasPrefix(value, "-") {
				found = append(found, finding{at[4], at[5], strings.TrimLeft(name, "-")})
			}
		}
	}
	for _, pattern := range passwordOptions {
		for _, at := range pattern.FindAllStringSubmatchIndex(line, -1) {
			found = append(found, finding{at[2], at[3], "password"})
		}
	}
	return cover(line, found)
}
