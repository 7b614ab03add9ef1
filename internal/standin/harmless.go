package standin

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/efr-dev/efr/internal/rules"
)

var (
	// settingEndings say that a name such as TOKEN_TTL holds a setting about a secret, and not the secret.
	settingEndings = strings.Fields(`TTL PREFIX SUFFIX NAME TYPE LENGTH SIZE LIMIT COUNT TIMEOUT EXPIRY EXPIRES EXPIRATION LIFETIME AGE IN
		SECONDS MINUTES HOURS DAYS MS ROUNDS ALGORITHM ALG HEADER ISSUER AUDIENCE DRIVER STORE BACKEND ENGINE PROVIDER PROVIDERS DOMAIN
		ENABLED MODE REGION VERSION`)
	// secretEndings add to rules.SecretVariable the names whose values are often short.
	secretEndings = strings.Fields("KEY PASS PASSCODE PSK PW PIN OTP SALT PEPPER SEED MNEMONIC")
	// textEndings say that a name holds text for people, which may be long and have any sign in it.
	textEndings = strings.Fields("FORMAT TITLE DESCRIPTION LABEL SUBJECT CRON SCHEDULE")
	switches    = strings.Fields("true false yes no on off 0 1 null none nil")

	number    = regexp.MustCompile(`^-?[0-9]+(\.[0-9]+)?$`)
	filePath  = regexp.MustCompile(`^(~|\.\.?|\$\{?\w+\}?)?(/[\w.@-]*)+$`)
	shortText = regexp.MustCompile(`^[\w .:/@*-]{0,24}$`)
	// phrase is a few words with their punctuation.
	phrase = regexp.MustCompile(`^\pL+[,.:!?]?( \pL+('\pL+)?[,.:!?]?)+$`)
	colour = regexp.MustCompile(`^#([[:xdigit:]]{3,4}|[[:xdigit:]]{6}|[[:xdigit:]]{8})$`)
	// sender is a mailbox with the name that is shown for it.
	sender = regexp.MustCompile(`^[\pL .'-]{0,40}<[\w.+-]+@[\w.-]+>$`)
	// dottedName is that of a module, a class, a host or a mailbox.
	dottedName = regexp.MustCompile(`^([\w.+-]+@)?[a-zA-Z_][\w-]*(\.[a-zA-Z_][\w-]*)+(:\w+)?$`)
	// reference is a variable that a .env loader or a package manager fills in.
	reference = regexp.MustCompile(`^\$(\{\w+\}|[A-Z_]+)$`)
)

var underscores = strings.NewReplacer("-", "_", ".", "_")

func asVariable(name string) string { return strings.ToUpper(underscores.Replace(name)) }

func lastWord(name string) string {
	name = asVariable(name)
	return name[strings.LastIndexByte(name, '_')+1:]
}

// namesSecret reports whether a name says that its value is the secret itself.
func namesSecret(name string) bool {
	if slices.Contains(secretEndings, lastWord(name)) {
		return true
	}
	return rules.SecretVariable(asVariable(name)) && !slices.Contains(settingEndings, lastWord(name))
}

// Harmless reports whether a value plainly is no secret.
func Harmless(name, value string) bool { return concealer{}.harmless(name, value) }

func (c concealer) harmless(name, value string) bool {
	found := false
	c.hide = func(string) string {
		found = true
		return Mark
	}
	c.conceal(name, value)
	return !found
}

// isPlain reports whether a value is harmless as a whole.
func (c concealer) isPlain(name, value string) bool {
	switch {
	case value == "", slices.Contains(switches, strings.ToLower(value)), reference.MatchString(value):
		return true
	case filePath.MatchString(value) && strings.Count(value, "/") > 1:
		mayBeBase64 := !strings.Contains(value, ".") && value != strings.ToLower(value)
		return !looksRandom(value) && (!mayBeBase64 || !namesSecret(name))
	case lastWord(name) == "SEED" && number.MatchString(value) && !rules.SecretVariable(name):
		return true // it is for random numbers, and a wallet's is never one
	case namesSecret(name):
		return false // a password may be a number or a word
	case number.MatchString(value), colour.MatchString(value):
		return true
	case phrase.MatchString(value) && len(value) <= longestPhrase, sender.MatchString(value):
		return !looksRandom(value)
	case strings.HasSuffix(name, "PATH") && strings.Contains(value, ":"):
		return !slices.ContainsFunc(strings.Split(value, ":"), func(dir string) bool { return !c.isPlain(name, dir) })
	case strings.Contains(value, ","):
		return !slices.ContainsFunc(strings.Split(value, ","), func(item string) bool { return !c.harmless(name, strings.TrimSpace(item)) })
	}
	isText := slices.Contains(textEndings, lastWord(name))
	isWords := isText || shortText.MatchString(value) || filePath.MatchString(value) || dottedName.MatchString(value)
	return isWords && !looksRandom(value)
}

// longestPhrase is too short for the words of a passphrase.
const longestPhrase = 24

func runsOf(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func isMixed(run string) bool {
	return strings.ContainsFunc(run, unicode.IsDigit) && strings.ContainsFunc(run, unicode.IsLetter)
}

// looksRandom reports whether a text has a run of letters and digits that reads like no word.
func looksRandom(text string) bool {
	const shortestKey, longestWord = 12, 19
	return slices.ContainsFunc(runsOf(text), func(run string) bool {
		return len(run) > longestWord || (isMixed(run) && len(run) >= shortestKey) || breaksIn(run) > 3
	})
}

// breaksIn counts the places where letters and digits meet, or a capital follows a small letter.
func breaksIn(run string) (breaks int) {
	for i := 1; i < len(run); i++ {
		before, at := rune(run[i-1]), rune(run[i])
		if unicode.IsDigit(before) != unicode.IsDigit(at) || (unicode.IsLower(before) && unicode.IsUpper(at)) {
			breaks++
		}
	}
	return breaks
}
