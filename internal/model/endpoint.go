package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/proxy"
)

// ErrNoModel is the error of a prompt when nothing chooses a provider.
var ErrNoModel = errors.New("no model is set up; run efr login openai or efr login anthropic, or set OPENAI_API_KEY or ANTHROPIC_API_KEY " +
	"(or the key of OpenRouter, Gemini or DeepSeek); " +
	"for a model on this machine, run efr config set model.provider ollama and then efr models")

// Setup is all that decides which models there are.
type Setup struct {
	Config *config.Config
	Paths  config.Paths
	// Env is the environment of the user's terminal, with its keys. efrd's own is never read: it is
	// that of whichever terminal happened to start the daemon.
	Env []string
	// Route is how that terminal reaches a server.
	Route proxy.Route
	// Run runs a provider's api_key_command, and returns what it prints.
	Run func(ctx context.Context, command []string) (string, error)
}

// Server is a provider's address, and the key for it.
type Server struct {
	Provider string
	API      config.API
	// BaseURL has no query. Query and Headers go with each request, and may hold secrets.
	BaseURL *url.URL
	Query   string
	Headers map[string]string
	// Key is empty for a server that needs none.
	Key string
	// Bearer says that the key goes in an Authorization header, where Anthropic's protocol has its own.
	Bearer bool
	// FetchKey, if set, gives the key. It gives another than one that the server has refused, if it can.
	FetchKey func(ctx context.Context, refused string) (string, error)
	// KeyVariable is the variable that Key is read from first, if there is one.
	KeyVariable string
	// KeySource says for a message where Key came from: a variable's name, a config key or [FromLogin].
	KeySource string
	Route     proxy.Route
}

// FromLogin is the source of a stored key.
const FromLogin = "efr login"

// Endpoint is one model at one server.
type Endpoint struct {
	Server
	Name string
	Listing
	// OrChat says that the protocol is a guess, and that chat is spoken if the server does not know it.
	OrChat bool
}

var reasoningModel = regexp.MustCompile(`^(gpt-[5-9]|o\d)`)

// Reasons reports whether a name is that of one of OpenAI's reasoning models.
func Reasons(name string) bool {
	return reasoningModel.MatchString(BaseName(name)) && !strings.Contains(name, "-chat")
}

// builtin is a provider that needs no table in the config.
type builtin struct {
	config.Provider
	urlVariable  string
	defaultModel string
}

var builtins = map[string]builtin{
	"openai": {
		config.Provider{API: config.OpenAIResponses, BaseURL: "https://api.openai.com/v1", APIKeyEnv: "OPENAI_API_KEY"},
		"OPENAI_BASE_URL", "gpt-6.2-sol",
	},
	"anthropic": {
		config.Provider{API: config.Anthropic, BaseURL: "https://api.anthropic.com", APIKeyEnv: "ANTHROPIC_API_KEY"},
		"ANTHROPIC_BASE_URL", "claude-sonnet-5-5",
	},
	"openrouter": {
		config.Provider{API: config.OpenAIChat, BaseURL: "https://openrouter.ai/api/v1", APIKeyEnv: "OPENROUTER_API_KEY"},
		"", "openrouter/auto",
	},
	"gemini": {
		config.Provider{API: config.OpenAIChat, BaseURL: "https://generativelanguage.googleapis.com/v1beta/openai", APIKeyEnv: "GEMINI_API_KEY"},
		"", "gemini-flash-latest",
	},
	"deepseek": {
		config.Provider{API: config.OpenAIChat, BaseURL: "https://api.deepseek.com", APIKeyEnv: "DEEPSEEK_API_KEY"},
		"", "deepseek-v4-pro",
	},
	"ollama": {Provider: config.Provider{API: config.OpenAIChat, BaseURL: "http://127.0.0.1:11434/v1"}},
}

// Providers names the built-in providers and those of the config.
func Providers(cfg *config.Config) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(builtins)), maps.Keys(cfg.Providers))
	slices.Sort(names)
	return slices.Compact(names)
}

// Choose completes a choice of provider and model. What is empty is left to the config, and then to
// the keys that there are; it may stay empty. A name of the form "provider:name" chooses both.
func (s Setup) Choose(provider, name string) (string, string) {
	if configured := s.Config.Model; provider == "" || provider == configured.Provider {
		name = cmp.Or(name, configured.Name)
	}
	if prefix, rest, found := strings.Cut(name, ":"); found && slices.Contains(Providers(s.Config), prefix) {
		provider, name = prefix, rest
	}
	if provider == "" {
		provider = s.defaultProvider(name)
	}
	// A gateway may have its own names. Claude Code's short ones, such as "opus", mean nothing to a server.
	if own := s.getenv("ANTHROPIC_MODEL"); provider == "anthropic" && s.getenv("ANTHROPIC_BASE_URL") != "" && strings.ContainsAny(own, "-/") {
		name = cmp.Or(name, own)
	}
	return provider, cmp.Or(name, builtins[provider].defaultModel)
}

// Resolve finds the model that [Setup.Choose] picks, and contacts no server.
func (s Setup) Resolve(provider, name string) (Endpoint, error) {
	provider, name = s.Choose(provider, name)
	if provider == "" {
		return Endpoint{}, ErrNoModel
	}
	server, err := s.Server(provider)
	if err != nil {
		return Endpoint{}, err
	}
	if name == "" {
		return Endpoint{}, fmt.Errorf("no model of %s is chosen; efr models lists them, and efr config set model.name NAME chooses one", provider)
	}
	endpoint := Endpoint{Server: server, Name: name, Listing: listing(s.Config, server, name)}
	if configured := s.Config.Model; configured.ContextTokens > 0 && (configured.Name == "" || configured.Name == name) {
		endpoint.Context = configured.ContextTokens
	}
	// OpenAI's own models reason between calls only in responses, also behind a gateway.
	if provider == "openai" && s.Config.Providers[provider].API == "" && server.API == config.OpenAIChat && Reasons(name) {
		endpoint.API, endpoint.OrChat = config.OpenAIResponses, true
	}
	return endpoint, nil
}

// defaultProvider is the config's provider, or else the config's only table of one, or else a maker
// whose key is at hand: for a model that is named, its own maker first. It is empty if there is none.
func (s Setup) defaultProvider(name string) string {
	if s.Config.Model.Provider != "" {
		return s.Config.Model.Provider
	}
	if tables := slices.Collect(maps.Keys(s.Config.Providers)); len(tables) == 1 {
		return tables[0]
	}
	makers := []string{"openai", "anthropic", "openrouter", "gemini", "deepseek"}
	for family, own := range map[string]string{"claude": "anthropic", "gemini": "gemini", "deepseek": "deepseek"} {
		if strings.HasPrefix(BaseName(name), family) {
			makers = slices.Insert(makers, 0, own)
		}
	}
	if strings.Contains(name, "/") {
		makers = slices.Insert(makers, 0, "openrouter")
	}
	for _, maker := range makers {
		hasToken := maker == "anthropic" && s.getenv(anthropicToken) != ""
		if hasToken || s.getenv(builtins[maker].APIKeyEnv) != "" || hasStoredKey(s.Paths, maker) {
			return maker
		}
	}
	return ""
}

// Address is [Setup.Server] without the key.
func (s Setup) Address(provider string) (Server, error) {
	base, isBuiltin := builtins[provider]
	table, inConfig := s.Config.Providers[provider]
	if !isBuiltin && !inConfig {
		return Server{}, fmt.Errorf("no provider is called %q; the choices are %s, and a [providers.NAME] table in config.toml adds one",
			provider, strings.Join(Providers(s.Config), ", "))
	}
	address, source := table.BaseURL, "providers."+provider+".base_url"
	if fromTerminal := s.getenv(base.urlVariable); address == "" && fromTerminal != "" {
		address, source = fromTerminal, base.urlVariable
	}
	address = cmp.Or(address, base.BaseURL)
	baseURL, err := url.Parse(address)
	if err != nil || baseURL.Host == "" || !slices.Contains([]string{"http", "https"}, baseURL.Scheme) {
		return Server{}, fmt.Errorf("%s is not an http or https address; set it to one, such as http://127.0.0.1:8080/v1", source)
	}
	query := baseURL.RawQuery
	baseURL.RawQuery, baseURL.Fragment = "", ""
	baseURL.Path, baseURL.RawPath = strings.TrimRight(baseURL.Path, "/"), strings.TrimRight(baseURL.RawPath, "/")
	headers, err := s.headers(provider)
	if err != nil {
		return Server{}, err
	}
	// Nearly every server that stands in for OpenAI speaks chat, and few speak responses.
	if base.API == config.OpenAIResponses && baseURL.String() != base.BaseURL {
		base.API = config.OpenAIChat
	}
	return Server{
		Provider:    provider,
		API:         cmp.Or(table.API, base.API, config.OpenAIChat),
		BaseURL:     baseURL,
		Query:       query,
		Headers:     headers,
		Route:       s.Route,
		KeyVariable: cmp.Or(table.APIKeyEnv, base.APIKeyEnv),
	}, nil
}

// Server finds a provider's address and key. The config's command goes first, then the terminal's variable,
// and then a stored key.
func (s Setup) Server(provider string) (Server, error) {
	server, err := s.Address(provider)
	if err != nil {
		return Server{}, err
	}
	table, atMaker := s.Config.Providers[provider], server.BaseURL.String() == builtins[provider].BaseURL
	if table.APIKeyCommand != nil {
		server.FetchKey, server.KeySource = s.keyFetcher(server, table.APIKeyCommand), "providers."+provider+".api_key_command"
		server.Bearer = !atMaker
		return server, nil
	}
	key := s.getenv(server.KeyVariable)
	// The token is a gateway's, which must not get a key of Anthropic's that is also set.
	if token := s.getenv(anthropicToken); token != "" && provider == "anthropic" && table.APIKeyEnv == "" && (key == "" || !atMaker) {
		server.Bearer = true
		return server.WithKey(token, anthropicToken)
	}
	if key != "" {
		return server.WithKey(key, server.KeyVariable)
	}
	key, err = loadKey(s.Paths, server)
	if err != nil {
		return Server{}, err
	}
	if key != "" {
		return server.WithKey(key, FromLogin)
	}
	// Any other server may need no key, and says so if it does.
	if server.KeyVariable != "" && atMaker {
		return Server{}, fmt.Errorf("there is no key for %s; %s", provider, server.KeyAdvice())
	}
	return server, nil
}

// KeyAdvice says how to give the server a key.
func (s Server) KeyAdvice() string {
	switch {
	case s.FetchKey != nil:
		return "check what that command prints"
	case s.KeySource == anthropicToken:
		return "set a new " + anthropicToken
	case s.KeyVariable == "":
		return "run efr login " + s.Provider
	}
	return fmt.Sprintf("set %s, or run efr login %s", s.KeyVariable, s.Provider)
}

// getenv trims the value, as a key that was sourced from a file with CRLF line ends has a CR.
func (s Setup) getenv(name string) string {
	for _, entry := range slices.Backward(s.Env) {
		if value, found := strings.CutPrefix(entry, name+"="); found && name != "" {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
