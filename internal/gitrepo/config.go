package gitrepo

import (
	"slices"
	"strconv"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

// Setting is one entry of a git config.
type Setting struct {
	// Key is in lower case, but for its subsection. A key that stands alone has the Value "true".
	Key, Value string
	// Scope is "system", "global", "local" or "worktree", and File the one that holds the entry. Only
	// [Git.Effective] knows them.
	Scope, File string
}

// NewSetting spells a key as git lists it.
func NewSetting(key, value string) Setting {
	section, subsection, name := splitKey(key)
	if subsection != "" {
		subsection += "."
	}
	return Setting{Key: strings.ToLower(section) + "." + subsection + strings.ToLower(name), Value: value}
}

// ParseOverride reads the argument of git's -c option.
func ParseOverride(text string) Setting {
	key, value, hasValue := strings.Cut(text, "=")
	if !hasValue {
		value = "true"
	}
	return NewSetting(key, value)
}

func splitKey(key string) (section, subsection, name string) {
	section, name, _ = strings.Cut(key, ".")
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		return section, name[:dot], name[dot+1:]
	}
	return section, "", name
}

// Config is a list of settings in the order in which git reads them. Its methods take keys as
// [Setting] spells them, and never change it.
type Config []Setting

// All returns every value of a key.
func (c Config) All(key string) []string {
	var values []string
	for _, s := range c {
		if s.Key == key {
			values = append(values, s.Value)
		}
	}
	return values
}

// Get returns the value of a key that counts, or "".
func (c Config) Get(key string) string {
	for _, s := range slices.Backward(c) {
		if s.Key == key {
			return s.Value
		}
	}
	return ""
}

// Bool reports whether a key is set to one of git's spellings of true.
func (c Config) Bool(key string) bool {
	value := strings.ToLower(c.Get(key))
	if number, err := strconv.Atoi(value); err == nil {
		return number != 0
	}
	return value == "true" || value == "yes" || value == "on"
}

// Subsections lists the names in a section that set a key, such as the remotes that have a "url".
func (c Config) Subsections(section, name string) []string {
	var names []string
	for _, s := range c {
		itsSection, subsection, itsName := splitKey(s.Key)
		if itsSection == section && itsName == name && subsection != "" && !slices.Contains(names, subsection) {
			names = append(names, subsection)
		}
	}
	return names
}

// Without returns the config less every value of a key.
func (c Config) Without(key string) Config {
	return slices.DeleteFunc(slices.Clone(c), func(s Setting) bool { return s.Key == key })
}

// OutsideRepository returns what the system's and the user's own files set, with the includes that
// they make for this repository. Take a program's name, such as a credential helper, only from here.
func (c Config) OutsideRepository() Config {
	return slices.DeleteFunc(slices.Clone(c), func(s Setting) bool { return s.Scope != "system" && s.Scope != "global" })
}

// WithSetting adds a setting to an environment, for every git that starts in it. It may change env in place.
func WithSetting(env []string, key, value string) []string {
	given, _ := rules.LookupEnv(env, "GIT_CONFIG_COUNT")
	count, _ := strconv.Atoi(given) // none
	env = rules.SetEnv(env, "GIT_CONFIG_KEY_"+strconv.Itoa(count), key)
	env = rules.SetEnv(env, "GIT_CONFIG_VALUE_"+strconv.Itoa(count), value)
	return rules.SetEnv(env, "GIT_CONFIG_COUNT", strconv.Itoa(count+1))
}
