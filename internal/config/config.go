// Package config reads and writes efr's config.toml and projects.toml, and finds efr's directories.
//
//	cfg, err := config.Load(paths)
//	err = config.Apply(paths, config.Set("permissions.mode", "auto"))
//
// Loading is strict: whatever the file says that efr would not act on is an error with its line. An
// edit changes the text that it must and no other, and is checked before it is written.
package config

import (
	"regexp"
	"time"

	"github.com/efr-dev/efr/internal/rules"
)

// Config is a checked config.toml with its defaults filled in. It is never changed after loading.
type Config struct {
	Version     int                  `toml:"version"`
	Model       Model                `toml:"model"`
	Providers   map[string]Provider  `toml:"providers"`
	Prices      map[string]Price     `toml:"prices"`
	Reviewer    Reviewer             `toml:"reviewer"`
	Permissions Permissions          `toml:"permissions"`
	Sandbox     Sandbox              `toml:"sandbox"`
	Network     Network              `toml:"network"`
	Questions   Questions            `toml:"questions"`
	Notify      Notify               `toml:"notify"`
	Snapshot    Snapshot             `toml:"snapshot"`
	Undo        Undo                 `toml:"undo"`
	Shell       Shell                `toml:"shell"`
	Turn        Turn                 `toml:"turn"`
	History     History              `toml:"history"`
	Remote      Remote               `toml:"remote"`
	Tools       map[string]Tool      `toml:"tools"`
	MCP         map[string]MCPServer `toml:"mcp"`
	Wrap        map[string]Wrapped   `toml:"wrap"`
	Hooks       []Hook               `toml:"hooks"`
	Guardrails  []Guardrail          `toml:"guardrails"`
}

// formatVersion is the newest format of config.toml and projects.toml that this efr reads.
const formatVersion = 1

// Default returns the config of a user who has no config.toml.
func Default() *Config {
	return &Config{
		Version:  formatVersion,
		Reviewer: Reviewer{Enabled: true, Timeout: Duration{30 * time.Second}},
		Permissions: Permissions{
			Mode:         rules.Cautious,
			Profile:      rules.Standard,
			HideKeys:     true,
			Capabilities: rules.AllCapabilities(),
		},
		Sandbox: Sandbox{MinLandlockABI: 2, MaxCacheSize: 10 * gib},
		Network: Network{MaxUpload: 10 * mib},
		Questions: Questions{
			AwayAfter:     Duration{10 * time.Minute},
			AwayTimeout:   Duration{5 * time.Minute},
			DeleteTimeout: Duration{2 * time.Minute},
		},
		Snapshot: Snapshot{
			Enabled:          true,
			MaxIgnoredFile:   256 * mib,
			MaxUntrackedFile: gib,
			MaxAge:           Duration{30 * day},
			MaxSize:          10 * gib,
			MinFree:          gib,
		},
		Undo:  Undo{Enabled: true},
		Shell: Shell{Program: "zsh", RecentCommands: 8, RecentOutput: true},
		Turn:  Turn{MaxRequests: 200},
	}
}

// Model is the [model] table.
type Model struct {
	Provider      string `toml:"provider"`
	Name          string `toml:"name"`
	Effort        string `toml:"effort"`
	ContextTokens int    `toml:"context_tokens"`
}

// API is a wire protocol for models.
type API string

// The protocols.
const (
	OpenAIChat      API = "openai-chat"
	OpenAIResponses API = "openai-responses"
	Anthropic       API = "anthropic"
)

// BuiltinProviders need no [providers.*] table. One of the same name changes the keys that it gives.
var BuiltinProviders = []string{"openai", "anthropic", "openrouter", "gemini", "deepseek", "ollama"}

// Provider is a [providers.*] table. API is empty only in the table of a built-in provider.
type Provider struct {
	API       API    `toml:"api"`
	BaseURL   string `toml:"base_url"`
	APIKeyEnv string `toml:"api_key_env"`
	// APIKeyCommand prints the key.
	APIKeyCommand []string `toml:"api_key_command"`
	Headers       Headers  `toml:"headers"`
}

// Price is a [prices.*] table: what a million tokens of a model cost. A key that is not given is nil.
type Price struct {
	Input      *Dollars `toml:"input"`
	Output     *Dollars `toml:"output"`
	Cached     *Dollars `toml:"cached"`
	CacheWrite *Dollars `toml:"cache_write"`
}

// Complete reports whether the table says enough to price a request.
func (p Price) Complete() bool { return p.Input != nil && p.Output != nil }

// Reviewer is the [reviewer] table.
type Reviewer struct {
	Enabled  bool     `toml:"enabled"`
	Provider string   `toml:"provider"`
	Model    string   `toml:"model"`
	Timeout  Duration `toml:"timeout"`
}

// Permissions is the [permissions] table.
type Permissions struct {
	Mode rules.Mode `toml:"mode"`
	// ModeSet and ProfileSet say that the file gives Mode and Profile.
	ModeSet      bool               `toml:"-"`
	ProfileSet   bool               `toml:"-"`
	AllowFull    bool               `toml:"allow_full"`
	SecretPaths  []string           `toml:"secret_paths"`
	Rules        []rules.Rule       `toml:"rules"`
	Profile      rules.Profile      `toml:"profile"`
	AllowTools   ToolNames          `toml:"allow_tools"`
	DenyTools    ToolNames          `toml:"deny_tools"`
	HideKeys     bool               `toml:"hide_keys"`
	Capabilities rules.Capabilities `toml:"capabilities"`
}

// Sandbox is the [sandbox] table.
type Sandbox struct {
	MinLandlockABI int      `toml:"min_landlock_abi"`
	ReadRoots      []string `toml:"read_roots"`
	WriteRoots     []string `toml:"write_roots"`
	Mask           []string `toml:"mask"`
	Protect        []string `toml:"protect"`
	Caches         []string `toml:"caches"`
	MaxCacheSize   Size     `toml:"max_cache_size"`
	// MaxMemory and MaxProcesses hold for one call. Zero leaves the limit to the sandbox.
	MaxMemory    Size `toml:"max_memory"`
	MaxProcesses int  `toml:"max_processes"`
}

// Network is the [network] table.
type Network struct {
	Allow     []string `toml:"allow"`
	Deny      []string `toml:"deny"`
	MaxUpload Size     `toml:"max_upload"`
}

// Questions is the [questions] table.
type Questions struct {
	AwayAfter     Duration `toml:"away_after"`
	AwayTimeout   Duration `toml:"away_timeout"`
	DeleteTimeout Duration `toml:"delete_timeout"`
}

// Notify is the [notify] table.
type Notify struct {
	Command []string `toml:"command"`
}

// Snapshot is the [snapshot] table.
type Snapshot struct {
	Enabled          bool     `toml:"enabled"`
	MaxIgnoredFile   Size     `toml:"max_ignored_file"`
	MaxUntrackedFile Size     `toml:"max_untracked_file"`
	MaxAge           Duration `toml:"max_age"`
	MaxSize          Size     `toml:"max_size"`
	MinFree          Size     `toml:"min_free"`
}

// Undo is the [undo] table.
type Undo struct {
	Enabled bool `toml:"enabled"`
}

// Shell is the [shell] table.
type Shell struct {
	Program        string `toml:"program"`
	RecentCommands int    `toml:"recent_commands"`
	RecentOutput   bool   `toml:"recent_output"`
}

// Turn is the [turn] table.
type Turn struct {
	MaxRequests int `toml:"max_requests"`
	// MaxCost is nil where a turn may cost any amount.
	MaxCost *Dollars `toml:"max_cost"`
}

// History is the [history] table.
type History struct {
	// MaxAge is zero where conversations stay.
	MaxAge Duration `toml:"max_age"`
}

// Wrapped is a [wrap.*] table: what a program needs under efr wrap.
type Wrapped struct {
	Hosts     []string `toml:"hosts"`
	Variables []string `toml:"variables"`
	State     []string `toml:"state"`
	Keep      []string `toml:"keep"`
}

// Remote is the [remote] table.
type Remote struct {
	Listen   string `toml:"listen"`
	URL      string `toml:"url"`
	CertFile string `toml:"cert_file"`
	KeyFile  string `toml:"key_file"`
}

// HookEvent is the moment at which a hook runs.
type HookEvent string

// The hook events.
const (
	BeforeCall        HookEvent = "before_call"
	PermissionRequest HookEvent = "permission_request"
	AfterCall         HookEvent = "after_call"
	TurnEnd           HookEvent = "turn_end"
)

// Checks reports whether a hook of this event checks the agent's work. Such a hook may run what the
// agent wrote, so it runs in the sandbox. The others decide calls, and run outside.
func (e HookEvent) Checks() bool { return e == AfterCall || e == TurnEnd }

// Hook is a [[hooks]] table.
type Hook struct {
	Event   HookEvent `toml:"event"`
	Command []string  `toml:"command"`
	Tools   ToolNames `toml:"tools"`
	Timeout Duration  `toml:"timeout"`
}

// Stage is the boundary that a guardrail watches.
type Stage string

// The stages.
const (
	StageInput  Stage = "input"
	StageOutput Stage = "output"
	StageTool   Stage = "tool"
	StageResult Stage = "result"
)

// OnFail is what a guardrail does when it trips.
type OnFail string

// The values of on_fail.
const (
	Block OnFail = "block"
	Warn  OnFail = "warn"
	Flag  OnFail = "flag"
)

// Guardrail is a [[guardrails]] table.
type Guardrail struct {
	Name    string    `toml:"name"`
	Stage   Stage     `toml:"stage"`
	Pattern string    `toml:"pattern"`
	Command []string  `toml:"command"`
	OnFail  OnFail    `toml:"on_fail"`
	Tools   ToolNames `toml:"tools"`
	Timeout Duration  `toml:"timeout"`
	// Regexp is Pattern, compiled; it is nil for a guardrail with a command.
	Regexp *regexp.Regexp `toml:"-"`
}
