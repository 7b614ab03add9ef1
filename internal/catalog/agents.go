package catalog

// Wrapped is what an agent needs under efr wrap, on its default settings.
type Wrapped struct {
	// Hosts are those that it calls in a normal run.
	Hosts []string
	// KeyVariables name the variables that hold its keys; a final "*" stands for any rest.
	KeyVariables []string
	// ServerVariables name the variables that may point it at another server than its usual one.
	ServerVariables []string
	// Environment is added to its environment.
	Environment []string
	Sandbox     OwnSandbox

	// Folders and Files are what it gets a private copy of.
	Folders []AgentFolder
	Files   []string
	Owner   TranscriptOwner
}

// AgentFolder is one of an agent's folders. All fields but Path are relative to it.
type AgentFolder struct {
	Path string
	// Skipped has the patterns of what is not copied: the history of all projects, logs and indexes. If it lacks a
	// name, the agent can read that in its copy, and still cannot change the user's own.
	Skipped []string
	// Logins names files, with no wildcard. They are secrets for every other call.
	Logins []string
	// Transcripts is a pattern, in which PROJECT stands for Claude Code's names of the project's folders.
	Transcripts string
	// Index is a pattern for the files in which it lists its transcripts. It makes them anew when they are missing, and only then.
	Index string
}

// OwnSandbox is the kind of sandbox that an agent puts its commands in. None of them can start inside efr's.
type OwnSandbox uint8

// The kinds of sandbox.
const (
	// BwrapOnPath is bubblewrap as the agent finds it on its PATH.
	BwrapOnPath OwnSandbox = iota + 1
	// ClaudeSandbox is the one that Claude Code's settings describe.
	ClaudeSandbox
)

// TranscriptOwner says where a transcript names the directory that it is about.
type TranscriptOwner uint8

// The places.
const (
	// InItsPath means that the pattern of transcripts matches only those of one project.
	InItsPath TranscriptOwner = iota
	// InItsFirstLine is under the key "cwd".
	InItsFirstLine
	// InProjectRootFile is in the file .project_root, beside the folder of chats.
	InProjectRootFile
)

var agents = withLoginsAsSecrets([]Tool{
	{
		Programs: words("claude"), Folders: map[string]string{"CLAUDE_CONFIG_DIR": "/.claude"},
		Secrets:   words("~/.claude.json $CLAUDE_CONFIG_DIR/.claude.json"),
		Protected: words("$CLAUDE_CONFIG_DIR/settings.json $CLAUDE_CONFIG_DIR/hooks"), ProtectedInProject: words(".claude .mcp.json"),
		Installs: words("$CLAUDE_CONFIG_DIR/skills"),
		Wrapped: &Wrapped{
			Hosts:        words("api.anthropic.com claude.ai downloads.claude.ai platform.claude.com console.anthropic.com"),
			KeyVariables: words("ANTHROPIC_* CLAUDE_CODE_OAUTH_TOKEN"), ServerVariables: words("ANTHROPIC_BASE_URL"),
			Environment: words("CLAUDE_CODE_PLUGIN_PREFER_HTTPS=1"), // or each start tries the user's SSH login at GitHub
			Sandbox:     ClaudeSandbox,
			Files:       words("~/.claude.json"),
			Folders: []AgentFolder{{
				Path: "$CLAUDE_CONFIG_DIR", Logins: words(".credentials.json"), Transcripts: "projects/PROJECT/**",
				Skipped: words(`projects history.jsonl file-history backups debug todos tasks plans sessions session-env
					shell-snapshots paste-cache image-cache telemetry ide daemon downloads`),
			}},
		},
	},
	{
		Programs: words("codex"), Folders: map[string]string{"CODEX_HOME": "/.codex"},
		Protected: words("$CODEX_HOME/config.toml"), ProtectedInProject: words(".codex .agents"),
		Wrapped: &Wrapped{
			Hosts:        words("api.openai.com chatgpt.com ab.chatgpt.com auth.openai.com"),
			KeyVariables: words("OPENAI_API_KEY CODEX_API_KEY"), ServerVariables: words("OPENAI_BASE_URL"),
			Sandbox: BwrapOnPath, Owner: InItsFirstLine,
			Folders: []AgentFolder{{
				Path: "$CODEX_HOME", Logins: words("auth.json .credentials.json"), Transcripts: "sessions/**/rollout-*.jsonl", Index: "state_*.sqlite*",
				Skipped: words("sessions archived_sessions *.jsonl *.sqlite* log tmp .tmp shell_snapshots worktrees memories *-locks"),
			}},
		},
	},
	{
		Programs: words("gemini"), Secrets: words("~/.gemini/.env"), ProtectedInProject: words(".gemini"),
		Wrapped: &Wrapped{
			Hosts:        words("generativelanguage.googleapis.com cloudcode-pa.googleapis.com oauth2.googleapis.com www.googleapis.com play.googleapis.com"),
			KeyVariables: words("GEMINI_API_KEY GOOGLE_API_KEY"), ServerVariables: words("GOOGLE_GEMINI_BASE_URL"),
			Owner: InProjectRootFile,
			Folders: []AgentFolder{{
				Path: "~/.gemini", Logins: words("oauth_creds.json mcp-oauth-tokens.json"), Transcripts: "tmp/*/{.project_root,chats/*}",
				Skipped: words("tmp history antigravity*"),
			}},
		},
	},
	{
		Programs: words("opencode"), ProtectedInProject: words(".opencode opencode.json"),
		Wrapped: &Wrapped{
			Hosts:           words("opencode.ai models.opencode.ai models.dev api.anthropic.com api.openai.com openrouter.ai generativelanguage.googleapis.com"),
			KeyVariables:    words("OPENCODE_API_KEY ANTHROPIC_API_KEY OPENAI_API_KEY OPENROUTER_API_KEY GOOGLE_GENERATIVE_AI_API_KEY"),
			ServerVariables: words("ANTHROPIC_BASE_URL OPENAI_BASE_URL"),
			// It keeps the sessions of all projects in one database, so those of a wrapped run stay in the copy.
			Folders: []AgentFolder{
				{Path: "$XDG_CONFIG_HOME/opencode"},
				{Path: "$XDG_DATA_HOME/opencode", Logins: words("auth.json mcp-auth.json"), Skipped: words("*.db* storage snapshot log tool-output repos worktree")},
				{Path: "$XDG_STATE_HOME/opencode", Skipped: words("*.jsonl locks")},
			},
		},
	},

	// Of these agents efr knows only where they keep their secrets, and the settings that they run code from.
	{
		Programs: words("aider cline copilot cursor-agent goose kiro ollama qwen"),
		Secrets: words(`~/.aider.conf.yml ~/.cline/data/secrets.json $XDG_CONFIG_HOME/github-copilot $XDG_CONFIG_HOME/cursor/auth.json
			$XDG_CONFIG_HOME/goose/secrets.yaml ~/.ollama/id_ed25519 ~/.qwen/oauth_creds.json`),
		ProtectedInProject: words(".aider.conf.yml .amazonq .continue .cursor .kiro .qwen .roo .windsurf"),
		Wrapped:            &Wrapped{},
	},
})

func withLoginsAsSecrets(agents []Tool) []Tool {
	for i, agent := range agents {
		for _, folder := range agent.Wrapped.Folders {
			for _, login := range folder.Logins {
				agents[i].Secrets = append(agents[i].Secrets, folder.Path+"/"+login)
			}
		}
	}
	return agents
}
