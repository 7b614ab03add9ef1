package machine

import (
	"cmp"
	"net"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/catalog"
	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/netrc"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
)

var (
	// serverEntry finds the servers in a kubeconfig, an AWS config, a .pypirc and their kin.
	serverEntry = regexp.MustCompile(`(?i)\b(?:server|endpoint|endpoint_url|url|auth_url|registry|repository|npmRegistryServer|npmPublishRegistry)["']?[ \t]*[:=>][ \t]*["']?(https?://[^\s"'<]+)`)
	// tokenScope finds the servers that a .npmrc keeps a token for.
	tokenScope = regexp.MustCompile(`(?m)^(//[^\s/]+)/\S*:_`)
	// loginProgram finds the programs that a kubeconfig asks for a token.
	loginProgram = regexp.MustCompile(`(?m)\bcommand["']?:[ \t]*["']?([^\s"',]+)`)
)

func (m machine) ToolLogin(program string) rules.LoginUse {
	use := rules.LoginUse{Kind: rules.ToolLogin, Program: program}
	plugins := m.open(&use, catalog.Named(program).Login)
	for _, tool := range catalog.Tools {
		if tool.Login != nil && slices.ContainsFunc(tool.Login.Plugins, func(name string) bool { return slices.Contains(plugins, name) }) {
			m.open(&use, tool.Login)
		}
	}
	for _, list := range []*[]string{&use.Files, &use.Variables, &use.Hosts} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	return use
}

// open adds a tool's login to a use, and returns the programs that its files ask for a token.
func (m machine) open(use *rules.LoginUse, tool *catalog.Login) (plugins []string) {
	use.Hosts = append(use.Hosts, tool.Hosts...)
	for _, entry := range m.places.Env {
		name, value, _ := strings.Cut(entry, "=")
		if slices.ContainsFunc(tool.Variables, func(pattern string) bool { return matches(pattern, name) }) {
			use.Variables = append(use.Variables, name)
			use.Hosts = appendServer(use.Hosts, value)
		}
	}
	for _, name := range tool.Files {
		for _, place := range m.places.Locate(strings.TrimSuffix(name, "/*")) {
			found := safepath.Find(place)
			if !found.Exists {
				continue
			}
			use.Files = append(append(use.Files, found.Path), linkTargets(found)...)
			text := textOf(found)
			for _, entry := range serverEntry.FindAllStringSubmatch(text, -1) {
				use.Hosts = appendServer(use.Hosts, entry[1])
			}
			for _, entry := range tokenScope.FindAllStringSubmatch(text, -1) {
				use.Hosts = appendServer(use.Hosts, "https:"+entry[1])
			}
			for _, entry := range loginProgram.FindAllStringSubmatch(text, -1) {
				plugins = append(plugins, filepath.Base(entry[1]))
			}
		}
	}
	return plugins
}

func matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // the table's patterns are well formed
	return matched
}

// settingsIn lists the files of a login that hold its settings: itself, or those of a folder that are called so.
func settingsIn(login safepath.Found) []string {
	if !login.Folder {
		return []string{login.Path}
	}
	entries, _ := os.ReadDir(login.Path) // the tool cannot list it either
	var files []string
	for _, entry := range entries {
		if name := entry.Name(); name == "credentials" || name == "clouds.yaml" || strings.HasPrefix(name, "config") || strings.HasSuffix(name, ".conf") {
			files = append(files, filepath.Join(login.Path, name))
		}
	}
	return files
}

// linkTargets lists where the settings of a login lie that are links, as a dotfile manager makes them.
func linkTargets(login safepath.Found) (targets []string) {
	for _, file := range settingsIn(login) {
		if target := safepath.Find(file); target.Exists && !rules.Within(target.Path, login.Path) {
			targets = append(targets, target.Path)
		}
	}
	return targets
}

func textOf(login safepath.Found) string {
	var text strings.Builder
	for _, file := range settingsIn(login) {
		text.WriteString(readSmall(file) + "\n")
	}
	return text.String()
}

// appendServer adds the "host:port" of a text that is a URL.
func appendServer(hosts []string, address string) []string {
	parsed, err := url.Parse(address)
	if err != nil {
		return hosts
	}
	defaultPort := map[string]string{"http": "80", "https": "443"}[parsed.Scheme]
	host := net.JoinHostPort(strings.ToLower(parsed.Hostname()), cmp.Or(parsed.Port(), defaultPort))
	if defaultPort == "" || rules.CheckHost(host) != nil || strings.Contains(host, "*") {
		return hosts
	}
	return append(hosts, host)
}

func (m machine) Forges() map[string]string {
	forges := map[string]string{}
	for host, account := range gitrepo.ReadForgeConfig(m.places).Accounts {
		forges[host] = account.Protocol
	}
	return forges
}

func (m machine) HasNetrc(host string) bool {
	_, found := netrc.Find(netrc.Path(m.places.Env), host)
	return found
}
