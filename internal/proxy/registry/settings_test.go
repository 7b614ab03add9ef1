package registry

import (
	"encoding/base64"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/efr-dev/efr/internal/proxy"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/spawn"
)

var (
	basic    = proxy.BasicAuth("me", "made-up")
	inBase64 = base64.StdEncoding.EncodeToString([]byte("made-up"))
)

// settingsCases each give the login for https://m.test/repo/x, and a part of what the sandbox reads of the file.
var settingsCases = []struct{ file, text, env, login, shown string }{
	{".npmrc", "registry = https://m.test/repo/\n//m.test/repo/:_authToken=made-up\nignore-scripts=true\n", "", "Bearer made-up", "registry=https://m.test/repo/\nignore-scripts=true\n"},
	{".npmrc", "@a:registry=\"https://m.test/\"\n//m.test/:_authToken=${T}\n", "T=made-up", "Bearer made-up", "@a:registry=https://m.test/\n"},
	{".npmrc", "//m.test/:username=me\n//m.test/:_password=\"" + inBase64 + "\"\n; _authToken=made-up\n", "", basic, ""},
	{".npmrc", "registry=https://m.test/repo\n_auth=" + basic[6:] + "\nhttps-proxy=http://me:made-up@p.test\n", "", basic, "registry="},
	{".npmrc", "registry=https://me:made-up@m.test/repo/?t=made-up\n", "", basic, "registry=https://m.test/repo/\n"},
	{".npmrc", "fund=false\n", "npm_config_//m.test/:_authToken=made-up", "Bearer made-up", "fund=false"},
	{".npmrc", "//m.test/other/:_authToken=made-up\n//m.test:8443/:_authToken=made-up\n//m.test/re:_authToken=made-up\n", "", "", ""},
	{".yarnrc", "registry \"https://m.test/\"\n\"//m.test/:_authToken\" made-up\n", "", "Bearer made-up", "registry \"https://m.test/\"\n"},
	{".yarnrc.yml", "npmRegistryServer: \"https://m.test\"\nnpmAuthToken: \"${T:-made-up}\"\nnpmAlwaysAuth: true\n", "", "Bearer made-up", "npmRegistryServer: https://m.test\n"},
	{".yarnrc.yml", "npmScopes:\n  a:\n    npmRegistryServer: https://m.test/repo\n    npmAuthIdent: me:made-up\n", "", basic, "npmRegistryServer: https://m.test/repo"},
	{".yarnrc.yml", "npmRegistries:\n  //m.test:\n    npmAuthToken: made-up\n", "", "Bearer made-up", "//m.test"},
	{".config/pnpm/auth.ini", "//m.test/:_authToken=made-up\n", "", "Bearer made-up", ""},
	{".config/pip/pip.conf", "[global]\nextra-index-url =\n    https://a.test/\n    https://me:made-up@m.test/repo\n", "", basic, "extra-index-url = https://a.test/ https://m.test/repo\n"},
	{".pip/pip.conf", "[global]\ntimeout: 5\n", "PIP_INDEX_URL=https://me:made-up@m.test/repo", basic, "[global]\ntimeout = 5\n"},
	{".pip/pip.conf", "[global]\nindex-url = https://me:made-up/1@m.test/repo\n", "", "", "https://m.test/repo"},
	{".config/uv/uv.toml", "[[index]]\nurl = 'https://me:made-up@m.test/repo'\ndefault = true\n", "", basic, "url = 'https://m.test/repo'"},
	{".config/uv/uv.toml", "[[index]]\nname = 'my-co'\nurl = 'https://m.test/repo'\n", "UV_INDEX_MY_CO_USERNAME=me UV_INDEX_MY_CO_PASSWORD=made-up", basic, "my-co"},
	{".local/share/uv/credentials/credentials.toml", "[[credential]]\nservice = 'https://m.test/'\nusername = 'me'\npassword = 'made-up'\n", "", basic, ""},
	{".cargo/config.toml", "[registries.co]\nindex = 'sparse+https://m.test/repo/'\ntoken = 'made-up'\n[registry]\ntoken = 'made-up'\n", "", "made-up", "token = 'efr-stand-in-"},
	{".cargo/credentials.toml", "[registries.my-co]\ntoken = 'made-up'\n", "CARGO_REGISTRIES_MY_CO_INDEX=sparse+https://m.test/", "made-up", "token = 'efr-stand-in-"},
	{".m2/settings.xml", `<settings><!-- made-up --><proxies><proxy><password>made-up</password></proxy></proxies><profiles><profile><properties>
		<gpg.passphrase>made-up</gpg.passphrase><skipITs>true</skipITs></properties></profile></profiles></settings>`, "", "", "<properties><skipITs>true</skipITs></properties>"},
	{".npmrc", "ignore-scripts\nsave-exact = true\n[oops\n", "", "", "ignore-scripts=true\nsave-exact=true\n"},
	{".config/go/env", "GOPROXY=https://me:made-up@m.test/repo,direct\n", "", basic, "GOPROXY=https://m.test/repo,direct\n"},
	{".m2/settings.xml", `<?xml version="1.0" encoding="ISO-8859-1"?><settings xmlns="urn:x"><servers><server><id>m</id><username>me</username>
		<password>${env.T}</password></server><server><id>deploy</id><password>made-up-too</password></server></servers>
		<mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf><url>https://m.test/repo</url></mirror></mirrors></settings>`,
		"T=made-up", basic, "<settings><mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf><url>https://m.test/repo</url></mirror></mirrors>"},
}

func settingsOf(t *testing.T, file, text, env string, writable ...string) (Settings, string) {
	home := safepath.Resolve(t.TempDir())
	path := filepath.Join(home, file)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	for i := range writable {
		writable[i] = filepath.Join(home, writable[i])
	}
	settings := ReadSettings(append(strings.Fields(env), "HOME="+home), spawn.Distrusting(home, writable...))
	return settings, string(settings.StandIns[path])
}

func TestLoginsAreTakenOutOfSettingsAndKept(t *testing.T) {
	for _, c := range settingsCases {
		for _, text := range []string{c.text, "\ufeff" + strings.ReplaceAll(c.text, "\n", "\r\n")} {
			settings, shown := settingsOf(t, c.file, text, c.env)
			login, _ := proxy.LoginFor(settings.Logins, must(http.NewRequest(http.MethodGet, "https://m.test/repo/x", nil)))
			if login.Value != c.login {
				t.Errorf("%s with %q gives the login %q, want %q", c.file, text, login.Value, c.login)
			}
			if !strings.Contains(shown, c.shown) || strings.Contains(shown, "made-up") || strings.Contains(shown, inBase64) || strings.Contains(shown, basic[6:]) {
				t.Errorf("%s with %q stands in as %q", c.file, text, shown)
			}
		}
	}
}

func TestAFileThatACallCanWriteLendsNothing(t *testing.T) {
	settings, shown := settingsOf(t, ".config/pnpm/rc", "//m.test/:_authToken=${T}\ncafile=/x\nfund=false\n", "T=made-up", ".config")
	if len(settings.Logins) > 0 || slices.Contains(settings.CAFiles, "/x") || shown != "fund=false\n" {
		t.Errorf("the settings are %+v", settings)
	}
}

func TestALoginGoesInPlainTextOnlyWhereTheUserSendsItSo(t *testing.T) {
	for registry, want := range map[string]bool{"http://m.test:81/": true, "https://m.test:81/": false} {
		settings, _ := settingsOf(t, ".npmrc", "registry="+registry+"\n//m.test:81/:_authToken=made-up\n", "")
		if _, got := proxy.LoginFor(settings.Logins, must(http.NewRequest(http.MethodGet, "http://m.test:81/x", nil))); got != want {
			t.Errorf("with the registry %s, plain HTTP gets the login: %v", registry, got)
		}
	}
}

func TestCertificateSettingsAreEfrdsToFollow(t *testing.T) {
	settings, shown := settingsOf(t, ".npmrc", "registry=https://m.test/\ncafile=/certs/co.pem\nstrict-ssl=false\n", "PIP_TRUSTED_HOST=p.test")
	if !slices.Contains(settings.CAFiles, "/certs/co.pem") || !slices.Contains(settings.Variables, npmTrustsBundle) || strings.Contains(shown, "cafile") ||
		!slices.Contains(settings.Unverified, "m.test:443") || !slices.Contains(settings.Unverified, "p.test") {
		t.Errorf("the settings are %+v", settings)
	}
}

func TestAToolsOwnProxyIsKeptForThatTool(t *testing.T) {
	for file, text := range map[string]string{
		".npmrc":               "https-proxy=http://me:made-up@p.test:81\nproxy=http://other.test\n",
		".yarnrc.yml":          "httpsProxy: http://me:made-up@p.test:81\n",
		".config/pip/pip.conf": "[global]\nproxy = http://me:made-up@p.test:81\n",
		".cargo/config.toml":   "[http]\nproxy = 'http://me:made-up@p.test:81'\n",
		".m2/settings.xml": `<settings><proxies><proxy><active>false</active><host>other.test</host></proxy>
			<proxy><host>p.test</host><port>81</port><username>me</username><password>made-up</password></proxy></proxies></settings>`,
	} {
		settings, shown := settingsOf(t, file, text, "")
		if len(settings.Proxies) != 1 || settings.Proxies[0].Address != "http://me:made-up@p.test:81" || strings.Contains(shown, "p.test") {
			t.Errorf("%s gives the proxies %v, and reads as %q", file, settings.Proxies, shown)
		}
	}
}

func TestALoginOfTheNetrcIsForTheRegistrysPath(t *testing.T) {
	settings, _ := settingsOf(t, ".netrc", "machine m.test login me password made-up\n", "PIP_INDEX_URL=https://m.test/repo/simple")
	if len(settings.Logins) != 1 || settings.Logins[0].Path != "/repo/simple" || settings.Logins[0].Value != basic {
		t.Errorf("the logins are %+v", settings.Logins)
	}
}

// FuzzSettings checks that no format fails on any text, and that no line around a token makes it show.
func FuzzSettings(f *testing.F) {
	for _, c := range settingsCases {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, format := range formats {
			r := newReader(nil)
			format.read(r, text)
			if format.finish != nil {
				format.finish(r)
			}
		}
		const token = "q7Zr2mX9vL4kT8wB"
		if shown, _ := WithoutLogins(".npmrc", text+"\n//m.test/:_authToken="+token+"\n"+text); strings.Contains(shown, token) && !strings.Contains(text, token) {
			t.Errorf("the token shows in %q", shown)
		}
	})
}
