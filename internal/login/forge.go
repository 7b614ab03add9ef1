package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"go.yaml.in/yaml/v3"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/proxy"
	"github.com/efr-dev/efr/internal/proxy/protocol"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/standin"
)

// writeForgeConfig gives gh a config that names the user's accounts, with a stand-in for each token.
func (l *Loan) writeForgeConfig() error {
	type account struct {
		gitrepo.ForgeAccount `yaml:",inline"`
		Token                string `yaml:"oauth_token"`
	}
	accounts := map[string]account{}
	for _, use := range l.servers {
		if use.Kind == rules.Forge {
			accounts[use.Host] = account{Token: standin.Login}
		}
	}
	for host, known := range l.forge.Accounts {
		accounts[host] = account{known, standin.Login}
	}
	config, configErr := yaml.Marshal(map[string]string{"version": "1", "git_protocol": cmp.Or(l.forge.Protocol, "https")})
	hosts, hostsErr := yaml.Marshal(accounts)
	return errors.Join(configErr, hostsErr,
		os.WriteFile(filepath.Join(l.Dir(), "gh/config.yml"), config, 0o600), os.WriteFile(filepath.Join(l.Dir(), "gh/hosts.yml"), hosts, 0o600))
}

// forgeAt returns the name of the forge whose API a host serves, if the call may be lent its login.
func (l *Loan) forgeAt(hostPort string) (name string, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, use := range l.servers {
		server := serverOf(use)
		if use.Kind == rules.Forge && (proxy.SameHost(server, hostPort) || hostPort == "api."+server || hostPort == "uploads."+server) {
			return use.Host, true
		}
	}
	return "", false
}

// isFromGh reports whether a request is to a forge's API, and has come with the stand-in for a token.
func isFromGh(req *http.Request, forge string) bool {
	onOwnHost := strings.HasPrefix(req.URL.Host, "api.") || strings.HasPrefix(req.URL.Host, "uploads.")
	isAPI := onOwnHost || (forge != gitrepo.GitHub && strings.HasPrefix(req.URL.Path, "/api/"))
	return isAPI && req.URL.Scheme == "https" && proxy.HoldsStandIn(req.Header.Get("Authorization"))
}

// sendForge holds a request of gh's against the grant, and sends it with the user's token.
func (l *Loan) sendForge(req *http.Request, forge string) (*http.Response, error) {
	read := rules.LoginUse{Kind: rules.Forge, Program: "gh", Host: forge}
	uses, query, err := l.readForgeRequest(req, read)
	if err != nil {
		return nil, l.refuse(read, err.Error())
	}
	for _, asked := range uses {
		if _, err := l.permit(req.Context(), asked); err != nil {
			return nil, err
		}
	}
	token, err := l.once(read.Name(), func() (string, error) { return l.forgeToken(l.ctx, forge) })
	if err != nil {
		return nil, l.refuse(read, err.Error())
	}
	resp, err := sendWith(l.forgeSender(), req, req.URL, http.Header{"Authorization": {"token " + token}})
	if err != nil {
		return nil, err
	}
	l.noteDownload(resp)
	mayWrite := l.Lend != nil || slices.ContainsFunc(l.Grant.Logins, func(use rules.LoginUse) bool { return use.Kind == rules.Forge && use.Write })
	if !mayWrite {
		return resp, nil
	}
	return l.subjects.learn(uses[0], query, resp)
}

func (l *Loan) forgeSender() proxy.Sender {
	if l.forge.Socket == "" {
		return l.directly(route{})
	}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", l.forge.Socket)
	}}
	return func(req *http.Request) (*http.Response, error) {
		req.URL.Scheme = "http" // as the user's own gh speaks to that socket
		return transport.RoundTrip(req)
	}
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

// noteDownload remembers the address to which a forge has sent gh on, as it does for a log or an asset.
func (l *Loan) noteDownload(resp *http.Response) {
	const maxDownloads = 1024
	next, err := resp.Location()
	if err != nil || resp.StatusCode/100 != 3 {
		return
	}
	hostPort, err := proxy.HostPort(next)
	if _, isForge := l.forgeAt(hostPort); err != nil || isForge {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.downloads) < maxDownloads {
		l.downloads[hostPort+next.RequestURI()] = hostPort
	}
}

// isDownload reports whether a request reads the very address to which a forge has pointed. It takes no token.
func (l *Loan) isDownload(req *http.Request) bool {
	hostPort, _ := proxy.HostPort(req.URL) // the proxy has read it
	l.mu.Lock()
	defer l.mu.Unlock()
	return req.Method == http.MethodGet && req.ContentLength == 0 && l.downloads[hostPort+req.URL.RequestURI()] != ""
}

// readForgeRequest reads a request into one use, or into one for each of its mutations.
func (l *Loan) readForgeRequest(req *http.Request, use rules.LoginUse) ([]rules.LoginUse, *protocol.GraphQL, error) {
	if !proxy.PlainPath(req) || proxy.HidesItsMethod(req) {
		return nil, nil, errors.New("its path or its method is not plain")
	}
	if proxy.IsGraphQL(req.URL.Path) {
		return l.readGraphQL(req, use)
	}
	endpoint := strings.Trim(req.URL.Path, "/")
	for _, start := range []string{"api/v3", "api/uploads"} {
		if rest, found := strings.CutPrefix(endpoint, start); found {
			endpoint = strings.TrimPrefix(rest, "/")
		}
	}
	use.Method, use.Endpoint = req.Method, endpoint
	use.Write, use.Deletes = req.Method != http.MethodGet && req.Method != http.MethodHead, req.Method == http.MethodDelete
	if !use.Write && req.ContentLength != 0 {
		return nil, nil, errors.New("it is a GET with a body")
	}
	if parts := strings.Split(endpoint, "/"); len(parts) >= 3 && parts[0] == "repos" {
		use.Repository = parts[1] + "/" + parts[2]
	}
	use.Subjects = l.subjects.at(use.Host, endpoint)
	if use.Write && makesPublic(req, use) {
		use.Args = []string{rules.MakesPublic}
	}
	return []rules.LoginUse{use}, nil, nil
}

// makesPublic reports whether a request makes a repository or a gist, or changes one, and may leave it public.
func makesPublic(req *http.Request, use rules.LoginUse) bool {
	isSettings := use.Method == http.MethodPatch && use.Endpoint == "repos/"+use.Repository
	isNewRepository := use.Repository == "" && strings.HasSuffix(use.Endpoint, "/repos")
	if !isSettings && !isNewRepository && use.Endpoint != "gists" {
		return false
	}
	body, _ := proxy.ReadBody(req) // then it does not parse
	fields, err := protocol.ParseObject(body)
	switch {
	case err != nil, req.URL.RawQuery != "":
		return true
	case isSettings:
		return fields["visibility"] != nil || fields["private"] != nil
	case isNewRepository:
		return string(fields["private"]) != "true" || strings.EqualFold(fields.Text("visibility"), "public")
	}
	return fields["public"] != nil && string(fields["public"]) != "false"
}

// targetKeys are the keys of a mutation's input that name what it changes. The first that it has counts.
var targetKeys = strings.Fields("id subjectId pullRequestId issueId labelableId lockableId assignableId contentId itemId repositoryId")

func (l *Loan) readGraphQL(req *http.Request, read rules.LoginUse) (uses []rules.LoginUse, _ *protocol.GraphQL, _ error) {
	body, err := proxy.ReadBody(req)
	if err != nil || req.Method != http.MethodPost || req.URL.RawQuery != "" {
		return nil, nil, errors.New("it is no GraphQL request")
	}
	query, err := protocol.ParseGraphQL(body)
	if err != nil || query.Operation.Operation == ast.Query {
		return []rules.LoginUse{read}, query, err
	}
	fields, err := query.Fields(query.Operation.SelectionSet)
	if err != nil || query.Operation.Operation != ast.Mutation {
		return nil, nil, cmp.Or(err, errors.New("it is neither a query nor a mutation"))
	}
	for _, field := range fields {
		use := read
		use.Write, use.Method, use.Endpoint, use.Deletes = true, rules.Mutation, field.Name, strings.HasPrefix(field.Name, "delete")
		input := func(key string) string { return query.Argument(field, "input", key) }
		if at := slices.IndexFunc(targetKeys, func(key string) bool { return input(key) != "" }); at >= 0 {
			use.Repository, use.Subjects = l.subjects.node(read.Host, input(targetKeys[at]))
		}
		switch field.Name {
		case "addPullRequestReview":
			if event := input("event"); event != "COMMENT" && event != "REQUEST_CHANGES" {
				use.Args = []string{rules.Approves}
			}
		case "createRepository", "cloneTemplateRepository":
			if visibility := input("visibility"); visibility != "PRIVATE" && visibility != "INTERNAL" {
				use.Args = []string{rules.MakesPublic}
			}
		}
		uses = append(uses, use)
	}
	return uses, query, nil
}
