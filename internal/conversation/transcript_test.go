package conversation

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/efr-dev/efr/internal/tools"
)

// The fields are those that Claude Code 2.1 writes.
func TestATranscriptTellsARefusedCallFromAnInterruptedOne(t *testing.T) {
	const (
		result   = `{"message":{"content":[{"tool_use_id":"ours","is_error":true}]},`
		rejected = `"toolDenialKind":"user-rejected","toolUseResult":"User rejected tool use"`
	)
	for fields, want := range map[string]tools.AgentOutcome{
		rejected + `,"toolDenialBeforeRun":true`:                                        tools.AgentDeclined,
		`"toolDenialKind":"user-rejected","toolUseResult":"Error: The user doesn't"`:    tools.AgentDeclined,
		`"toolDenialKind":"permission-rule","toolUseResult":"Error: Permission to use"`: tools.AgentDeclined,
		rejected + `,"toolCallEnded":"stopped_during_run"`:                              tools.AgentFailed,
		rejected:                               tools.AgentFailed,
		`"toolUseResult":"Error: Exit code 2"`: tools.AgentFailed,
	} {
		path := filepath.Join(t.TempDir(), "session.jsonl")
		watched := transcriptFromNow(path)
		unfinished := `{"message":{"content":"a prompt"}}` + "\n" + `{"message":{"content":[{"tool_use_id":"theirs"}]}}` + "\n" + result + fields
		for _, text := range []string{unfinished, unfinished + "}\n"} {
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			if got, ended := watched.outcomeOf("ours"); ended != (text != unfinished) || (ended && got != want) {
				t.Errorf("%s: outcome %d, ended %t; want %d", text, got, ended, want)
			}
		}
	}
}
