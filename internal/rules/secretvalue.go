package rules

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A call reads a stand-in for each secret variable and .env value. It asks for the real one with needs.secrets.

var usesSecretValue = &concern{"secret by name", Ask, Ask, Allow, "it is a secret of yours", sensitive | namedOnly | neverSkipped}

var secretName = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)

// SecretEffects are those of needs.secrets: each name is lent to each host, or with no hosts given to the call.
func SecretEffects(names, hosts []string) ([]Effect, error) {
	if len(hosts) == 0 {
		hosts = []string{""}
	}
	var effects []Effect
	for _, name := range names {
		if !secretName.MatchString(name) {
			return nil, fmt.Errorf("%.40q is not the name of a variable or of a key in a .env file", name)
		}
		for _, host := range hosts {
			use := &LoginUse{Kind: SecretValue, Host: strings.ToLower(host), Variables: []string{name}}
			effects = append(effects, Effect{Kind: Login, Source: FromNeeds, Part: "needs secret " + name, Host: use.Host, Login: use})
		}
	}
	return effects, nil
}

func (e *Effect) usesSecretValue() bool { return e.Login != nil && e.Login.Kind == SecretValue }

// whoGetsSecret says what a yes to a [SecretValue] means.
func (u *LoginUse) whoGetsSecret() string {
	if u.Host == "" {
		return "the call gets the real value of " + u.Variables[0] + ", and so does all code that it runs"
	}
	return "efr puts " + u.Variables[0] + " into the call's requests to " + u.Host + ", and the call never sees it"
}

// SecretPattern matches the use of one secret value in one project.
type SecretPattern struct {
	Name string `toml:"name"`
	// Host is the pattern of the hosts to which the value is lent. With none, the rule is about the real value.
	Host    string `toml:"host,omitempty"`
	Project string `toml:"project"`
}

func (s *SecretPattern) check(action Action) error {
	switch {
	case action != ActionNetwork:
		return fmt.Errorf(`a secret goes with action = "network", not %q`, action)
	case !secretName.MatchString(s.Name):
		return errors.New("a secret needs the name of a variable or of a key in a .env file")
	case s.Project == "":
		return errors.New("a secret needs a project, given by its directory")
	case s.Host == "":
		return checkUnder(s.Project)
	}
	return errors.Join(CheckHost(s.Host), checkUnder(s.Project))
}

func (s *SecretPattern) matches(places *Places, e *Effect) bool {
	switch {
	case !e.usesSecretValue(), !slices.Contains(e.Login.Variables, s.Name):
		return false
	case places.Project == "", places.Expand(s.Project) != places.Project:
		return false
	case s.Host == "":
		return e.Host == ""
	}
	return MatchHost(s.Host, e.Host)
}

// secretRule is the lasting yes to the use of a secret value in this project.
func (p *Policy) secretRule(e *Effect) Rule {
	pattern := &SecretPattern{Name: e.Login.Variables[0], Host: e.Host}
	if p.Places.Project != "" {
		pattern.Project = p.Places.Short(p.Places.Project)
	}
	return Rule{Action: ActionNetwork, Resource: Resource{Secret: pattern}, Effect: Allow}
}
