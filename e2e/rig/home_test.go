package rig

import (
	"slices"
	"strings"
	"testing"
)

// With a key, a test that sets up no model would reach a hosted one. With a folder, a real gpg or agent
// would write to the files of whoever runs the tests.
func TestAHomeHasNoKeyFolderOrTerminalOfTheCaller(t *testing.T) {
	for name := range strings.FieldsSeq(`OPENAI_API_KEY ANTHROPIC_API_KEY OPENROUTER_API_KEY GEMINI_API_KEY DEEPSEEK_API_KEY
		GH_TOKEN GITHUB_TOKEN GH_CONFIG_DIR GNUPGHOME CLAUDE_CONFIG_DIR CODEX_HOME SHELL TERM LANG VISUAL`) {
		t.Setenv(name, "mine")
		if slices.Contains(Environ(t.TempDir()), name+"=mine") {
			t.Errorf("a test home has the caller's %s", name)
		}
	}
}
