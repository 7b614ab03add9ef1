package mcptools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/proxy"
)

const (
	loginFormat  = 1
	renewTimeout = 30 * time.Second
)

// storedLogin is a file in secrets/. It names the address that the tokens were given for, so that a
// changed url cannot send them elsewhere.
type storedLogin struct {
	Version int    `json:"version"`
	URL     string `json:"url"`

	AccessToken  string    `json:"access_token"`
	RefreshToken string    `json:"refresh_token,omitempty"`
	Expiry       time.Time `json:"expiry,omitzero"`

	// These say where and as whom the access token is renewed.
	TokenURL     string           `json:"token_url"`
	Resource     string           `json:"resource"`
	ClientID     string           `json:"client_id"`
	ClientSecret string           `json:"client_secret,omitempty"`
	AuthStyle    oauth2.AuthStyle `json:"auth_style"`
}

func (s *storedLogin) take(token *oauth2.Token) {
	s.AccessToken, s.RefreshToken, s.Expiry = token.AccessToken, token.RefreshToken, token.Expiry
}

func (s *storedLogin) token() *oauth2.Token {
	return &oauth2.Token{AccessToken: s.AccessToken, Expiry: s.Expiry}
}

// login is the user's OAuth login at one server. It reads its file for each request, so that a new
// or a removed login counts at once.
type login struct{ file, name, url string }

// loginFiles orders the changes of all logins. A refresh token is often good for one use only, and a
// renewal must not bring back a login that the user has removed meanwhile.
var loginFiles sync.Mutex

func newLogin(paths config.Paths, name, address string) *login {
	return &login{file: filepath.Join(paths.Secrets(), "mcp-"+url.PathEscape(name)+".json"), name: name, url: address}
}

// SignOut removes the stored login of a server.
func SignOut(paths config.Paths, name string) error {
	loginFiles.Lock()
	defer loginFiles.Unlock()
	err := os.Remove(newLogin(paths, name, "").file)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("no login of mcp:%s is stored", name)
	}
	return err
}

// needed says why the user has to log in.
func (l *login) needed(why string) error {
	return &loginError{fmt.Sprintf("%s; run efr login mcp:%s", why, l.name)}
}

type loginError struct{ text string }

func (e *loginError) Error() string { return e.text }

// load returns nil if no login is stored for the server's address.
func (l *login) load() (*storedLogin, error) {
	data, err := os.ReadFile(l.file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var stored storedLogin
	switch err := json.Unmarshal(data, &stored); {
	case stored.Version > loginFormat:
		return nil, fmt.Errorf("%s has format %d, from a newer efr; upgrade efr", l.file, stored.Version)
	case err != nil || stored.AccessToken == "":
		return nil, l.needed(l.file + " is damaged")
	case stored.URL != l.url:
		return nil, nil
	}
	return &stored, nil
}

// save needs the lock.
func (l *login) save(stored storedLogin) error {
	stored.Version, stored.URL = loginFormat, l.url
	data, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	return config.WriteFile(l.file, data)
}

// renewingLogin is a login with the route by which it is renewed. It implements the SDK's OAuthHandler.
type renewingLogin struct {
	*login
	route proxy.Route
}

// TokenSource gives the stored access token, renewed if its time is up.
func (l renewingLogin) TokenSource(context.Context) (oauth2.TokenSource, error) {
	stored, err := l.load()
	if stored != nil && !stored.token().Valid() {
		stored, err = l.renew(stored.AccessToken)
	}
	if stored == nil {
		return nil, err
	}
	return oauth2.StaticTokenSource(stored.token()), nil
}

// Authorize follows a refusal. When it returns nil, the SDK sends the refused request once more.
func (l renewingLogin) Authorize(_ context.Context, req *http.Request, resp *http.Response) error {
	_ = resp.Body.Close() // only read from
	if resp.StatusCode == http.StatusForbidden {
		return fmt.Errorf("it answers %s", resp.Status)
	}
	_, err := l.renew(strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "))
	return err
}

// renew replaces an access token that is no longer good. It does not end with its request: the server
// may have spent the old refresh token by then, and the new one would be lost.
func (l renewingLogin) renew(spent string) (*storedLogin, error) {
	loginFiles.Lock()
	defer loginFiles.Unlock()
	stored, err := l.load()
	switch {
	case err != nil:
		return nil, err
	case stored == nil:
		return nil, l.needed("it wants a login")
	case stored.AccessToken != spent:
		return stored, nil // another request has renewed it
	case stored.RefreshToken == "":
		return nil, l.needed("its login has run out")
	}
	// MCP wants the resource in every token request, and only this kind of config takes more parameters.
	request := clientcredentials.Config{
		ClientID: stored.ClientID, ClientSecret: stored.ClientSecret, TokenURL: stored.TokenURL, AuthStyle: stored.AuthStyle,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {stored.RefreshToken}, "resource": {stored.Resource}},
	}
	client := &http.Client{
		Transport: l.route.Transport(), Timeout: renewTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	token, err := request.Token(context.WithValue(context.Background(), oauth2.HTTPClient, client))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// Its body is left out, since it may repeat the refresh token.
		return nil, l.needed("its login was not renewed (" + refusal.Response.Status + ")")
	}
	if err != nil {
		return nil, fmt.Errorf("renew its login: %w", err)
	}
	stored.take(token)
	err = l.save(*stored)
	if err != nil {
		return nil, fmt.Errorf("store its renewed login: %w", err)
	}
	return stored, nil
}
