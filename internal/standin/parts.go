package standin

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// This file takes a value apart, so that only its secrets are replaced and a program can still parse it. A value that
// has none of the forms here is one secret.

// A hider returns the text that stands for a secret.
type hider func(secret string) string

// maxDepth limits how often a part is taken apart again, as an address in an option in a string of JSON is.
// What lies deeper is one secret.
const maxDepth = 6

// A concealer replaces the secrets of a value that lies within depth others.
type concealer struct {
	hide  hider
	depth int
}

// conceal spells a value with each of its secrets replaced.
func (c concealer) conceal(name, value string) string {
	if c.depth == maxDepth {
		return c.hide(value)
	}
	c.depth++
	if address, ok := parseAddress(value); ok {
		if address.harmless() {
			return value
		}
		return address.hiding(c.hide)
	}
	if shown, ok := c.concealJSON(name, value); ok {
		return shown
	}
	// A DSN is an address with a secret in it. Under any other secret name, what looks like parts may be one password.
	mayHaveParts := !namesSecret(name) || lastWord(name) == "DSN"
	if login, ok := parseLogin(name, value); ok && mayHaveParts {
		return login.hiding(c.hide)
	}
	if c.isPlain(name, value) {
		return value
	}
	if options, ok := c.parseOptions(name, value); ok && mayHaveParts {
		if shown := c.concealOptions(options); shown != value || !namesSecret(name) {
			return shown
		}
	}
	return c.hide(value)
}

// concealPart is conceal for a part of a value. Its name says less than a variable's, as it may be that of a user.
func (c concealer) concealPart(name, value string) string {
	shown := c.conceal(name, value)
	if shown == value && looksLikePassword(value) && !strings.Contains(value, "/") && !colour.MatchString(value) {
		return c.hide(value)
	}
	return shown
}

var camelHump = regexp.MustCompile(`([a-z0-9])([A-Z])`)

// partName spells the key of a part as the end of a variable's name, where "pwd" and "auth" speak of a secret too.
func partName(key string) string {
	key = strings.TrimPrefix(key, "-D") // as Java has it
	key = asVariable(strings.ReplaceAll(camelHump.ReplaceAllString(key, "${1}_$2"), " ", "_"))
	return "PART_" + strings.Replace(key, "AUTHORIZATION", "AUTH", 1)
}

// looksLikePassword reports whether a text has a run of six or more letters and digits, with both in it.
func looksLikePassword(text string) bool {
	const shortest = 6
	return slices.ContainsFunc(runsOf(text), func(run string) bool { return len(run) >= shortest && isMixed(run) })
}

var (
	// namesLogins matches the names under which a user's name may be followed by a password.
	namesLogins = regexp.MustCompile(`(?i)(^|_)(USER|ACCOUNT|LOGIN|ADMIN|AUTH|BASIC|CRED)S?$`)
	// namesTagged matches the names of things that are spelled with a colon themselves.
	namesTagged = regexp.MustCompile(`(?i)(^|_)(IMAGE|MODEL|APP|MODULE|CLASS)$`)
	// loginAtServer is an address with no scheme, as Go's MySQL driver takes it.
	loginAtServer = regexp.MustCompile(`^([\w.-]+:\S+)@([\w.:-]*(?:\([\w.:/\[\]-]*\))?)([/?]\S*)?$`)
	bareLogin     = regexp.MustCompile(`^([\w.@-]+):([\w.*-]+)$`)
)

// parseLogin reads "user:password", with or without a server after it. Without one, the form is also that of a port,
// an image's tag or a module's function, so it takes a name or a password that looks the part.
func parseLogin(name, value string) (address, bool) {
	if m := loginAtServer.FindStringSubmatch(value); m != nil && !strings.HasPrefix(value, "mailto:") {
		return address{login: m[1], host: m[2], rest: m[3]}, !looksRandom(m[2])
	}
	m := bareLogin.FindStringSubmatch(value)
	if m == nil || number.MatchString(m[1]) || namesTagged.MatchString(name) {
		return address{}, false
	}
	hasInnerCapital := strings.ContainsFunc(m[2][1:], unicode.IsUpper) && strings.ContainsFunc(m[2], unicode.IsLower)
	return address{login: value, bare: true}, namesLogins.MatchString(name) || looksLikePassword(m[2]) || hasInnerCapital
}

// An option is one item of a list such as "Server=db;Password=x", "info,sqlx=warn" or "--inspect --port=80".
type option struct {
	// before and after are spelled around the value, and hold no secret.
	before, value, after string
	// name is the one by which the value is judged.
	name string
}

var (
	assignedOption = regexp.MustCompile(`^( *(-{0,2}[A-Za-z][\w.: -]*)=)([^=].*)$`)
	// flagOption takes no value. Any other with one dash may have a password attached, as in -psecret.
	flagOption = regexp.MustCompile(`^(--[a-z][a-z-]*|-[A-Za-z][0-9]?|-X[a-z]{2}[0-9]+[kKmMgG]?)$`)
	// opensQuote matches the start of a value in which the separator may stand for itself.
	opensQuote = regexp.MustCompile(`^\\?["'{]`)
)

// parseOptions reads a list of options. It gives up wherever a password could run on into the next item.
func (c concealer) parseOptions(name, value string) (options []option, ok bool) {
	separator := " "
	switch {
	case strings.HasPrefix(value, "-"):
	case strings.Contains(value, ";"):
		separator = ";"
	case strings.Contains(value, ","):
		separator = ","
	}
	items := strings.Split(value, separator)
	for i, item := range items {
		o, previous := option{value: item, name: name}, ""
		if i > 0 {
			previous = items[i-1]
		}
		m := assignedOption.FindStringSubmatch(item)
		followsFlag := strings.HasPrefix(previous, "--") && flagOption.MatchString(previous)
		switch {
		case m != nil && (!followsFlag || !namesSecret(partName(previous))):
			o = option{before: m[1], value: m[3], name: partName(m[2])}
			isLoneWord := len(items) == 1 && item[0] != '-' && m[2] != strings.ToLower(m[2])
			if isLoneWord || looksRandom(m[2]) || looksLikePassword(m[2]) || opensQuote.MatchString(o.value) {
				return nil, false
			}
			ok = true
		case item == "":
		case i > 0 && !c.harmless(options[i-1].name, options[i-1].value):
			return nil, false
		case followsFlag && (item[0] != '-' || namesSecret(partName(previous))):
			o.name = partName(previous)
		case value[0] == '-' && flagOption.MatchString(item):
			o, ok = option{before: item}, true
		case separator != "," || !c.harmless(name, strings.TrimSpace(item)):
			return nil, false
		}
		if i < len(items)-1 {
			o.after = separator
		}
		options = append(options, o)
	}
	return options, ok
}

func (c concealer) concealOptions(options []option) string {
	var shown strings.Builder
	for _, o := range options {
		shown.WriteString(o.before + c.concealPart(o.name, o.value) + o.after)
	}
	return shown.String()
}

var (
	jsonToken = regexp.MustCompile(`("(?:[^"\\]|\\.)*")(\s*:)?|[{}\[\]]|-?[0-9][0-9.eE+-]*`)
	fieldName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// namesTokens matches the name of an object whose very keys may be the secrets.
	namesTokens = regexp.MustCompile(`(?i)(KEY|TOKEN)S$`)
)

// concealJSON keeps an object or an array valid, and as it was spelled. All that lies below a secret name is secret.
func (c concealer) concealJSON(name, value string) (shown string, ok bool) {
	if !strings.HasPrefix(value, "{") && !strings.HasPrefix(value, "[") {
		return "", false
	}
	if !json.Valid([]byte(value)) {
		return c.concealEscapedJSON(name, value)
	}
	// names holds the name of each open object or array, and name is that of the next value.
	var names []string
	isSecret := func(name string) bool { return namesSecret(name) || namesLogins.MatchString(name) }
	return jsonToken.ReplaceAllStringFunc(value, func(token string) string {
		switch token {
		case "{", "[":
			names = append(names, name)
			return token
		case "}", "]":
			names = names[:len(names)-1]
			if len(names) > 0 {
				name = names[len(names)-1]
			}
			return token
		}
		m, text := jsonToken.FindStringSubmatch(token), token
		_ = json.Unmarshal([]byte(m[1]), &text) // a number stays as it is spelled
		isKey, belowSecret := m[2] != "", slices.ContainsFunc(names, isSecret)
		isField := isKey && fieldName.MatchString(text) && !looksRandom(text) && !looksLikePassword(text)
		var shown string
		switch {
		case isField && !namesTokens.MatchString(names[len(names)-1]), text == "":
			shown = text
		case belowSecret:
			shown = c.hide(text)
		case isKey:
			shown = c.concealPart("", text)
		default:
			shown = c.concealPart(name, text)
		}
		if isKey {
			name = partName(text)
		}
		if shown == text {
			return token
		}
		quoted, _ := json.Marshal(shown) // a string always can be
		return string(quoted) + m[2]
	}), true
}

// concealEscapedJSON is for JSON as it stands between the double quotes of a .env file.
func (c concealer) concealEscapedJSON(name, value string) (shown string, ok bool) {
	text := strings.NewReplacer(`\\`, `\`, `\"`, `"`).Replace(value)
	if !json.Valid([]byte(text)) {
		return "", false
	}
	if shown, _ = c.concealJSON(name, text); shown == text {
		return value, true
	}
	return strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(shown), true
}
