package model

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/efr-dev/efr/internal/config"
)

func newSetup(t *testing.T, toml string, env ...string) Setup {
	t.Helper()
	cfg, err := config.Parse("config.toml", toml)
	if err != nil {
		t.Fatal(err)
	}
	paths := config.Paths{Data: t.TempDir()}
	if err := os.Mkdir(paths.Secrets(), 0o700); err != nil {
		t.Fatal(err)
	}
	return Setup{Config: cfg, Paths: paths, Env: env}
}

func resolved(s Setup, provider, name string) string {
	e, err := s.Resolve(provider, name)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%s %s %s %s key=%s %d", e.Provider, e.Name, e.API, e.BaseURL, e.Key, e.Context)
}

func TestResolve(t *testing.T) {
	const (
		both  = "OPENAI_API_KEY=O ANTHROPIC_API_KEY=A"
		table = "[providers.local]\nbase_url = 'http://local.test/v1/'\n"
		local = "[model]\nprovider = 'local'\nname = 'qwen3:8b'\ncontext_tokens = 8000\n" + table
	)
	cases := []struct{ toml, env, provider, name, want string }{
		{"", "", "", "", "no model is set up; run efr login"},
		{"", "OPENAI_API_KEY=", "", "", "no model is set up"},
		{"", both, "", "", "openai gpt-6.2-sol openai-responses https://api.openai.com/v1 key=O 922000"},
		{"", "ANTHROPIC_API_KEY=A\r", "", "", "anthropic https://api.anthropic.com key=A 1000000"},
		{"", both, "", "claude-x", "anthropic claude-x anthropic https://api.anthropic.com key=A"},
		{"", both + " OPENAI_BASE_URL=http://gw.test/v1", "", "", "openai-responses http://gw.test/v1 key=O"},
		{"", both + " OPENAI_BASE_URL=https://api.openai.com/v1/", "", "", "openai-responses"},
		{"", both + " ANTHROPIC_BASE_URL=http://gw.test", "anthropic", "", "http://gw.test key=A"},
		{"", both + " OPENAI_BASE_URL=gw.test:80", "", "", "OPENAI_BASE_URL is not an http or https address"},
		{"", "OPENAI_API_KEY=O", "anthropic", "", "there is no key for anthropic; set ANTHROPIC_API_KEY, or run efr login anthropic"},
		{"", "OPENAI_API_KEY=“O”", "", "", "the key from OPENAI_API_KEY is not one word of ASCII"},
		{"", both, "ollama", "", "no model of ollama is chosen; efr models"},
		{"", both, "nope", "x", `no provider is called "nope"; the choices are anthropic, deepseek, gemini, ollama, openai`},
		{"[providers.openai]\napi = 'openai-responses'", both + " OPENAI_BASE_URL=http://gw.test", "", "", "openai-responses http://gw.test key=O"},
		{local, both + " OPENAI_BASE_URL=http://gw.test", "", "", "local qwen3:8b openai-chat http://local.test/v1 key= 8000"},
		{local, both, "", "openai/gpt-oss", "local openai/gpt-oss openai-chat http://local.test/v1 key= 128000"},
		{local, both, "", "anthropic:claude-x", "anthropic claude-x anthropic https://api.anthropic.com key=A 128000"},
		{local, both, "openai", "", "openai gpt-6.2-sol "},
		{local + "api_key_env = 'MINE'", both + " MINE=M", "", "", "http://local.test/v1 key=M"},
		{"", "ANTHROPIC_AUTH_TOKEN=T ANTHROPIC_BASE_URL=http://gw.test ANTHROPIC_MODEL=team-model", "", "", "anthropic team-model "},
		{"", "ANTHROPIC_AUTH_TOKEN=T", "", "", "anthropic https://api.anthropic.com key=T"},
		{"", "ANTHROPIC_API_KEY=A ANTHROPIC_AUTH_TOKEN=T", "", "", "https://api.anthropic.com key=A"},
		{"", "ANTHROPIC_API_KEY=A ANTHROPIC_AUTH_TOKEN=T ANTHROPIC_BASE_URL=http://gw.test/a/?v=1", "", "", "http://gw.test/a key=T"},
		{table + "headers = { X-Team = '${TEAM}' }", "", "", "x", "providers.local.headers: "},
		{table, "", "", "eu.anthropic.claude-haiku-4-5-20251001-v1:0", "key= 200000"},
		{table, both, "", "x", "local x openai-chat"},
	}
	for _, c := range cases {
		if got := resolved(newSetup(t, c.toml, strings.Split(c.env, " ")...), c.provider, c.name); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestAStoredKeyGoesOnlyToItsServer(t *testing.T) {
	s := newSetup(t, "")
	server, _ := s.Address("anthropic")
	server.Key = "S"
	if err := SaveKey(s.Paths, server); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(keyFile(s.Paths, "anthropic")); err != nil || info.Mode() != 0o600 {
		t.Errorf("the key file is %v, %v", info, err)
	}
	for env, want := range map[string]string{
		"":                                  "https://api.anthropic.com key=S",
		"ANTHROPIC_API_KEY=T":               "key=T",
		"ANTHROPIC_BASE_URL=http://gw.test": "does not send it to http://gw.test",
		"ANTHROPIC_BASE_URL=http://api.anthropic.com": "does not send it",
	} {
		s.Env = []string{env}
		if got := resolved(s, "", ""); !strings.Contains(got, want) {
			t.Errorf("with %q: got %q, want %q", env, got, want)
		}
	}
}

func TestKeyFiles(t *testing.T) {
	for text, want := range map[string]string{
		`{"version":1,"origin":"https://api.openai.com","key":"K"}`: "key=K",
		`{"version":2,"key":{}}`:                                    "has format 2, from a newer efr",
		`{"version":1,"ori`:                                         "is damaged; run efr login openai",
	} {
		s := newSetup(t, "")
		if err := os.WriteFile(keyFile(s.Paths, "openai"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := resolved(s, "", ""); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestWithoutKeys(t *testing.T) {
	s := newSetup(t, "[providers.a]\nbase_url = 'http://a.test'\napi_key_env = 'MINE'", "MINE=1", "MINE2=2", "OPENAI_API_KEY=3", "ANTHROPIC_API_KEY=4")
	if got := WithoutKeys(s.Config, s.Env); !slices.Equal(got, []string{"MINE2=2"}) || len(s.Env) != 4 {
		t.Errorf("got %q from %q", got, s.Env)
	}
}
