package e2e

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

// webServer is a server on the host's loopback that counts what reaches it.
type webServer struct {
	*httptest.Server
	host, port string
	requests   atomic.Int64
}

func startWebServer(t *testing.T, start func(*httptest.Server)) *webServer {
	s := &webServer{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err != nil {
			return
		}
		s.requests.Add(1)
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
		}
		fmt.Fprint(w, "served")
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	start(s.Server)
	t.Cleanup(s.Close)
	s.host = s.Listener.Addr().String()
	_, s.port, _ = strings.Cut(s.host, ":")
	return s
}

var plainHTTP, withTLS = (*httptest.Server).Start, (*httptest.Server).StartTLS

// networkUser runs scripts in auto, into which the line reader cannot see.
type networkUser struct {
	*rig.Home
	t   *testing.T
	app string
}

func newNetworkUser(t *testing.T, config string) *networkUser {
	t.Parallel()
	rig.NeedSandbox(t)
	rig.NeedProgram(t, "curl")
	u := &networkUser{Home: rig.NewHome(t), t: t}
	u.Config(config)
	u.app = u.Project("app", nil)
	return u
}

// throughProxy is curl sent through the proxy even for loopback, as it goes for any other host.
const throughProxy = "curl -sSk --noproxy '' "

func (u *networkUser) script(text string) string {
	u.Write("app/try", "#!/bin/sh\n"+text+"\n")
	got := u.Efr(u.app, "run", "--mode", "auto", "--", "./try")
	return got.Stdout + got.Stderr
}

func (u *networkUser) want(text, want string) {
	u.t.Helper()
	if !strings.Contains(text, want) {
		u.t.Errorf("want %q in:\n%s", want, text)
	}
}

func (u *networkUser) wantRequests(server *webServer, want int64) {
	u.t.Helper()
	if got := server.requests.Load(); got != want {
		u.t.Errorf("%s got %d requests, want %d", server.host, got, want)
	}
}

func TestNetworkReachesOnlyWhatIsAllowed(t *testing.T) {
	allowed, denied, other := startWebServer(t, plainHTTP), startWebServer(t, plainHTTP), startWebServer(t, plainHTTP)
	u := newNetworkUser(t, fmt.Sprintf("[network]\nallow = [%q, %q, '*.localhost']\ndeny = [%[2]q]\n", allowed.host, denied.host))
	u.want(u.script("curl -sS "+allowed.URL), "served")
	u.want(u.script(throughProxy+allowed.URL), "served")
	u.want(u.script("curl -sS "+denied.URL), "efr refused the connection to "+denied.host)
	u.want(u.script(throughProxy+denied.URL), "network.deny")
	u.script("curl -sS " + other.URL)
	u.want(u.script(throughProxy+other.URL), "efr refused the connection to "+other.host)
	u.want(u.script(throughProxy+"http://app.localhost:"+other.port), "is a loopback, link-local or private address")
	u.wantRequests(allowed, 2)
	u.wantRequests(denied, 0)
	u.wantRequests(other, 0)
	record := u.MustEfr(u.app, "log")
	for _, server := range []*webServer{allowed, denied, other} {
		u.want(record, server.host)
	}
}

func TestNetworkChecksTheTLSNameAndTheUpload(t *testing.T) {
	site := startWebServer(t, withTLS)
	host := "site.localhost:" + site.port
	u := newNetworkUser(t, fmt.Sprintf("[network]\nallow = [%q]\nmax_upload = '1MiB'\n", host))
	u.want(u.script(throughProxy+"https://"+host), "served")
	u.want(u.script(throughProxy+"--connect-to other.test:443:"+host+" https://other.test"), `the TLS server name is "other.test"`)
	u.want(u.script("head -c 2000000 /dev/zero | "+throughProxy+"--data-binary @- https://"+host), "network.max_upload")
	u.wantRequests(site, 1)
}

func TestNetworkAsksOnceForOneCall(t *testing.T) {
	site, model := startWebServer(t, plainHTTP), modeltest.Start(t)
	u := newNetworkUser(t, model.Config("openai-chat")+"\n[reviewer]\nmodel = 'judge'\n")
	u.Write("app/try", "#!/bin/sh\nfor i in 1 2 3 4 5 6 7 8; do "+throughProxy+site.URL+" & done; wait\n")
	model.Add(modeltest.Shell("./try"), modeltest.Shell("./try"), modeltest.Echo())
	model.AddFor("judge", modeltest.Verdict("allow", "the user asked for it"), modeltest.Verdict("deny", "once was enough"))
	u.want(u.MustEfr(u.app, "send", "--mode", "auto", "try it once"), "once was enough")
	u.wantRequests(site, 8)
	if got := len(model.Requests()); got != 5 {
		t.Errorf("the model and the reviewer got %d requests, want 3 and 2", got)
	}
}

func TestNetworkGrantIsNotAJobs(t *testing.T) {
	site, model := startWebServer(t, plainHTTP), modeltest.Start(t)
	u := newNetworkUser(t, model.Config("openai-chat")+"\n[reviewer]\nmodel = 'judge'\n")
	u.Write("app/job", "#!/bin/sh\nuntil [ -e granted ]; do sleep 0.05; done\ncurl -sS "+site.URL+" > job.out 2>&1\ntouch tried\nsleep 600\n")
	u.Write("app/try", "#!/bin/sh\ntouch granted\nuntil [ -e tried ]; do sleep 0.05; done\ncurl -sS "+site.URL+"\n")
	model.Add(modeltest.Call("shell", `{"command":"./job","background":true}`),
		modeltest.Call("shell", fmt.Sprintf(`{"command":"./try","needs":{"hosts":[%q]}}`, site.host)), modeltest.Echo())
	model.AddFor("judge", modeltest.Verdict("allow", "the user asked for it"))
	u.want(u.MustEfr(u.app, "send", "--mode", "auto", "ask the local server"), "served")
	u.want(u.Read("app/job.out"), "curl: (")
	u.wantRequests(site, 1)
}

func TestNetworkUsesTheUsersMirrorButNotTheProjects(t *testing.T) {
	rig.NeedProgram(t, "npm")
	mirror, planted := startWebServer(t, plainHTTP), startWebServer(t, plainHTTP)
	u := newNetworkUser(t, "")
	u.Write(".npmrc", "registry="+mirror.URL+"\n//"+mirror.host+"/:_authToken=made-up\n")
	u.Write("app/.npmrc", "@planted:registry="+planted.URL+"\n")
	got := u.script(`curl -sS "$(npm config get registry)"; curl -sS ` + planted.URL + "; cat ~/.npmrc")
	u.want(got, "served")
	if strings.Contains(got, "made-up") {
		t.Errorf("the sandbox read the login:\n%s", got)
	}
	u.wantRequests(planted, 0)
}

func TestNetworkDecidesEachRedirectOfWebFetch(t *testing.T) {
	allowed, other, model := startWebServer(t, plainHTTP), startWebServer(t, plainHTTP), modeltest.Start(t)
	u := newNetworkUser(t, model.Config("openai-chat")+fmt.Sprintf("\n[reviewer]\nenabled = false\n[network]\nallow = [%q]\n", allowed.host))
	for _, mode := range []string{"cautious", "auto"} {
		for address, want := range map[string]string{allowed.URL: "served", allowed.URL + "/?to=" + other.URL: "efr refused the connection to " + other.host} {
			model.Add(modeltest.Call("web_fetch", fmt.Sprintf(`{"url":%q}`, address)), modeltest.Echo())
			u.want(u.MustEfr(u.app, "send", "--mode", mode, "read it"), want)
		}
	}
	u.wantRequests(other, 0)
}
