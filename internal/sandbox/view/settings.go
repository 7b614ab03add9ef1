package view

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/redact"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
)

var (
	// loginSetting matches a key that speaks of a login, with its value, in INI, TOML and YAML.
	loginSetting = regexp.MustCompile(`(?i)(?:token|pass(?:w(?:or)?d|phrase)?|secret|auth(?:ident)?|(?:api|[-_.])key|extraheader|credentials?)["']?[ \t]*[=:][ \t]*["']?([^\s"']+)`)
	// loginInAddress matches a password before a host, and for the web any name there, which may be a token.
	loginInAddress = regexp.MustCompile(`(https?://)[^\s/"']+@|(://)[^\s/@"']*:[^\s/"']*@`)
	// addressPath matches what follows the host of an address, where some servers want their token.
	addressPath = regexp.MustCompile(`://[^\s/"']+(/[^\s"']+)`)
	// gitTransport matches the settings by which git would go round efr's proxy, or distrust it. efrd applies them itself.
	gitTransport = regexp.MustCompile(`(?im)^([ \t]*\[.*\])?[ \t]*(?:proxy|cookiefile|sslcainfo|sslcapath|sslcert|sslkey|helper)[ \t]*=(?:.*\\\r?\n)*.*$`)
	// switchValue matches the values that hold no secret themselves: a switch, a variable, or the start of a command.
	switchValue = regexp.MustCompile(`(?i)^(true|false|yes|no|on|off|0|1|\$[({]?\w+[)}]?)$`)
)

// withoutLogins returns the text of a settings file less the lines that set a login, and less the logins in its addresses.
func withoutLogins(text string) string {
	var kept strings.Builder
	continued := false
	for line := range strings.Lines(loginInAddress.ReplaceAllString(text, "$1$2")) {
		_, keys := redact.Keys(line)
		setsLogin := slices.ContainsFunc(loginSetting.FindAllStringSubmatch(line, -1), func(m []string) bool { return !switchValue.MatchString(m[1]) })
		keyInAddress := slices.ContainsFunc(addressPath.FindAllStringSubmatch(line, -1), func(m []string) bool {
			return strings.HasPrefix(m[1], "/t/") || redact.LooksLikeKey(m[1]) // the first is conda's form
		})
		drop := continued || setsLogin || keyInAddress || (len(keys) > 0 && !strings.Contains(strings.ToLower(line), "signingkey"))
		continued = drop && strings.HasSuffix(strings.TrimRight(line, "\r\n"), `\`)
		if !drop {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// A Setting is a tool's settings file that a call cannot be shown as it is.
type Setting struct {
	Path, Text string
	// HoldsLogin says that the file itself must not be read. Any other only has to be changed for the sandbox's network.
	HoldsLogin bool
	// OfGit says that git stops if it cannot read the file.
	OfGit bool
}

// settings returns the known tools' settings, and those of git's that are config files.
func (f *Finder) settings() (all rules.Opened, gitConfigs []string) {
	places := f.places()
	files := f.git().FilesRead(places.Locate, places.Project)
	more := slices.Concat(files.Configs, files.Others, files.Signers)
	for path := range f.replacements() {
		more = append(more, path)
	}
	for _, path := range files.Configs {
		gitConfigs = append(gitConfigs, safepath.Resolve(path))
	}
	all = places.Settings(more...)
	all.Paths = slices.DeleteFunc(all.Paths, func(path string) bool {
		_, replaced := f.replacements()[path]
		isSigners := slices.ContainsFunc(files.Signers, func(name string) bool { return safepath.Resolve(name) == path })
		return places.IsSecret(path) && !replaced && !isSigners
	})
	return all, gitConfigs
}

// loginInGitConfig matches an extra header, and the login in an address if that has a password or is as long as a token.
var loginInGitConfig = regexp.MustCompile(`(?im)^[ \t]*extraheader[ \t]*=.*$|(https?://)(?:[^\s/@:]*:[^\s/]*|[^\s/@:]{20,})@`)

// addRepoConfig takes the logins out of the project's own git config, since efrd lends those. A line of plain git
// commands keeps the file itself, which git must be able to replace.
func (v *View) addRepoConfig() {
	repo, found := gitrepo.Holding(v.Places.Project)
	if !found || v.Places.Project == "" || v.OnlyReads || v.Grant.PlainGit {
		return
	}
	path := safepath.Resolve(filepath.Join(repo.CommonDir, gitrepo.ConfigFile))
	text, _ := safepath.Read(path, maxText) // then git cannot read it either
	if shown := loginInGitConfig.ReplaceAllString(text, "$1"); shown != text && !v.lifts(path) {
		v.Settings = append(v.Settings, Setting{Path: path, Text: shown, HoldsLogin: true})
	}
}

// addSettings shows each settings file as it is, or with its logins taken out.
func (v *View) addSettings() {
	all, gitConfigs := v.finder.settings()
	v.Links = append(v.Links, all.Links...)
	for _, path := range all.Paths {
		if v.lifts(path) || rules.WithinAny(path, v.Places.Writable()) {
			continue
		}
		if hostfs.IsDir(path) {
			v.Readable = append(v.Readable, path) // git's hooks or templates
			continue
		}
		text, err := safepath.ReadNoLink(path, maxText)
		if err != nil {
			continue
		}
		s := Setting{Path: path, Text: withoutLogins(text), OfGit: slices.Contains(gitConfigs, path)}
		replacement, isReplaced := v.finder.replacements()[path]
		s.HoldsLogin = s.Text != text || (isReplaced && v.Places.IsSecret(path))
		switch {
		case !s.HoldsLogin && slices.Contains(v.Grant.Read, path): // the line wants the file itself
		case isReplaced:
			s.Text = string(replacement)
		case s.OfGit:
			s.Text = gitTransport.ReplaceAllString(s.Text, "$1")
		}
		switch {
		case s.Text != text, s.HoldsLogin:
			v.Settings = append(v.Settings, s)
		case v.Places.IsSecret(path):
			v.Unmasked = append(v.Unmasked, path) // the public keys by which git checks signatures
		default:
			v.Readable = append(v.Readable, path)
		}
	}
}

func (f *Finder) isSettingsWithLogin(path string) bool {
	if !f.places().InDotEntry(path) {
		return false
	}
	if all, _ := f.settings(); !slices.Contains(all.Paths, path) {
		return false
	}
	text, err := safepath.ReadNoLink(path, maxText)
	return err == nil && withoutLogins(text) != text
}

// GitEnv gives git the user's settings through its environment, for a call that is refused one of their files.
func (v *View) GitEnv(env []string, dir string) []string {
	if !slices.ContainsFunc(v.Settings, func(s Setting) bool { return s.OfGit && s.HoldsLogin }) {
		return env
	}
	env = rules.SetEnv(env, "GIT_CONFIG_GLOBAL", "/dev/null")
	config, _ := v.finder.git().Effective(dir) // git then goes by the repository's own
	for _, s := range config {
		line := s.Key + "=" + s.Value
		overruled := slices.ContainsFunc(config, func(other gitrepo.Setting) bool { return other.Key == s.Key && other.Scope == "local" })
		if s.Scope == "global" && !overruled && !strings.HasPrefix(s.Key, "include") && withoutLogins(line) == line {
			env = gitrepo.WithSetting(env, s.Key, s.Value)
		}
	}
	return env
}
