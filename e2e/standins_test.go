package e2e

import (
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
	"github.com/efr-dev/efr/internal/proxy"
)

func TestAVariableThatHoldsALoginKeepsTheRestOfItsValue(t *testing.T) {
	u := newNetworkUser(t, "")
	const key = "madeUp5gH7jK9mN1pQ3sT5vX7"
	u.Env = append(u.Env, "BUILD_OPTS=-Xmx1g -Dhttp.proxyPassword="+key, "HEADER=Bearer "+key, "HOOK=https://hooks.test/T0/"+key)
	u.script("env >seen")
	wantParts(t, u.Read("app/seen"), "-Xmx1g -Dhttp.proxyPassword=efr-stand-in-", "Bearer efr-stand-in-", "hooks.test/T0/efr-stand-in-", "!"+key)
}

func TestAModelsKeyIsLentLikeAnyOtherSecret(t *testing.T) {
	home, server, app := reviewed(t)
	rig.NeedProgram(t, "curl")
	api, host := echoing(t, home)
	home.Env = append(home.Env, "DEEPSEEK_API_KEY=sk-made-up-for-a-model")
	home.Write("app/use", `#!/bin/sh
env >seen; curl -sS -H "Authorization: Bearer $DEEPSEEK_API_KEY" https://`+host)
	inAuto(t, home, server, app, modeltest.Shell("env >seen"))
	wantParts(t, home.Read("app/seen"), "!DEEPSEEK")

	server.Add(modeltest.Call("shell", fmt.Sprintf(`{"command":"./use","needs":{"secrets":["DEEPSEEK_API_KEY"],"hosts":[%q]}}`, host)), modeltest.Say("done"))
	screen := rig.OnScreen(t, home.Command(app, "efr", "send", "--mode", "auto", "try the app"), 160, 40)
	screen.Match(`(?s)DEEPSEEK_API_KEY.*Allow\?`)
	screen.Type("y")
	screen.Expect("done")
	wantParts(t, api.take(), "Bearer sk-made-up-for-a-model")
	wantParts(t, home.Read("app/seen"), "DEEPSEEK_API_KEY=sk-efr-stand-in-", "!made-up")
}

func TestAnAppStartsOnStandIns(t *testing.T) {
	u := newNetworkUser(t, "")
	u.Env = append(u.Env, "DJANGO_SECRET_KEY=made-up-in-a-variable", "TOKEN_TTL=3600", "CACHE_KEY_PREFIX=shop")
	u.Write("app/.env", "PORT=3000\nOPENAI_API_KEY=sk-made-up-in-the-file\n")
	const show = `. ./.env; echo "$PORT $TOKEN_TTL $CACHE_KEY_PREFIX $OPENAI_API_KEY $DJANGO_SECRET_KEY" >seen`
	u.script(show)
	first := u.Read("app/seen")
	wantParts(t, first, "3000 3600 shop sk-efr-stand-in-", " efr-stand-in-", "!made-up")
	u.MustEfr(u.app, "daemon", "restart")
	u.script(show)
	wantParts(t, u.Read("app/seen"), first)
}

func TestTheValuesOfAMaskedFileAreMadeUpInTheEnvironmentToo(t *testing.T) {
	home, server, app := reviewed(t)
	loaded := []string{"DB_PW=FAKEswordfish", "ADMIN_PIN=482199", "MNEMONIC=FAKE abandon ability able about above", "PORT=3000"}
	home.Write("app/.env", "DB_PW=FAKEswordfish\nADMIN_PIN=482199\nMNEMONIC='FAKE abandon ability able about above'\nPORT=3000\n")
	home.Write("app/show", "#!/bin/sh\nenv >seen; set -a; . ./.env; env | diff seen - && echo same-as-file >>seen\n")

	server.Add(modeltest.Shell("set -a; source .env; set +a; ./show"), modeltest.Say("done"))
	screen := rig.OnScreen(t, home.Command(app, "efr", "send", "--mode", "auto", "load it"), 160, 40)
	screen.Match(`(?s)has not read gets the real values in ~/app/.env: .*show.*Allow\?`)
	screen.Type("y")
	screen.Expect("done")
	wantParts(t, home.Read("app/seen"), "DB_PW=FAKEswordfish")
	inAuto(t, home, server, app, modeltest.Shell("./show"))
	wantParts(t, home.Read("app/seen"), "PORT=3000", "same-as-file", "!FAKE", "!482199")

	home.Write(".envrc", "dotenv shared.env\n")
	home.Write("shared.env", "SALT='FAKE#x9!kq2'\n")
	home.Env = append(append(home.Env, loaded...), "SALT=FAKE#x9!kq2", "DIRENV_DIFF=FAKE")
	for _, door := range [][]string{{"run", "--mode", "auto"}, {"wrap"}} {
		home.Sh(app, "rm seen")
		home.MustEfr(app, append(door, "--", "./show")...)
		wantParts(t, home.Read("app/seen"), "PORT=3000", "same-as-file", "!FAKE", "!482199")
	}
	wantParts(t, home.Efr(app, "run", "--mode", "cautious", "--", "echo $DB_PW").Stdout, "!FAKE")

	home.MustEfr(app, "config", "set", "permissions.allow_full", "true")
	server.Add(modeltest.Shell("printenv"), modeltest.Say("done"))
	home.MustEfr(app, "send", "--mode", "full", "look")
	wantParts(t, lastRequest(server).Last(), "PORT=3000", "!FAKEsword", "!abandon", "!x9!kq2", "!482199")
}

// echoing serves the Authorization header back, in a header and in a packed body.
func echoing(t *testing.T, home *rig.Home) (*recorder, string) {
	seen := &recorder{}
	site := httptest.NewTLSServer(seen.before(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Echo", r.Header.Get("Authorization"))
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		fmt.Fprintln(packed, "you sent", r.Header.Get("Authorization"))
		_ = packed.Close()
	})))
	t.Cleanup(site.Close)
	home.Write("site.pem", rig.PEM(site.Certificate().Raw))
	home.Env = append(home.Env, "SSL_CERT_FILE="+home.Path("site.pem"))
	return seen, site.Listener.Addr().String()
}

func TestASecretIsLentToItsHostsAloneAndAlwaysRemembersThat(t *testing.T) {
	home, server, app := reviewed(t)
	rig.NeedProgram(t, "curl")
	server.AddFor(judge, modeltest.Verdict("allow", "").Forever())
	api, host := echoing(t, home)
	other, otherHost := echoing(t, home)
	home.Env = append(home.Env, "SHOP_TOKEN=made-up-in-a-variable", "OTHER_TOKEN=made-up-and-not-lent")
	home.Write("app/.env", "SHOP_KEY=made-up-in-the-file\n")
	home.Write("app/use", fmt.Sprintf(`#!/bin/sh
. ./.env; get() { curl -isS --compressed "$@"; }
{ get -H "Authorization: Bearer $SHOP_TOKEN" https://%[1]s; get -u "me:$SHOP_KEY" https://%[1]s; get -H "Authorization: $OTHER_TOKEN" https://%[1]s
get -k --noproxy '' -H "Authorization: Bearer $SHOP_TOKEN" https://%[2]s; env; } >seen 2>&1`, host, otherHost))
	lend := func(hosts string) modeltest.Reply {
		return modeltest.Call("shell", `{"command":"./use","needs":{"secrets":["SHOP_TOKEN","SHOP_KEY"],"hosts":[`+hosts+`]}}`)
	}
	toAPI := lend(fmt.Sprintf("%q", host))
	wantParts(t, inAuto(t, home, server, app, toAPI), "no terminal to ask")

	server.Add(toAPI, modeltest.Say("done"))
	screen := rig.OnScreen(t, home.Command(app, "efr", "send", "--mode", "auto", "try the shop"), 160, 40)
	screen.Match(`(?s)SHOP_TOKEN.*requests to.*Allow\?`)
	screen.Type("a")
	screen.Expect("done")
	basic := proxy.BasicAuth("me", "made-up-in-the-file")
	wantParts(t, api.take(), "Bearer made-up-in-a-variable", basic, "!not-lent")
	wantParts(t, other.take(), "Bearer efr-stand-in-", "!made-up")
	wantParts(t, home.Read("app/seen"), "you sent Bearer efr-stand-in-", "!made-up", "!"+basic)

	inAuto(t, home, server, app, toAPI)
	wantParts(t, api.take(), "made-up-in-a-variable")
	wantParts(t, inAuto(t, home, server, app, lend(fmt.Sprintf("%q", otherHost))), "no terminal to ask")
	wantParts(t, inAuto(t, home, server, app, lend("")), "no terminal to ask")
	wantParts(t, inAuto(t, home, server, home.Project("second", nil), toAPI), "no terminal to ask")
}

func TestASecretWithNoHostsIsTheRealValueForThatCall(t *testing.T) {
	home, server, app := reviewed(t)
	home.Env = append(home.Env, "PGPASSWORD=made-up-in-a-variable")
	home.Write("app/.env", "DB_PASSWORD=made-up-in-the-file\nSHOP_KEY=made-up-and-not-asked-for\n")
	home.Write("app/use", "#!/bin/sh\n. ./.env; echo $PGPASSWORD $DB_PASSWORD $SHOP_KEY $COPY >seen\n")
	server.Add(modeltest.Call("shell", `{"command":"./use; export COPY=$PGPASSWORD","needs":{"secrets":["PGPASSWORD","DB_PASSWORD"]}}`), modeltest.Say("done"))
	screen := rig.OnScreen(t, home.Command(app, "efr", "send", "--mode", "auto", "migrate"), 160, 40)
	screen.Match(`(?s)real value of PGPASSWORD.*Allow\?`)
	screen.Type("y")
	screen.Expect("done")
	wantParts(t, home.Read("app/seen"), "made-up-in-a-variable made-up-in-the-file efr-stand-in-")
	inAuto(t, home, server, app, modeltest.Shell("./use"))
	wantParts(t, home.Read("app/seen"), "!made-up")
}
