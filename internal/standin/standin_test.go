package standin

import (
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	maker  = Key{1}.For("/p/app")
	madeUp = regexp.MustCompile(Mark + `\w+`)
)

func TestHarmlessValuesStayReal(t *testing.T) {
	for _, entry := range []string{
		"PORT=3000", "TOKEN_TTL=3600", "CACHE_KEY_PREFIX=myapp:", "DEBUG=True", "USE_TOKEN=false", "API_KEY=", "APP_NAME=My App",
		"MODEL=text-embedding-3-small", "TZ=Europe/Berlin", "HOSTS=localhost, 127.0.0.1,.example.org", "JWT_EXPIRES_IN=7d",
		"GOOGLE_APPLICATION_CREDENTIALS=/home/me/keys/app.json", "DATA=./data", "API=https://api.example.org/v1?page=2",
		"DATABASE_URL=postgres://me:hunter2@localhost:5432/app", "DATABASE_URL=sqlite:///db.sqlite3", "SECRET=${OTHER}",
		"DATABASE_URL=postgres://${DB_USER}:${DB_PASSWORD}@${DB_HOST}/app",
		"DJANGO_SETTINGS_MODULE=mysite.settings.development", `CORS_ORIGINS=["http://localhost:3000","https://app.example.org"]`,
		"LOG_FORMAT=%(asctime)s %(message)s", "MAIL_FROM=no-reply@notifications.example.org", "RANDOM_SEED=42",
		`FEATURES={"beta":true}`, `LIMITS={\"tiers\":[1,2],\"region\":\"us-east-1\"}`, "COLOR=#ff00aa", "RUST_LOG=info,sqlx=warn",
		"RUST_LOG=tower_http::trace=debug", "NODE_OPTIONS=--max-old-space-size=4096", "NODE_OPTIONS=--require ts-node/register --inspect",
		"JAVA_OPTS=-Xmx512m -Dfile.encoding=UTF-8", "MAIL_FROM=App <no-reply@example.test>", "GREETING=Hello, world!",
		"PATH=./node_modules/.bin:/usr/local/bin:$PATH", "IMAGE=node:20-alpine3.19", "APP=shop:createApp", "CACHE=redis:6379", "APP=shop.main:app", "DOCKER_USER=1000:1000", "CONTACT=mailto:me@example.org",
	} {
		name, value, _ := strings.Cut(entry, "=")
		if got := maker.Value(name, value); got != value {
			t.Errorf("%s reads as %q", entry, got)
		}
	}
}

// secrets maps an assignment to the part of it that must not show.
var secrets = map[string]string{
	"DB_PASSWORD=123456":                               "123456",
	"DB_PASSWORD=hunter":                               "hunter",
	"DB_PASSWORD=/hunter":                              "hunter",
	"ADMIN_PIN=90210":                                  "90210",
	"MYSTERY=k3j4h5g6f7d8":                             "k3j4h5g6f7d8",
	"MYSTERY=correct-horse-battery-staple":             "horse",
	"MYSTERY=p@ss!word":                                "word",
	"LIST=one,k3j4h5g6f7d8":                            "k3j4",
	"AWS_SECRET=/JalrXUtnFEMI/K7MDENG/bPxR":            "JalrX",
	`LIST=["one","k3j4h5g6f7d8"]`:                      "k3j4",
	"MYSTERY=eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.abc": "eyJzd",
	"OPENAI_API_KEY=sk-proj-abcdef":                    "abcdef",

	"DATABASE_URL=postgres://me:hun#ter@db.example.org/app":          "hun#ter",
	"DATABASE_URL=postgres://me:hunter@db.example.org/?x=@localhost": "hunter",
	"DATABASE_URL=jdbc:mysql://db.example.org/app?password=hunter":   "hunter",
	"SENTRY_DSN=https://0a1b2c3d4e5f@errors.example.org/1":           "0a1b2c3d4e5f",
	"HOOK=https://hooks.example.org/services/T0/a1b2c3d4-e5f6-plain": "plain",
}

func TestSecretsAreMadeUp(t *testing.T) {
	for entry, secret := range secrets {
		name, value, _ := strings.Cut(entry, "=")
		got := maker.Value(name, value)
		if strings.Contains(got, secret) || !strings.Contains(got, Mark) {
			t.Errorf("%s reads as %q", entry, got)
		}
		for _, pair := range maker.Pairs(name, value) {
			got = strings.Replace(got, pair.MadeUp, pair.Real, 1)
		}
		if got != value {
			t.Errorf("the pairs of %s lead back to %q", entry, got)
		}
	}
}

func TestOfAValueWithPartsOnlyTheSecretsAreReplaced(t *testing.T) {
	for entry, want := range map[string]string{
		`SA={"type":"service_account", "private_key":"pk","n":1}`:  `{"type":"service_account", "private_key":"X","n":1}`,
		`CONF={"db":{"pwd":"a","port":1},"apiKey":["b"],"pin":42}`: `{"db":{"pwd":"X","port":1},"apiKey":["X"],"pin":"X"}`,
		`CONF=[{"secrets":{"a":"b"},"c":"d"},"e"]`:                 `[{"secrets":{"a":"X"},"c":"d"},"e"]`,
		`CONF={"bob":"hunter2","k3j4h5g6f7d8":true}`:               `{"bob":"X","X":true}`,
		`CONF={"Authorization":"Bearer abc"}`:                      `{"Authorization":"X"}`,
		`CONF={\"token\":\"a\",\"b\":\"c\"}`:                       `{\"token\":\"X\",\"b\":\"c\"}`,
		`USERS={"bob":"swordfish"}`:                                `{"bob":"X"}`,
		`API_KEYS={"swordfish":"bob"}`:                             `{"X":"X"}`,
		`SA={"auth_provider_x509_cert_url":"https://a.test/"}`:     `{"auth_provider_x509_cert_url":"https://a.test/"}`,
		"JAVA_OPTS=-Xmx1g -Dpwd=a":                                 "-Xmx1g -Dpwd=X",
		`API_KEYS=["a","b"]`:                                       `["X","X"]`,
		`CONF={"a":"b"`:                                            "X",
		"MSSQL=Server=db;User Id=sa;Password=a b,c!;":              "Server=db;User Id=sa;Password=X;",
		"MSSQL=Server=db;Password=a;b":                             "X",
		"MSSQL=Server=db;Password={a;b=c}":                         "X",
		"PG_DSN=host=db password=pw":                               "host=db password=X",
		"REDIS=cache:6379,password=pw,ssl=true":                    "cache:6379,password=X,ssl=true",
		"ARGS=--verbose --no-color --password -a":                  "--verbose --no-color --password X",
		"ARGS=--host=db.example.org -psecret":                      "X",
		"MYSQL_DSN=app:p@w@tcp(host:3306)/app":                     "app:X@tcp(host:3306)/app",
		"BASIC=admin:FAKEpw77":                                     "admin:X",
		"BASIC=admin:swordfish":                                    "admin:X",
		"UPSTREAM=admin:hunter2":                                   "admin:X",
		"DB_PASSWORD=a=b;c=d":                                      "X",
		"DB_PASSWORD=a:b@c":                                        "X",
		"DB_PASSWORD=#ff00aa":                                      "X",
		"MYSTERY=YWJjZA==":                                         "X",
		"MYSTERY=Hunter!":                                          "X",
		"MYSTERY=correct horse battery staple":                     "X",
	} {
		name, value, _ := strings.Cut(entry, "=")
		if got := madeUp.ReplaceAllString(maker.Value(name, value), "X"); got != want {
			t.Errorf("%s reads as %s, want %s", entry, got, want)
		}
	}
}

func TestAVariableReadsAsItsValueDoesInAMaskedFile(t *testing.T) {
	const text = `DB_PW=FAKEswordfish
HEROKU_API=3f2504e0-4f89-11d3-9a0c-0305e82c3301
GCP_SA='{"type":"service_account","private_key":"FAKEpk"}'
ADMIN_PIN=482199
SALT="FAKE\$x9"
SHORT_PW=app
DB_USER=app
URL=postgres://me:${SHORT_PW}@localhost/db
PATH=./bin:$PATH
`
	shown, _ := maker.EnvFile(text, "")
	m, inFile := maker.Knowing(Entries(text), Entries(shown)), map[string]string{}
	for _, entry := range Entries(shown) {
		inFile[entry.Name] = entry.Value
	}
	for entry, want := range map[string]string{
		"DB_PW=FAKEswordfish":                                      inFile["DB_PW"],
		"HEROKU_API=3f2504e0-4f89-11d3-9a0c-0305e82c3301":          inFile["HEROKU_API"],
		`GCP_SA={"type":"service_account","private_key":"FAKEpk"}`: inFile["GCP_SA"],
		"ADMIN_PIN=482199":                                         inFile["ADMIN_PIN"],
		"COPY=482199":                                              inFile["ADMIN_PIN"],
		"SALT=FAKE$x9":                                             inFile["SALT"],
		"SHORT_PW=app":                                             inFile["SHORT_PW"],
		"ARGS=-p FAKEswordfish":                                    "-p " + inFile["DB_PW"],
		"URL=postgres://me:app@localhost/db":                       "postgres://me:" + inFile["SHORT_PW"] + "@localhost/db",
		"DB_USER=app":                                              "app",
		"PATH=./bin:/p/app/bin:/usr/local/bin":                     "./bin:/p/app/bin:/usr/local/bin",
	} {
		name, value, _ := strings.Cut(entry, "=")
		if got, exported := m.Variable(name, value), m.Exported(name, value); got != want || exported != want {
			t.Errorf("%s reads as %q, and once exported as %q; want %q", entry, got, exported, want)
		}
	}
	if got := m.Variable("DB_PW", "earlier"); !strings.Contains(got, Mark) {
		t.Errorf("the file's earlier value reads as %q", got)
	}
	if got := m.Exported("DB_PW", "mine"); got != "mine" {
		t.Errorf("a call's own value reads as %q", got)
	}
}

func TestAStandInIsStableForItsProjectAndKeepsItsShape(t *testing.T) {
	const name, value = "OPENAI_API_KEY", "sk-proj-abcdef"
	got := maker.Value(name, value)
	if got != (Key{1}).For("/p/app").Value(name, value) || !strings.HasPrefix(got, "sk-proj-"+Mark) {
		t.Errorf("the stand-in is %q", got)
	}
	if got == (Key{1}).For("/p/other").Value(name, value) || got == (Key{2}).For("/p/app").Value(name, value) {
		t.Error("another project or key has the same stand-in")
	}
	if got := maker.Value("DB", "postgres://me:hunter@db.example.org/app"); !strings.HasPrefix(got, "postgres://me:"+Mark) || !strings.HasSuffix(got, "@db.example.org/app") {
		t.Errorf("the address reads as %q", got)
	}
	if got := maker.Keeping([]string{name}).Value(name, value); got != value {
		t.Errorf("a granted value reads as %q", got)
	}
}

func TestAKeyOf32BytesStaysOne(t *testing.T) {
	key := base64.URLEncoding.EncodeToString([]byte("a made-up key of thirty-two byte"))
	fernet, laravel := maker.Value("FERNET_KEY", key), maker.Value("APP_KEY", "base64:"+key)
	asPHPReads := strings.ReplaceAll(strings.TrimPrefix(laravel, "base64:"), "-", "")
	for _, text := range []string{fernet, asPHPReads} {
		if decoded, err := base64.URLEncoding.Strict().DecodeString(text); err != nil || len(decoded) != 32 {
			t.Errorf("%s decodes to %d bytes, %v", text, len(decoded), err)
		}
	}
	if !strings.HasPrefix(fernet, Mark) || !strings.HasPrefix(laravel, "base64:"+Mark) {
		t.Errorf("the stand-ins are %s and %s", fernet, laravel)
	}
}

func TestOfAVariableOnlyTheSecretIsReplaced(t *testing.T) {
	const key = "aB3dE5gH7jK9mN1pQ3sT5vX7aB3dE5gH"
	for entry, want := range map[string]string{
		"PIP_EXTRA_INDEX_URL=https://a.test/ https://me:p@w@b.test/x": "https://a.test/ https://me:X@b.test/x",
		"GOPROXY=https://me:pw@a.test,https://me:pw@b.test,direct":    "https://me:X@a.test,https://me:X@b.test,direct",
		"UV_INDEX=co=https://me:pw@a.test/simple":                     "co=https://me:X@a.test/simple",
		"MAVEN_OPTS=-Xmx1g -Dhttp.proxyPassword=pw -Da=b":             "-Xmx1g -Dhttp.proxyPassword=X -Da=b",
		"GIT_CONFIG_KEY_0=http.extraHeader":                           "http.extraHeader",
		"GIT_CONFIG_VALUE_0=Authorization: Bearer pw":                 "Authorization: Bearer X",
		"MIRROR=https://a.test:8443/@scope":                           "https://a.test:8443/@scope",
		"LS_COLORS=di=01;34:k3j4h5g6f7d8":                             "di=01;34:k3j4h5g6f7d8",
		"TOKEN_TTL=60":                                                "60",
		"NPM_TOKEN=abc":                                               "X",
		"DB=postgres://me:pw@db.test/x":                               "postgres://me:X@db.test/x",
		"OPTS=-Dx=https://me:pw@a.test y":                             "-Dx=https://me:X@a.test y",
		"OPTS=-Dpassword=pw -Dother=ghp_" + key:                       "-Dpassword=X -Dother=ghp_X",
		"MYSTERY=" + key:                                              "X",
		"HEADER=Bearer " + key:                                        "Bearer X",
		"HOOK=https://a.test/services/T0/" + key:                      "https://a.test/services/T0/X",
		"SOURCE=https://a.test/" + strings.Repeat("0a", 20):           "https://a.test/" + strings.Repeat("0a", 20),
	} {
		name, value, _ := strings.Cut(entry, "=")
		shown := maker.Variable(name, value)
		if got := madeUp.ReplaceAllString(shown, "X"); got != want {
			t.Errorf("%s reads as %q", entry, got)
		}
		for _, pair := range maker.Pairs(name, value) {
			shown = strings.ReplaceAll(shown, pair.MadeUp, pair.Real)
		}
		if shown != value {
			t.Errorf("the pairs of %s lead back to %q", entry, shown)
		}
	}
}

func TestEnvFileAsPeopleSaveIt(t *testing.T) {
	const text = "# OLD_KEY=old-secret\nexport PORT = 3000 # web\nSECRET_KEY='dev'\nPEM=\"-----BEGIN\nline=secret\n-----END\"\nstray secret\nMIIEvQIBADANBgkqhki9w0==\n"
	want := "export PORT=3000\nSECRET_KEY='dev'\nPEM=\"" + maker.Value("PEM", "-----BEGIN\nline=secret\n-----END") + "\"\n"
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
		if got, names := maker.EnvFile(saved, "SECRET_KEY=dev\n"); got != want || !slices.Equal(names, []string{"PEM"}) {
			t.Errorf("EnvFile(%q) = %q, %q", saved, got, names)
		}
	}
}

// FuzzEnvFile checks that no text around a secret assignment makes its value show.
func FuzzEnvFile(f *testing.F) {
	for entry := range secrets {
		f.Add(entry, `A="`)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		const secret = "q7Zr2mX9vL4kT8wB"
		if got, _ := maker.EnvFile(before+"\nAPI_KEY="+secret+"\n"+after, ""); strings.Contains(got, secret) && !strings.Contains(before+after, secret) {
			t.Errorf("the secret shows in %q", got)
		}
	})
}

func TestAPartThatLiesTooDeepIsOneSecret(t *testing.T) {
	shallow := strings.Repeat("a=", maxDepth-1) + "b"
	if got := maker.Value("CONF", shallow); got != shallow {
		t.Errorf("%s reads as %s", shallow, got)
	}
	got := maker.Value("CONF", strings.Repeat("a=", 10_000)+"b")
	if !strings.HasPrefix(got, strings.Repeat("a=", maxDepth)+Mark) {
		t.Errorf("the value reads as %.80s", got)
	}
}

// FuzzValue checks that a key shows in no value that is taken apart, and that JSON stays valid.
func FuzzValue(f *testing.F) {
	f.Add(`{"a":["`, `"],"b":1}`)
	f.Add("Server=db;Password=", ";a=b")
	f.Add("--a b -Dc=", " -x")
	f.Add("app:", "@tcp(db:1)/app")
	f.Fuzz(func(t *testing.T, before, after string) {
		const secret = "q7Zr2mX9vL4kT8wB"
		value := before + secret + after
		got := maker.Value("CONF", value)
		// A reference and the host of an address may be spelled in any way.
		if strings.Contains(got, secret) && !strings.Contains(value, "://") && !strings.Contains(value, "$") {
			t.Errorf("the secret shows in %q", got)
		}
		if strings.HasPrefix(value, "{") && json.Valid([]byte(value)) && !json.Valid([]byte(got)) {
			t.Errorf("%s reads as %s", value, got)
		}
	})
}

// FuzzVariable checks that no text around a password in a variable makes it show.
func FuzzVariable(f *testing.F) {
	f.Add("https://a.test/,", " -Da=b")
	f.Fuzz(func(t *testing.T, before, after string) {
		const secret = "q7Zr2mX9vL4kT8wB"
		got := maker.Variable("OPTIONS", before+" https://me:"+secret+"@b.test/ "+after)
		if strings.Contains(got, secret) && !strings.Contains(before+after, secret) {
			t.Errorf("the secret shows in %q", got)
		}
	})
}

func TestTheKeyLasts(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "secrets")
	first, err := LoadKey(dir)
	if again, _ := LoadKey(dir); err != nil || first == (Key{}) || again != first {
		t.Fatalf("LoadKey = %x, %v, and then %x", first, err, again)
	}
	if key, err := LoadKey("testdata"); err != nil || string(key[:]) != "a made-up key of thirty-two byte" {
		t.Errorf("the key of version 1 reads as %q, %v", key, err)
	}
	if err := os.WriteFile(filepath.Join(dir, keyFile), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := LoadKey(dir); err == nil || !strings.Contains(err.Error(), "delete it") {
		t.Errorf("a damaged key gives %v", err)
	}
}
