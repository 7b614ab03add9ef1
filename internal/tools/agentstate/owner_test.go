package agentstate

import (
	"strings"
	"testing"

	"github.com/efr-dev/efr/internal/catalog"
)

func TestATranscriptNamesItsDirectory(t *testing.T) {
	files := map[string]string{
		"whole": `{"payload":{"cwd":"/my \"app\"","instructions":"cut he`, "cut": `{"cwd":"/ap`, "other": `{"id":"/app"}`,
		"tmp/app/.project_root": "/app\r\n",
	}
	for _, c := range []struct{ program, transcript, want string }{
		{"codex", "whole", `/my "app"`}, {"codex", "cut", ""}, {"codex", "other", ""},
		{"gemini", "tmp/app/chats/1.json", "/app"}, {"gemini", "tmp/app/.project_root", "/app"}, {"gemini", "tmp/other/chats/1.json", ""},
	} {
		if got := OwnerReader(catalog.Named(c.program).Wrapped.Owner)(c.transcript, func(path string) []byte { return []byte(files[path]) }); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestClaudeCodesNamesForDirectories(t *testing.T) {
	long := strings.Repeat("a", 199)
	if got, want := ClaudeFolders("/my.app/é{,}", "/🚀", "/"+long+"b"), "{-my-app-----,---,-"+long+"-*}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
