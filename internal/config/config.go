// Package config reads and writes efr's config.toml and projects.toml, and finds efr's directories.
package config

import (
	"time"

	"github.com/efr-dev/efr/internal/rules"
)

// Config is a checked config.toml with its defaults filled in. It is never changed after loading.
type Config struct {
	Model       Model                `toml:"model"`
	Providers   map[string]Provider  `toml:"providers"`
	Reviewer    Reviewer             `toml:"reviewer"`
	Permissions Permissions          `toml:"permissions"`
	Sandbox     Sandbox              `toml:"sandbox"`
	Network     Network              `toml:"network"`
	Questions   Questions            `toml:"questions"`
	Snapshot    Snapshot             `toml:"snapshot"`
	Undo        Undo                 `toml:"undo"`
	Shell       Shell                `toml:"shell"`
	Remote      Remote               `toml:"remote"`
	Tools       map[string]Tool      `toml:"tools"`
	MCP         map[string]MCPServer `toml:"mcp"`
	Hooks       []Hook               `toml:"hooks"`
	Guardrails  []Guardrail          `toml:"guardrails"`
}

// Duration is a time span written as "10m".
type Duration struct{ time.Duration }

// Size is a number of bytes, written as a number or as "10MiB".
type Size int64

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

// Provider is a [providers.*] table.
type Provider struct {
	API       API    `toml:"api"`
	BaseURL   string `toml:"base_url"`
	APIKeyEnv string `toml:"api_key_env"`
}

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
	// ModeSet says that the file gives Mode.
	ModeSet      bool               `toml:"-"`
	AllowFull    bool               `toml:"allow_full"`
	SecretPaths  []string           `toml:"secret_paths"`
	Rules        []rules.Rule       `toml:"rules"`
	Profile      rules.Profile      `toml:"profile"`
	AllowTools   []string           `toml:"allow_tools"`
	DenyTools    []string           `toml:"deny_tools"`
	Capabilities rules.Capabilities `toml:"capabilities"`
}

// Sandbox is the [sandbox] table.
type Sandbox struct {
	MinLandlockABI int      `toml:"min_landlock_abi"`
	WriteRoots     []string `toml:"write_roots"`
	Mask           []string `toml:"mask"`
	Protect        []string `toml:"protect"`
	Caches         []string `toml:"caches"`
	MaxCacheSize   Size     `toml:"max_cache_size"`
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
	Program string `toml:"program"`
}

// Remote is the [remote] table.
type Remote struct {
	Listen   string `toml:"listen"`
	URL      string `toml:"url"`
	CertFile string `toml:"cert_file"`
	KeyFile  string `toml:"key_file"`
}

// Tool is a [tools.*] table: the policy of any tool, and the definition of one of the user's.
type Tool struct {
	Enabled  *bool          `toml:"enabled"`
	Approval rules.Approval `toml:"approval"`
	MaxCalls *int           `toml:"max_calls"`
	Timeout  Duration       `toml:"timeout"`
	MaxBytes Size           `toml:"max_bytes"`

	Command     []string `toml:"command"`
	Description string   `toml:"description"`
}

// MCPServer is an [mcp.*] table.
type MCPServer struct {
	Command []string `toml:"command"`
	URL     string   `toml:"url"`
}

// HookEvent is the moment at which a hook runs.
type HookEvent string

// The hook events.
const (
	BeforeCall        HookEvent = "before_call"
	PermissionRequest HookEvent = "permission_request"
)

// Hook is a [[hooks]] table.
type Hook struct {
	Event   HookEvent `toml:"event"`
	Command []string  `toml:"command"`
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
	Name    string   `toml:"name"`
	Stage   Stage    `toml:"stage"`
	Pattern string   `toml:"pattern"`
	Command []string `toml:"command"`
	OnFail  OnFail   `toml:"on_fail"`
}
