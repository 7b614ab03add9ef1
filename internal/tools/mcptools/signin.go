package mcptools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/proxy"
)

// signInTimeout is how long the user has to log in.
const signInTimeout = 10 * time.Minute

// SignIn is one run of OAuth's authorization code flow, for efr login mcp:NAME.
type SignIn struct {
	Paths config.Paths
	Name  string
	Table config.MCPServer
	// Route is that of the user's terminal, with its environment.
	Route proxy.Route
	// Show has the user open a page.
	Show func(address string) error
	// Pasted gives the address at which a browser on another machine has ended up.
	Pasted <-chan string
}

// Run waits until the user has logged in, and stores the tokens once the server has taken them.
func (s SignIn) Run(ctx context.Context) error {
	if s.Table.URL == "" {
		return fmt.Errorf("mcp.%s is a program, and only a server with a url has a login; give a program its key through env", s.Name)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, signInTimeout, errors.New("nobody has logged in for 10 minutes"))
	defer cancel()
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(s.Table.OAuthPort)))
	if err != nil {
		return fmt.Errorf("open the port for the browser's answer: %w", err)
	}
	defer listener.Close()

	var stored storedLogin
	options, err := s.client("http://" + listener.Addr().String() + "/callback")
	if err != nil {
		return err
	}
	options.AuthorizationCodeFetcher = func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
		page, err := url.Parse(args.URL)
		if err != nil || (page.Scheme != "https" && page.Scheme != "http") {
			return nil, errors.New("its login page is not a web address")
		}
		stored.Resource = page.Query().Get("resource")
		return s.awaitCode(ctx, listener, page)
	}
	options.NewTokenSource = func(_ context.Context, client *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
		stored.take(token)
		stored.ClientID, stored.ClientSecret = client.ClientID, client.ClientSecret
		stored.TokenURL, stored.AuthStyle = client.Endpoint.TokenURL, client.Endpoint.AuthStyle
		return oauth2.StaticTokenSource(token), nil
	}
	flow, err := auth.NewAuthorizationCodeHandler(options)
	if err != nil {
		return err
	}
	err = s.connect(ctx, &oneFlow{AuthorizationCodeHandler: flow})
	if err != nil {
		return err
	}
	loginFiles.Lock()
	defer loginFiles.Unlock()
	return newLogin(s.Paths, s.Name, s.Table.URL).save(stored)
}

// client names the OAuth client of the server's table, or has efr register itself as one.
func (s SignIn) client(redirect string) (*auth.AuthorizationCodeHandlerConfig, error) {
	// The server names the addresses of its login service. The SDK keeps those public only if it may dial by itself.
	transport := s.Route.Transport().Clone()
	transport.DialContext = nil
	options := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL: redirect, RequestRefreshToken: true, AcceptUnadvertisedIss: true, Client: &http.Client{Transport: transport},
	}
	if s.Table.OAuthClientID == "" {
		options.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "efr", RedirectURIs: []string{redirect}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}}
		return options, nil
	}
	options.PreregisteredClient = &oauthex.ClientCredentials{ClientID: s.Table.OAuthClientID}
	if name := s.Table.OAuthSecretEnv; name != "" {
		secret := getenv(s.Route.Env)(name)
		if secret == "" {
			return nil, fmt.Errorf("%s, its oauth_client_secret_env, is not set in this terminal", name)
		}
		options.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: secret}
	}
	return options, nil
}

// oneFlow asks the user once. After a failure the SDK tries its older protocol, and would ask again.
type oneFlow struct {
	*auth.AuthorizationCodeHandler
	ran bool
	err error
}

func (f *oneFlow) Authorize(ctx context.Context, req *http.Request, resp *http.Response) error {
	if f.ran {
		_ = resp.Body.Close() // only read from
		return cmp.Or(f.err, errors.New("the server refuses the login that it has just given"))
	}
	f.ran, f.err = true, f.AuthorizationCodeHandler.Authorize(ctx, req, resp)
	return f.err
}

// connect lists the server's tools. Its refusal starts the flow.
func (s SignIn) connect(ctx context.Context, flow *oneFlow) error {
	transport, err := overHTTP(s.Table, s.Route, flow)
	if err != nil {
		return err
	}
	if transport.OAuthHandler == nil {
		return fmt.Errorf("mcp.%s logs in with its token_env or its Authorization header; remove that to use OAuth", s.Name)
	}
	session, err := newClient().Connect(ctx, transport, nil)
	if err == nil {
		defer session.Close()
		_, err = session.ListTools(ctx, nil)
	}
	switch {
	case flow.err != nil && !errors.Is(flow.err, errNotLoggedIn) && s.Table.OAuthClientID == "":
		return fmt.Errorf("%w\nif the server only takes clients that you have registered, set mcp.%s.oauth_client_id", flow.err, s.Name)
	case err != nil:
		return cmp.Or(flow.err, err)
	case !flow.ran:
		return fmt.Errorf("mcp.%s asks for no login", s.Name)
	}
	return nil
}

var errNotLoggedIn = errors.New("not logged in")

// awaitCode shows the login page, and waits until a browser comes back from it.
func (s SignIn) awaitCode(ctx context.Context, listener net.Listener, page *url.URL) (*auth.AuthorizationResult, error) {
	state, answers := page.Query().Get("state"), make(chan url.Values, 1)
	callback := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Any page in the browser can reach this port, so a request that lacks the state ends nothing.
		if r.URL.Query().Get("state") != state {
			http.NotFound(w, r)
			return
		}
		const text = "You can close this page and go back to your terminal.\n"
		w.Header().Set("Content-Length", strconv.Itoa(len(text)))
		_, _ = io.WriteString(w, text) // the code counts even if the browser has gone
		_ = http.NewResponseController(w).Flush()
		select {
		case answers <- r.URL.Query():
		default:
		}
	})}
	go func() { _ = callback.Serve(listener) }() // it ends with an error when it is closed
	defer callback.Close()
	if err := s.Show(page.String()); err != nil {
		return nil, err
	}
	var answer url.Values
	select {
	case answer = <-answers:
	case pasted := <-s.Pasted:
		address, err := url.Parse(pasted)
		if err != nil || address.Query().Get("state") != state {
			return nil, fmt.Errorf("%w: that is not the address at which this login ended; start again, and paste all of it", errNotLoggedIn)
		}
		answer = address.Query()
	case <-ctx.Done():
		return nil, fmt.Errorf("%w: %w", errNotLoggedIn, context.Cause(ctx))
	}
	if answer.Get("code") == "" {
		return nil, fmt.Errorf("%w: the server says %.200q", errNotLoggedIn, cmp.Or(answer.Get("error_description"), answer.Get("error")))
	}
	return &auth.AuthorizationResult{Code: answer.Get("code"), State: state, Iss: answer.Get("iss")}, nil
}
