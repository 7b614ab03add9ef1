package gitrepo

import (
	"cmp"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/spawn"
)

// GitHub is the forge that gh speaks to unless it is told another.
const GitHub = "github.com"

// ForgeConfig is what efr reads of gh's own settings. It holds no token.
type ForgeConfig struct {
	// Socket, if set, is where gh sends all its requests.
	Socket   string `yaml:"http_unix_socket"`
	Protocol string `yaml:"git_protocol"`
	// Accounts are by the lower-case name of each host that gh is logged in to.
	Accounts map[string]ForgeAccount `yaml:"-"`
}

// ForgeAccount is an entry of gh's hosts.yml.
type ForgeAccount struct {
	User string `yaml:"user,omitempty"`
	// Protocol is the one by which gh clones.
	Protocol string `yaml:"git_protocol,omitempty"`
}

// ReadForgeConfig reads the user's settings, unless a call can write them.
func ReadForgeConfig(places *rules.Places) ForgeConfig {
	config := ForgeConfig{Accounts: map[string]ForgeAccount{}}
	dir := cmp.Or(places.Getenv("GH_CONFIG_DIR"), filepath.Join(cmp.Or(places.Getenv("XDG_CONFIG_HOME"), places.Home+"/.config"), "gh"))
	if spawn.In(places).Writable(dir) {
		return config
	}
	var accounts map[string]ForgeAccount
	_ = yaml.Unmarshal([]byte(readText(dir+"/config.yml", maxText)), &config) // gh refuses it too
	_ = yaml.Unmarshal([]byte(readText(dir+"/hosts.yml", maxText)), &accounts)
	for host, account := range accounts {
		account.Protocol = cmp.Or(account.Protocol, config.Protocol)
		config.Accounts[strings.ToLower(host)] = account
	}
	return config
}
