package registry

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/efr-dev/efr/internal/proxy"
	"github.com/efr-dev/efr/internal/standin"
)

// npmrc reads the file that npm, pnpm and the first yarn share. npm reads each line by itself, so one that is broken
// must not cost another, such as ignore-scripts.
func (r *reader) npmrc(text string) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		key, value, hasValue := strings.Cut(line, "=")
		key, value = npmWord(key), npmWord(value)
		if key == "" || strings.ContainsAny(strings.TrimSpace(line)[:1], ";#") {
			continue
		}
		if !hasValue {
			value = "true"
		}
		if strings.HasPrefix(key, "[") && strings.HasSuffix(key, "]") {
			break // npm takes nothing from a section
		}
		if shown, keep := r.npmSetting(key, value); keep && (hasValue || standin.Harmless("", key)) {
			kept.WriteString(key + "=" + shown + "\n")
		}
	}
	return kept.String()
}

// npmWord takes the quotes off a key or a value, or else a comment.
func npmWord(text string) string {
	text = strings.TrimSpace(text)
	if len(text) >= 2 && strings.ContainsAny(text[:1], `"'`) && text[len(text)-1] == text[0] {
		return text[1 : len(text)-1]
	}
	if comment := strings.IndexAny(text, ";#"); comment >= 0 {
		return strings.TrimSpace(text[:comment])
	}
	return text
}

// yarnClassic reads a .yarnrc, whose lines are a key and a value, each perhaps in quotes.
func (r *reader) yarnClassic(text string) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		value = strings.Trim(value, `" `)
		if strings.HasPrefix(key, "#") || value == "" {
			continue
		}
		if shown, keep := r.npmSetting(strings.Trim(key, `"`), value); keep {
			kept.WriteString(strings.Replace(strings.TrimSpace(line), value, shown, 1) + "\n")
		}
	}
	return kept.String()
}

func (r *reader) npmSetting(key, value string) (string, bool) {
	r.npm[r.fill(key)] = r.fill(value)
	if strings.HasPrefix(key, "//") { // all that npm keeps under a registry's address is part of a login
		return "", false
	}
	return r.setting(key, value)
}

func (r *reader) finishNpm() {
	const start = "npm_config_"
	for _, entry := range r.setup.Env {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(strings.ToLower(name), start) {
			key := name[len(start):]
			if !strings.HasPrefix(key, "//") && !strings.HasPrefix(key, "_") {
				key = strings.ReplaceAll(strings.ToLower(key), "_", "-")
			}
			r.npm[key] = value
		}
	}
	if r.npm["cafile"] != "" {
		r.Variables = append(r.Variables, npmTrustsBundle)
	}
	var registries, scopes []string
	for _, key := range slices.Sorted(maps.Keys(r.npm)) {
		if key == "registry" || strings.HasSuffix(key, ":registry") {
			registries = append(registries, withoutLogin(r.npm[key]))
		} else if at := strings.LastIndex(key, ":_"); at > 0 && strings.HasPrefix(key, "//") {
			scopes = append(scopes, key[:at])
		}
	}
	r.npmLogin(r.npm["registry"], "") // older tools take a login with no address for that of the default registry
	for _, scope := range slices.Compact(scopes) {
		r.npmLogin(withScheme(scope, registries), scope+":")
	}
	if r.npm["strict-ssl"] == "false" {
		r.Unverified = append(r.Unverified, hostsOf(urlsIn(strings.Join(registries, " ")))...)
	}
}

// withScheme makes "//host/path" an address. A login goes in plain text only where the user's registry is named so.
func withScheme(scope string, registries []string) string {
	if !strings.HasPrefix(scope, "//") {
		return scope
	}
	host, _, _ := strings.Cut(scope[2:], "/")
	if slices.ContainsFunc(registries, func(registry string) bool { return strings.HasPrefix(registry+"/", "http://"+host+"/") }) {
		return "http:" + scope
	}
	return "https:" + scope
}

func (r *reader) npmLogin(address, keyStart string) {
	if auth := r.npm[keyStart+"_auth"]; auth != "" {
		r.addLogin(address, authorization, "Basic "+auth)
	}
	password, _ := base64.StdEncoding.DecodeString(r.npm[keyStart+"_password"]) // npm would send nonsense too
	r.addToken(address, r.npm[keyStart+"_authToken"], r.npm[keyStart+"username"], string(password))
}

// yarnScope is the part of a .yarnrc.yml that names a registry and its login. It stands at the top, and in each
// entry of the two maps.
type yarnScope struct {
	Server     string               `yaml:"npmRegistryServer"`
	Token      string               `yaml:"npmAuthToken"`
	Ident      string               `yaml:"npmAuthIdent"`
	Scopes     map[string]yarnScope `yaml:"npmScopes"`
	Registries map[string]yarnScope `yaml:"npmRegistries"`
	StrictSSL  string               `yaml:"enableStrictSsl"`
}

func (r *reader) yarnrc(text string) string {
	var tree map[string]any
	if yaml.Unmarshal([]byte(text), &tree) != nil {
		return ""
	}
	_ = yaml.Unmarshal([]byte(text), &r.yarn) // a value of another type is no login
	shown, _ := r.tree("", tree)
	kept, _ := yaml.Marshal(shown) // it was YAML
	return string(kept)
}

func (r *reader) finishYarn() {
	top := r.yarn
	top.Server = cmp.Or(getenv(r.setup.Env, "YARN_NPM_REGISTRY_SERVER"), top.Server)
	top.Token = cmp.Or(getenv(r.setup.Env, "YARN_NPM_AUTH_TOKEN"), top.Token)
	top.Ident = cmp.Or(getenv(r.setup.Env, "YARN_NPM_AUTH_IDENT"), top.Ident)
	var servers []string
	for _, scope := range append([]yarnScope{top}, slices.Collect(maps.Values(top.Scopes))...) {
		server := r.fill(cmp.Or(scope.Server, top.Server))
		servers = append(servers, server)
		r.yarnLogin(server, scope)
	}
	for address, scope := range top.Registries {
		r.yarnLogin(withScheme(r.fill(address), servers), scope)
	}
	if top.StrictSSL == "false" {
		r.Unverified = append(r.Unverified, hostsOf(urlsIn(strings.Join(servers, " ")))...)
	}
}

func (r *reader) yarnLogin(address string, scope yarnScope) {
	ident := r.fill(scope.Ident)
	if decoded, isEncoded := proxy.DecodeBasic("Basic " + ident); isEncoded {
		ident = decoded
	}
	name, password, _ := strings.Cut(ident, ":")
	r.addToken(address, r.fill(scope.Token), name, password)
}
