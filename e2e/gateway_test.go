package e2e

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

func TestAGatewayWithATokenAQueryAndItsOwnAuthority(t *testing.T) {
	t.Parallel()
	home, server := rig.NewHome(t), modeltest.Start(t)
	behind, err := url.Parse(strings.TrimSuffix(server.URL, "/v1"))
	rig.Must(t, err)
	gateway := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("X-Query", r.URL.RawQuery)
		httputil.NewSingleHostReverseProxy(behind).ServeHTTP(w, r)
	}))
	gateway.Config.ErrorLog = log.New(io.Discard, "", 0) // of the handshake that is meant to fail
	gateway.StartTLS()
	defer gateway.Close()
	home.Config("[providers.anthropic]\nheaders = { X-Team = 'team ${TEAM}' }")
	home.Env = append(home.Env, "ANTHROPIC_AUTH_TOKEN=made-up-token", "ANTHROPIC_API_KEY=made-up-key", "TEAM=made-up-team",
		"ANTHROPIC_BASE_URL="+gateway.URL+"/?api-version=1")
	wantParts(t, home.Efr("", "send", "hello").Stderr, "unknown authority", "NODE_EXTRA_CA_CERTS")

	home.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: gateway.Certificate().Raw})))
	home.Env = append(home.Env, "NODE_EXTRA_CA_CERTS="+home.Path("ca.pem"))
	server.Add(modeltest.Shell("echo \"[$TEAM$ANTHROPIC_AUTH_TOKEN]\""), modeltest.Say("through"))
	wantParts(t, home.MustEfr("", "send", "--model", "us.anthropic.claude-haiku-4-5-20251001-v1:0", "hello"), "through")
	sent := lastRequest(server)
	var headers strings.Builder
	rig.Must(t, sent.Header.Write(&headers))
	wantParts(t, headers.String(), "Authorization: Bearer made-up-token", "X-Team: team made-up-team", "X-Query: api-version=1", "!made-up-key")
	wantParts(t, string(sent.Body), `"max_tokens":64000`, "!made-up-t")
}

func TestAKeyCommandRunsAgainOnlyWhenItsKeyIsRefused(t *testing.T) {
	t.Parallel()
	home, server := rig.NewHome(t), modeltest.Start(t)
	home.Write("key.sh", "echo >>~/runs; echo made-up-key-$(wc -l <~/runs)\n")
	home.Config(server.Config("openai-chat") + "api_key_command = ['sh', '~/key.sh']")
	server.Add(modeltest.Say("one"), modeltest.Fail(401, "expired"), modeltest.Say("two"))
	home.MustEfr("", "send", "first")
	wantParts(t, home.MustEfr("", "send", "second"), "two")
	var keys []string
	for _, request := range server.Requests() {
		keys = append(keys, strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer made-up-key-"))
	}
	if got := strings.Join(keys, " "); got != "1 1 2" {
		t.Errorf("the keys were %q", got)
	}

	home.Write("key.sh", "echo the vault is locked >&2; exit 2\n")
	server.Add(modeltest.Fail(401, "expired"))
	wantParts(t, home.Efr("", "send", "third").Stderr, "api_key_command failed: exit status 2 the vault is locked")
}
