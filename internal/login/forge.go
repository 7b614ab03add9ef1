package login

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/plan"
	"github.com/efr-dev/efr/internal/spawn"
)

// forgeSettings are the keys of gh's config.yml that efr reads.
type forgeSettings struct {
	Version  string `yaml:"version"`
	Protocol string `yaml:"git_protocol,omitempty"`
	Socket   string `yaml:"http_unix_socket"`
}

// forgeHost is an entry of gh's hosts.yml.
type forgeHost struct {
	User     string `yaml:"user,omitempty"`
	Protocol string `yaml:"git_protocol,omitempty"`
	Token    string `yaml:"oauth_token"`
}

// readForgeFile leaves a value as it is if the user has no such file.
func readForgeFile[T any](places *rules.Places, name string, into *T) {
	dir := cmp.Or(places.Getenv("GH_CONFIG_DIR"), filepath.Join(cmp.Or(places.Getenv("XDG_CONFIG_HOME"), places.Home+"/.config"), "gh"))
	if !spawn.In(places).Writable(dir) {
		text, _ := os.ReadFile(filepath.Join(dir, name))
		_ = yaml.Unmarshal(text, into)
	}
}

// furnishForge gives gh a config by which it sends each request to the loan, in plain HTTP and with no token.
func (l *Loan) furnishForge() error {
	var settings forgeSettings
	hosts := map[string]forgeHost{}
	readForgeFile(l.Places, "config.yml", &settings)
	readForgeFile(l.Places, "hosts.yml", &hosts)
	settings.Version, settings.Socket = "1", plan.LentDir+"/forge"
	names := slices.Collect(maps.Keys(hosts))
	for _, use := range l.Grant.Logins {
		if use.Kind == rules.Forge {
			names = append(names, use.Host)
		}
	}
	shown := map[string]forgeHost{}
	for _, name := range names {
		shown[name] = forgeHost{User: hosts[name].User, Protocol: hosts[name].Protocol, Token: "lent-by-efr"}
	}
	config, configErr := yaml.Marshal(settings)
	list, listErr := yaml.Marshal(shown)
	return errors.Join(configErr, listErr,
		os.WriteFile(filepath.Join(l.Dir(), "gh/config.yml"), config, 0o600), os.WriteFile(filepath.Join(l.Dir(), "gh/hosts.yml"), list, 0o600))
}

func (l *Loan) forge(w http.ResponseWriter, r *http.Request) error {
	to := &url.URL{Scheme: "https", Host: r.Host, Path: r.URL.Path, RawPath: r.URL.RawPath, RawQuery: r.URL.RawQuery}
	via := l.transport("")
	var settings forgeSettings
	if readForgeFile(l.Places, "config.yml", &settings); settings.Socket != "" { // the user's own gh goes there too
		to.Scheme, via.Proxy = "http", nil
		via.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", settings.Socket)
		}
	}
	l.mu.Lock()
	sentOn := l.redirected[r.Host] && r.Method == http.MethodGet
	l.mu.Unlock()
	var body io.Reader
	header := http.Header{}
	if !sentOn { // a download to which the forge has pointed takes no token
		asked, read, err := readForgeRequest(r)
		if err != nil {
			return l.refuse(asked, err.Error())
		}
		if _, err := l.permit(r.Context(), asked); err != nil {
			return err
		}
		token, err := l.once(asked.Name(), func() (string, error) { return l.forgeToken(r.Context(), asked.Host) })
		if err != nil {
			return err
		}
		body = read
		header.Set("Authorization", "token "+token)
	}
	response, err := forward(via, r, to, body, header)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if next, err := response.Location(); err == nil && next.Host != r.Host {
		l.mu.Lock()
		l.redirected[next.Host] = true
		l.mu.Unlock()
	}
	answer(w, response, response.Body)
	return nil
}

func (l *Loan) forgeToken(ctx context.Context, host string) (string, error) {
	cmd, err := l.command(ctx, "gh", "auth", "token", "--hostname", host)
	if err != nil {
		return "", err
	}
	token, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("gh is not logged in to %s; the user can run gh auth login", host)
	}
	return strings.TrimSpace(string(token)), nil
}

var (
	repositoryPath = regexp.MustCompile(`^repos/([^/]+/[^/]+)(?:/|$)`)
	mutation       = regexp.MustCompile(`\bmutation\b`)
	// mutated matches each field of a mutation: they all take an input.
	mutated = regexp.MustCompile(`(\w+)\s*\(\s*input\b`)
	comment = regexp.MustCompile(`#[^\r\n]*|,|\x{feff}`)
)

// readForgeRequest reads a request of gh's into a use, whose Args are its endpoint, or else its mutations.
func readForgeRequest(r *http.Request) (use rules.LoginUse, body io.Reader, err error) {
	endpoint := strings.TrimPrefix(strings.TrimPrefix(strings.Trim(r.URL.Path, "/"), "api/"), "v3/")
	use = rules.LoginUse{
		Kind: rules.Forge, Program: "gh", Host: strings.TrimPrefix(strings.TrimPrefix(r.Host, "api."), "uploads."), Args: []string{endpoint},
		Write: r.Method != http.MethodGet && r.Method != http.MethodHead, Deletes: r.Method == http.MethodDelete,
	}
	if m := repositoryPath.FindStringSubmatch(endpoint); m != nil {
		use.Repository = m[1]
	}
	if endpoint != "graphql" {
		return use, r.Body, nil
	}
	const maxQuery = 8 << 20
	var request struct {
		Query     string          `json:"query"`
		Variables json.RawMessage `json:"variables,omitempty"`
	}
	if err := json.NewDecoder(io.LimitReader(r.Body, maxQuery)).Decode(&request); err != nil || r.URL.RawQuery != "" {
		return use, nil, errors.New("it is no GraphQL request")
	}
	if use.Write = mutation.MatchString(request.Query); use.Write {
		use.Args = nil
		// A comment or a comma may stand between a field and its input, and a "#" in a string starts no comment.
		for _, field := range mutated.FindAllStringSubmatch(request.Query+"\n"+comment.ReplaceAllString(request.Query, " "), -1) {
			use.Args, use.Deletes = append(use.Args, "graphql:"+field[1]), use.Deletes || strings.HasPrefix(field[1], "delete")
		}
	}
	// What was judged is what is sent, so no second "query" can ride along.
	text, err := json.Marshal(request)
	return use, bytes.NewReader(text), err
}
