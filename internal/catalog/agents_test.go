package catalog

import (
	"slices"
	"testing"
)

func TestALoginThatAWrappedAgentSharesIsASecretForEveryOtherCall(t *testing.T) {
	for program, path := range map[string]string{
		"claude": "$CLAUDE_CONFIG_DIR/.credentials.json", "codex": "$CODEX_HOME/auth.json",
		"gemini": "~/.gemini/oauth_creds.json", "opencode": "$XDG_DATA_HOME/opencode/mcp-auth.json",
	} {
		if !slices.Contains(Named(program).AllSecrets(), path) {
			t.Errorf("%s is no secret", path)
		}
	}
}
