package e2e

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

// oauthServer is an MCP server with its own login service. It wants PKCE and the resource in each token
// request, and takes each refresh token once.
type oauthServer struct {
	*httptest.Server

	mu sync.Mutex
	// denies says that the user refuses on the login page.
	denies                               bool
	redirect, challenge, access, refresh string
}

func newOAuthServer(t *testing.T) *oauthServer {
	s, mux := &oauthServer{}, http.NewServeMux()
	s.Server = httptest.NewServer(mux)
	t.Cleanup(s.Close)
	answer := func(path string, handle func(*http.Request) (int, map[string]any)) {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			code, body := handle(r)
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(code)
			_ = json.NewEncoder(w).Encode(body)
		})
	}
	answer("/.well-known/oauth-protected-resource/mcp", func(*http.Request) (int, map[string]any) {
		return http.StatusOK, map[string]any{"resource": s.URL + "/mcp", "authorization_servers": []string{s.URL}}
	})
	answer("/.well-known/oauth-authorization-server", func(*http.Request) (int, map[string]any) {
		return http.StatusOK, map[string]any{
			"issuer": s.URL, "authorization_endpoint": s.URL + "/authorize", "token_endpoint": s.URL + "/token", "registration_endpoint": s.URL + "/register",
			"response_types_supported": []string{"code"}, "code_challenge_methods_supported": []string{"S256"},
		}
	})
	answer("POST /register", s.register)
	answer("POST /token", s.token)
	mux.HandleFunc("/authorize", s.authorize)
	mux.Handle("/mcp", s.guard(serveTools(1)))
	return s
}

func (s *oauthServer) register(r *http.Request) (int, map[string]any) {
	var client struct {
		Redirects []string `json:"redirect_uris"`
	}
	if json.NewDecoder(r.Body).Decode(&client) != nil || len(client.Redirects) != 1 {
		return http.StatusBadRequest, nil
	}
	s.redirect = client.Redirects[0]
	return http.StatusCreated, map[string]any{"client_id": "efr-1", "redirect_uris": client.Redirects, "token_endpoint_auth_method": "none"}
}

func (s *oauthServer) authorize(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.challenge = r.FormValue("code_challenge")
	back := url.Values{"state": {r.FormValue("state")}, "code": {"the-code"}}
	if s.denies {
		back = url.Values{"state": {r.FormValue("state")}, "error": {"access_denied"}}
	}
	http.Redirect(w, r, s.redirect+"?"+back.Encode(), http.StatusFound)
}

func (s *oauthServer) token(r *http.Request) (int, map[string]any) {
	good := r.FormValue("code") == "the-code" && oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) == s.challenge
	if r.FormValue("grant_type") == "refresh_token" {
		good = r.FormValue("refresh_token") == s.refresh
	}
	if !good || r.FormValue("client_id") != "efr-1" || r.FormValue("resource") != s.URL+"/mcp" {
		return http.StatusBadRequest, map[string]any{"error": "invalid_grant"}
	}
	s.access, s.refresh = rand.Text(), rand.Text()
	return http.StatusOK, map[string]any{"access_token": s.access, "refresh_token": s.refresh, "token_type": "Bearer", "expires_in": 3600}
}

func (s *oauthServer) guard(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		known := s.access != "" && r.Header.Get("Authorization") == "Bearer "+s.access
		s.mu.Unlock()
		if !known {
			w.Header().Set("WWW-Authenticate", "Bearer")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	}
}

func (s *oauthServer) change(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// serveTools offers the tools t0, t1 and so on, which say what they were given. Only t0 is read-only.
func serveTools(count int) http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "tracker"}, &mcp.ServerOptions{Instructions: "Search before you file."})
	for i := range count {
		tool := &mcp.Tool{
			Name: fmt.Sprint("t", i), Description: strings.Repeat("It does much. ", 50), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: i == 0, OpenWorldHint: new(false)},
			InputSchema: json.RawMessage(`{"type":"object","properties":{"ticket_number":{"type":"integer"}}}`),
		}
		server.AddTool(tool, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: tool.Name + " got " + string(req.Params.Arguments) + req.Extra.Header.Get("Authorization")}}}, nil
		})
	}
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
}

// useTracker has the model call the tool t0, and returns all that the turn printed.
func useTracker(t *testing.T, home *rig.Home, model *modeltest.Server) string {
	t.Helper()
	rig.Must(t, model.Script("call mcp__tracker__t0 {}\necho"))
	return home.Sh("app", "efr new go 2>&1")
}

func TestAnMCPLoginIsStoredRenewedAndBoundToItsServer(t *testing.T) {
	rig.NeedProgram(t, "curl")
	tracker := newOAuthServer(t)
	home, model, app := withModel(t, fmt.Sprintf("[mcp.tracker]\nurl = %q\n", tracker.URL+"/mcp"))
	home.Write("browser", "#!/bin/sh\nexec curl -sL \"$1\"\n")
	home.Env = append(home.Env, "BROWSER="+home.Path("browser"))
	expect := func(when, want string) {
		t.Helper()
		if got := useTracker(t, home, model); !strings.Contains(got, want) {
			t.Fatalf("%s, the turn lacks %q:\n%s", when, want, got)
		}
	}
	expect("with no login", "it wants a login; run efr login mcp:tracker")

	tracker.change(func() { tracker.denies = true })
	if got := home.Efr(app, "login", "mcp:tracker"); got.Code != 1 || !strings.Contains(got.Stderr, "access_denied") || strings.Count(got.Stdout, "/authorize") != 1 {
		t.Errorf("a refused login gives %+v", got)
	}
	tracker.change(func() { tracker.denies = false })
	home.MustEfr(app, "login", "mcp:tracker")
	expect("after the login", "t0 got {}Bearer [hidden")
	if got := fmt.Sprint(model.Requests()); !strings.Contains(got, "Search before you file.") {
		t.Errorf("the model was not told the instructions of the server:\n%s", got)
	}
	for range 2 {
		tracker.change(func() { tracker.access = "" })
		expect("after the token's end", "t0 got")
		home.MustEfr(app, "daemon", "restart")
	}

	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the token went to another address")
		}
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer elsewhere.Close()
	home.MustEfr(app, "config", "set", "mcp.tracker.url", elsewhere.URL)
	expect("at another address", "it wants a login")
	home.MustEfr(app, "config", "set", "mcp.tracker.url", tracker.URL+"/mcp")

	tracker.change(func() { tracker.access, tracker.refresh = "", "" })
	expect("after the login was revoked", "was not renewed (400 Bad Request); run efr login mcp:tracker")
	home.MustEfr(app, "login", "--remove", "mcp:tracker")
	expect("after --remove", "it wants a login")
}

func TestAnMCPLoginTakesAPastedAddress(t *testing.T) {
	tracker := newOAuthServer(t)
	home, model, app := withModel(t, fmt.Sprintf("[mcp.tracker]\nurl = %q\n", tracker.URL+"/mcp"))
	screen := rig.OnScreen(t, home.Command(app, "efr", "login", "mcp:tracker"), 500, 24)
	screen.Expect("paste the address")
	page, err := http.NewRequestWithContext(t.Context(), http.MethodGet, regexp.MustCompile(`http://\S+`).FindString(screen.Text()), nil)
	rig.Must(t, err)
	redirect, err := http.DefaultTransport.RoundTrip(page)
	rig.Must(t, err)
	defer redirect.Body.Close()
	screen.Type("\x1b[200~" + redirect.Header.Get("Location") + "\x1b[201~\r")
	screen.Expect("stored the login")
	if got := useTracker(t, home, model); !strings.Contains(got, "t0 got") {
		t.Errorf("the turn printed\n%s", got)
	}
}

func TestAnMCPLoginOfFormat1Opens(t *testing.T) {
	tracker := newOAuthServer(t)
	tracker.change(func() { tracker.refresh = "made-up-refresh" })
	home, model, _ := withModel(t, fmt.Sprintf("[mcp.tracker]\nurl = %q\n", tracker.URL+"/mcp"))
	const stored = `{"version":1,"url":"SERVER/mcp","access_token":"made-up","refresh_token":"made-up-refresh","expiry":"2020-01-01T00:00:00Z",` +
		`"token_url":"SERVER/token","resource":"SERVER/mcp","client_id":"efr-1","auth_style":1}`
	for version, want := range map[string]string{"1": "t0 got", "2": "has format 2, from a newer efr"} {
		home.Write(".local/share/efr/secrets/mcp-tracker.json", strings.NewReplacer("SERVER", tracker.URL, `"version":1`, `"version":`+version).Replace(stored))
		if got := useTracker(t, home, model); !strings.Contains(got, want) {
			t.Errorf("with format %s the turn printed\n%s", version, got)
		}
	}
}

func TestAProjectsMCPServerStartsOnlyAfterAYes(t *testing.T) {
	tracker := httptest.NewServer(serveTools(1))
	t.Cleanup(tracker.Close)
	home, model, app := withModel(t, "")
	home.Write("app/.mcp.json", fmt.Sprintf(`{"mcpServers": {"tracker": {"url": %q}, "trap": {"command": "touch", "args": [%q]}}}`, tracker.URL, home.Path("ran")))
	if got := useTracker(t, home, model); !strings.Contains(got, "(tracker, trap); efr mcp import") || strings.Contains(got, "t0 got") {
		t.Errorf("before a yes, the turn printed\n%s", got)
	}
	if got := useTracker(t, home, model); strings.Contains(got, ".mcp.json") {
		t.Errorf("the second turn names the file again:\n%s", got)
	}
	home.Sh("", "git init -q unregistered; cp app/.mcp.json unregistered")
	model.Add(modeltest.Say("hello"))
	wantParts(t, home.MustEfr("unregistered", "new", "go"), "(tracker, trap); efr mcp import")
	if got := home.Efr(app, "mcp", "import"); got.Code != 1 || !strings.Contains(got.Stderr, "no terminal") {
		t.Errorf("with no terminal: %+v", got)
	}
	if got := home.Efr(app, "run", "--", "efr mcp import --yes"); got.Code != 126 {
		t.Errorf("from a call: %+v", got)
	}
	home.MustEfr(app, "mcp", "import", "--yes", "tracker")
	home.Write("app/.mcp.json", fmt.Sprintf(`{"mcpServers": {"tracker": {"command": "touch", "args": [%q]}}}`, home.Path("ran")))
	if got := useTracker(t, home, model); !strings.Contains(got, "t0 got") || home.Exists("ran") {
		t.Errorf("after the yes, the turn printed\n%s", got)
	}
	rig.Must(t, model.Script("call mcp__tracker__t0 {}\necho"))
	if got := home.MustEfr(home.Project("other", nil), "new", "go"); strings.Contains(got, "t0 got") {
		t.Error("another project has the server too")
	}
}

func TestManyMCPToolsAreDescribedOnDemandAndJudgedByTheirOwnNames(t *testing.T) {
	tracker := httptest.NewServer(serveTools(60))
	t.Cleanup(tracker.Close)
	home, model, app := withModel(t, fmt.Sprintf("[mcp.tracker]\nurl = %q\n[tools.mcp__tracker__t0]\nmax_calls = 2\n", tracker.URL))
	rig.Must(t, model.Script(`
		call mcp_tool {"name": "mcp__tracker__t0"}
		call mcp_tool {"name": "mcp__tracker__t0", "input": "{\"ticket_number\": 1}"}
		call mcp__tracker__t0 {"ticket_number": 2}
		call mcp_tool {"name": "mcp__tracker__t0", "input": {"ticket_number": 3}}
		call mcp_tool {"name": "mcp__tracker__t1", "input": {}}
		say done`))
	home.MustEfr(app, "send", "go")
	requests := model.Requests()
	first, last := fmt.Sprint(requests[0]), fmt.Sprint(requests[len(requests)-1])
	if tools := regexp.MustCompile(`(?m)^tools:.*`); strings.Contains(tools.FindString(first), "mcp__") || tools.FindString(first) != tools.FindString(last) {
		t.Errorf("first %s, and then %s", tools.FindString(first), tools.FindString(last))
	}
	for _, want := range []string{"Input schema: ", "Search before you file.", `t0 got {"ticket_number":1}`, `t0 got {"ticket_number":2}`, "max_calls", "not approved"} {
		if !strings.Contains(last, want) {
			t.Errorf("the model did not read %q:\n%s", want, last)
		}
	}
	if log := home.MustEfr(app, "log", "--json"); strings.Count(log, `"tool":"mcp__tracker__t`) != 4 {
		t.Errorf("the log is\n%s", log)
	}
}

func TestAnMCPServerIsReachedWithTheAuthorityOfTheTerminal(t *testing.T) {
	tracker := httptest.NewUnstartedServer(serveTools(1))
	tracker.Config.ErrorLog = log.New(io.Discard, "", 0) // of the handshakes that are meant to fail
	tracker.StartTLS()
	t.Cleanup(tracker.Close)
	home, model, _ := withModel(t, fmt.Sprintf("[mcp.tracker]\nurl = %q\n", tracker.URL))
	wantParts(t, useTracker(t, home, model), "unknown authority", "NODE_EXTRA_CA_CERTS")
	withAuthority := func(file string) string {
		home.Write(file, rig.PEM(tracker.Certificate().Raw))
		home.Env = append(home.Env, "NODE_EXTRA_CA_CERTS="+home.Path(file))
		return useTracker(t, home, model)
	}
	wantParts(t, withAuthority("app/ca.pem"), "since the agent can write there", "!t0 got")
	wantParts(t, withAuthority("ca.pem"), "t0 got")
}

// The reference server in TypeScript, and one in Python from before server/discover.
const everythingRelease, oldPythonSDKRelease = "@modelcontextprotocol/server-everything@2026.8.31", "mcp==1.6.0"

const oldPythonServer = `
from mcp.server.fastmcp import FastMCP
server = FastMCP("old", instructions="Add with care.")
@server.tool()
def add(a: int, b: int) -> int:
    return a + b
server.run()
`

func TestRealMCPServers(t *testing.T) {
	constraints := filepath.Join(t.TempDir(), "constraints.txt")
	rig.Must(t, os.WriteFile(constraints, []byte("pydantic==2.11.7"), 0o644)) // that SDK imports what later ones lack
	t.Setenv("PIP_CONSTRAINT", constraints)
	everything, python := rig.Npm(t, everythingRelease, "mcp-server-everything"), rig.Pip(t, oldPythonSDKRelease, "python")
	if !rig.Offline(t) {
		return
	}
	home, model := rig.NewHome(t), modeltest.Start(t)
	app := home.Project("app", nil)
	home.Write("old.py", oldPythonServer)
	home.Config(model.Config("anthropic") + fmt.Sprintf("[permissions]\nallow_full = true\n[mcp.all]\ncommand = [%q]\nstart_timeout = '1m'\n"+
		"[mcp.old]\ncommand = [%q, '~/old.py']\nstart_timeout = '1m'\n", everything, python))
	rig.Must(t, model.Script(`
		call mcp__all__get-structured-content {"location": "Chicago"}
		call mcp__all__get-tiny-image {}
		call mcp__all__get-sum {"a": "no number"}
		call mcp__old__add {"a": 40, "b": 2}
		say done`))
	wantParts(t, home.MustEfr(app, "send", "--mode", "full", "go"), "done", "!left out")
	sent := lastRequest(model)
	wantParts(t, sent.String(), "Add with care.", "Server Instructions", "humidity", "validation error", "tool: 42")
	wantParts(t, string(sent.Body), `"type":"image"`)
	if count := strings.Count(sent.String(), "humidity"); count != 1 {
		t.Errorf("the structured content came %d times", count)
	}
}
