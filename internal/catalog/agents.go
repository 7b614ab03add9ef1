package catalog

// Wrapped is what an agent needs under efr wrap.
type Wrapped struct{}

var agents = []Tool{
	{
		Programs: words("claude"), Folders: map[string]string{"CLAUDE_CONFIG_DIR": "/.claude"},
		Secrets:   words("$CLAUDE_CONFIG_DIR/.credentials.json ~/.claude.json"),
		Protected: words("$CLAUDE_CONFIG_DIR/settings.json $CLAUDE_CONFIG_DIR/hooks"), ProtectedInProject: words(".claude .mcp.json"),
		Installs: words("$CLAUDE_CONFIG_DIR/skills"),
	},
	{
		Programs: words("codex"), Folders: map[string]string{"CODEX_HOME": "/.codex"},
		Secrets: words("$CODEX_HOME/auth.json"), Protected: words("$CODEX_HOME/config.toml"), ProtectedInProject: words(".codex"),
	},
	{Programs: words("gemini"), Secrets: words("~/.gemini/oauth_creds.json ~/.gemini/.env"), ProtectedInProject: words(".gemini")},
	{Programs: words("opencode"), Secrets: words("$XDG_DATA_HOME/opencode/auth.json"), ProtectedInProject: words(".opencode opencode.json")},

	// Of these agents efr knows only where they keep their secrets, and the settings that they run code from.
	{
		Programs: words("aider cline copilot cursor-agent goose kiro ollama qwen"),
		Secrets: words(`~/.aider.conf.yml ~/.cline/data/secrets.json $XDG_CONFIG_HOME/github-copilot $XDG_CONFIG_HOME/cursor/auth.json
			$XDG_CONFIG_HOME/goose/secrets.yaml ~/.ollama/id_ed25519 ~/.qwen/oauth_creds.json`),
		ProtectedInProject: words(".aider.conf.yml .amazonq .continue .cursor .kiro .qwen .roo .windsurf"),
	},
}
