// Package claudesettings reads what Claude Code's settings say of its own sandbox for commands, so that efr's sandbox
// can take its place and be no looser.
package claudesettings

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/proctree"
	"github.com/efr-dev/efr/internal/safepath"
)

// Sandbox is Claude Code's sandbox, as all its settings together describe it.
type Sandbox struct {
	Enabled bool
	// UnixSockets lets a command in it reach efrd.
	UnixSockets bool
	// These are patterns of absolute paths. AllowRead opens paths within those of DenyRead, and nothing opens those of NeverRead.
	DenyRead, AllowRead, NeverRead, DenyWrite []string
	DenyHosts                                 []string
	// Strict says that a host which [Sandbox.AllowedHosts] lacks is refused, not asked about.
	Strict bool

	home, project string
	// unread says that some settings could not be read, and so may deny anything.
	unread bool
	// listsHosts says that some file has allowedDomains.
	listsHosts bool
	// These say that only the administrator's allowedDomains or allowRead count.
	onlyManagedHosts, onlyManagedPaths bool
	hosts                              [managed + 1][]string
}

// A source is whose settings a file holds.
type source int

const (
	ofProject source = iota
	ofUser
	managed
)

// settingsFile has the keys that efr reads. A pointer is nil for a key that is not set.
type settingsFile struct {
	Permissions struct{ Allow, Deny []string }
	Sandbox     struct {
		Enabled    *bool
		Filesystem struct {
			DenyRead, AllowRead, DenyWrite []string
			AllowManagedReadPathsOnly      bool
		}
		Network struct {
			AllowAllUnixSockets                      *bool
			AllowedDomains, DeniedDomains            []string
			StrictAllowlist, AllowManagedDomainsOnly bool
		}
	}
}

// Read reads the settings that Claude Code has in a directory.
func Read(dir string, getenv func(string) string) Sandbox {
	s := Sandbox{home: getenv("HOME"), project: cmp.Or(getenv("CLAUDE_PROJECT_DIR"), dir)}
	user := cmp.Or(getenv("CLAUDE_CONFIG_DIR"), s.home+"/.claude")
	s.add(readSettings(user+"/settings.json"), ofUser)
	s.add(readSettings(s.project+"/.claude/settings.json"), ofProject)
	s.add(readSettings(s.project+"/.claude/settings.local.json"), ofProject)
	s.add(readSettings("/etc/claude-code/managed-settings.json"), managed)
	return s
}

// readSettings returns nothing for a file that Claude Code cannot read either.
func readSettings(path string) []byte {
	const largest = 16 << 20
	text, _ := safepath.Read(path, largest)
	return []byte(strings.TrimPrefix(text, "\ufeff"))
}

// add takes in one more file, whose switches go before those of the earlier ones.
func (s *Sandbox) add(data []byte, from source) {
	var file settingsFile
	_ = json.Unmarshal(data, &file) // Claude Code passes over what is broken too
	own := file.Sandbox
	s.Enabled = *cmp.Or(own.Enabled, &s.Enabled)
	s.UnixSockets = *cmp.Or(own.Network.AllowAllUnixSockets, &s.UnixSockets)
	s.addHosts(file, from)
	// Its sandbox also holds commands to the rules that deny Read and Edit.
	for _, rule := range file.Permissions.Deny {
		switch tool, path, hasPath := strings.Cut(strings.TrimSuffix(rule, ")"), "("); {
		case hasPath && tool == "Read":
			s.NeverRead = append(s.NeverRead, s.patternOfRule(path))
		case hasPath && tool == "Edit":
			s.DenyWrite = append(s.DenyWrite, s.patternOfRule(path))
		}
	}
	for _, path := range own.Filesystem.DenyRead {
		s.DenyRead = append(s.DenyRead, s.pattern(path))
	}
	for _, path := range own.Filesystem.DenyWrite {
		s.DenyWrite = append(s.DenyWrite, s.pattern(path))
	}
	if s.onlyManagedPaths {
		return
	}
	if from == managed && own.Filesystem.AllowManagedReadPathsOnly {
		s.AllowRead, s.onlyManagedPaths = nil, true
	}
	for _, path := range own.Filesystem.AllowRead {
		s.AllowRead = append(s.AllowRead, s.pattern(path))
	}
}

func (s *Sandbox) addHosts(file settingsFile, from source) {
	network := file.Sandbox.Network
	s.DenyHosts = slices.Concat(s.DenyHosts, network.DeniedDomains, hostsOfRules(file.Permissions.Deny))
	s.hosts[from] = slices.Concat(s.hosts[from], network.AllowedDomains, hostsOfRules(file.Permissions.Allow))
	s.listsHosts = s.listsHosts || network.AllowedDomains != nil
	s.onlyManagedHosts = s.onlyManagedHosts || (from == managed && network.AllowManagedDomainsOnly)
	s.Strict = s.Strict || network.StrictAllowlist || s.onlyManagedHosts
}

// hostsOfRules lists the hosts of the rules for WebFetch, which its sandbox heeds too.
func hostsOfRules(rules []string) (hosts []string) {
	for _, rule := range rules {
		if host, found := strings.CutPrefix(rule, "WebFetch(domain:"); found {
			hosts = append(hosts, strings.TrimSuffix(host, ")"))
		}
	}
	return hosts
}

// AllowedHosts returns the hosts that its commands reach with no question. It is nil if the settings have no such list.
func (s *Sandbox) AllowedHosts() []string {
	counted := s.hosts[:]
	switch {
	case s.onlyManagedHosts:
		counted = s.hosts[managed:]
	case s.Strict:
		counted = s.hosts[ofUser:] // a repository must not widen a strict list
	case !s.listsHosts:
		return nil
	}
	return append([]string{}, slices.Concat(counted...)...)
}

// patternOfRule reads a path as a .gitignore does: only two slashes start at the root, and a bare name matches at any depth.
func (s *Sandbox) patternOfRule(path string) string {
	switch {
	case !strings.Contains(strings.TrimSuffix(path, "/"), "/") && path != "~/":
		path = "**/" + path
	case strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "//"):
		path = "." + path
	}
	return s.pattern(path)
}

// pattern makes a path absolute. A folder stands for all that is in it.
func (s *Sandbox) pattern(path string) string {
	base := s.project
	if path == "~" || strings.HasPrefix(path, "~/") {
		base, path = s.home, path[1:]
	} else if filepath.IsAbs(path) {
		base = "/"
	}
	return cmp.Or(strings.TrimSuffix(filepath.Join(escapeGlob.Replace(base), path), "/**"), "/")
}

var escapeGlob = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

// DeniesAnything reports whether the user has closed some path or host to its commands.
func (s *Sandbox) DeniesAnything() bool {
	return len(s.DenyRead)+len(s.NeverRead)+len(s.DenyWrite)+len(s.DenyHosts) > 0 || s.AllowedHosts() != nil || s.unread
}

// SettingsFlag gives Claude Code further settings, as JSON or as a file. Only its last use counts.
const SettingsFlag = "--settings"

// SwitchOff takes the settings on a command line into account. If the sandbox is then on, it returns the arguments
// without [SettingsFlag], and the settings to give in its place, which differ only in that the sandbox is off.
func (s *Sandbox) SwitchOff(args []string) (rest []string, settings []byte) {
	rest, given := cutSettings(args)
	data := settingsIn(cmp.Or(given, "{}"), s.project)
	s.add(data, ofUser)
	var all map[string]json.RawMessage
	if json.Unmarshal(data, &all) != nil || all == nil || !s.Enabled {
		return nil, nil // Claude Code says what is wrong with broken settings
	}
	all["sandbox"] = json.RawMessage(`{"enabled":false}`)
	settings, _ = json.Marshal(all) // it was JSON a moment ago
	return rest, settings
}

// AddFlagOf takes in the settings on the command line of the Claude Code that runs a hook: the nearest process, from pid
// upwards, that has [SettingsFlag]. That may be another program, so they cannot switch the sandbox off.
func (s *Sandbox) AddFlagOf(pid int) {
	for pid > 0 {
		if _, given := cutSettings(proctree.Arguments(pid)); given != "" {
			wasOn, data := s.Enabled, settingsIn(given, proctree.File(pid, "cwd"))
			s.add(data, ofUser)
			s.Enabled, s.unread = s.Enabled || wasOn, !json.Valid(data)
			return
		}
		stat, _ := proctree.StatOf(pid) // one that has ended has no parent
		pid = stat.Parent
	}
}

// cutSettings returns the other arguments, and the last value of [SettingsFlag].
func cutSettings(args []string) (rest []string, given string) {
	for ; len(args) > 0 && args[0] != "--"; args = args[1:] {
		if value, joined := strings.CutPrefix(args[0], SettingsFlag+"="); joined {
			given = value
		} else if args[0] == SettingsFlag && len(args) > 1 {
			given, args = args[1], args[1:]
		} else {
			rest = append(rest, args[0])
		}
	}
	return append(rest, args...), given
}

// settingsIn reads a value of [SettingsFlag] that was given in a directory.
func settingsIn(given, dir string) []byte {
	switch {
	case json.Valid([]byte(given)):
		return []byte(given)
	case filepath.IsAbs(given):
		return readSettings(given)
	}
	return readSettings(dir + "/" + given) // dir may be a link, which cleaning a ".." would drop
}
