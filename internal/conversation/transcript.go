package conversation

import (
	"bytes"
	"encoding/json"
	"io"
	"os"

	"github.com/efr-dev/efr/internal/claudesettings"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/tools"
)

// A transcript is the file to which Claude Code appends its messages, a line of JSON each. It is the only
// sign of a call that was refused or interrupted there, since no hook follows either.
type transcript struct {
	path string
	// read is how much of the file has been looked at.
	read int64
}

type transcriptEntry struct {
	Message struct {
		Content []struct {
			CallID string `json:"tool_use_id"`
			Failed bool   `json:"is_error"`
		}
	}
	Result          json.RawMessage `json:"toolUseResult"`
	Denial          string          `json:"toolDenialKind"`
	DeniedBeforeRun bool            `json:"toolDenialBeforeRun"`
	EndedEarly      string          `json:"toolCallEnded"`
}

// neverRan is false in doubt, so that undo covers the call. An interrupt is written as a denial too, but
// with no error as its result.
func (e transcriptEntry) neverRan() bool {
	return e.DeniedBeforeRun || (e.Denial != "" && e.EndedEarly == "" && bytes.HasPrefix(e.Result, []byte(`"Error: `)))
}

// transcriptFromNow passes over what the file holds already.
func transcriptFromNow(path string) transcript {
	t := transcript{path: path}
	if info, err := os.Stat(path); err == nil {
		t.read = info.Size()
	}
	return t
}

// outcomeOf looks for a call's result among the lines that are new.
func (t *transcript) outcomeOf(callID string) (outcome tools.AgentOutcome, ended bool) {
	const mostAtOnce = 64 << 20
	file, err := safepath.OpenRegular(t.path)
	if err != nil {
		return outcome, false
	}
	defer file.Close()
	added, _ := io.ReadAll(io.NewSectionReader(file, t.read, mostAtOnce)) // the rest is read next time
	added = added[:bytes.LastIndexByte(added, '\n')+1]
	t.read += int64(len(added))
	for line := range bytes.Lines(added) {
		var entry transcriptEntry
		if json.Unmarshal(line, &entry) != nil {
			continue // a message of another form
		}
		for _, part := range entry.Message.Content {
			switch {
			case part.CallID == "" || part.CallID != callID:
			case claudesettings.GoesOn(entry.Result): // the call stays open until the prompt ends, so that undo covers it
			case entry.neverRan():
				return tools.AgentDeclined, true
			case part.Failed:
				return tools.AgentFailed, true
			default:
				return tools.AgentRan, true
			}
		}
	}
	return outcome, false
}
