package provider

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/model"
)

// finish makes the reply to a request whose digest is prefix.
func finish(e model.Endpoint, d *draft, prefix hash.Hash) model.Reply {
	message := model.Message{Role: model.Assistant, Text: d.text.String(), Calls: d.calls}
	for i, call := range message.Calls {
		message.Calls[i].Input = cmp.Or(call.Input, "{}")
	}
	// An unfinished reply may end in reasoning with nothing after it, which the makers refuse to take back.
	if d.native != nil && d.unfinished == "" {
		message.Native = model.Native{Owner: owner(e, message, prefix), Data: d.native}
	}
	// Some local servers leave IDs out, or give all calls of a reply the same.
	taken := map[string]bool{"": true}
	for i, call := range message.Calls {
		if taken[call.ID] {
			message.Calls[i].ID = "call_" + rand.Text()
		}
		taken[call.ID] = true
	}
	return model.Reply{Message: message, Usage: d.usage, Unfinished: d.unfinished}
}

// owner ties a message's native form to this model and to the message as the model wrote it. Once a
// guardrail or the user has changed the message, the native form would tell another story.
//
// Anthropic also binds thinking to the system prompt, the tools and every earlier message, and refuses a
// request in which those differ. So there the owner holds their digest too.
func owner(e model.Endpoint, m model.Message, prefix hash.Hash) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q", m.Text, m.Calls))
	owner := fmt.Sprintf("%s %s %s %x", e.API, e.Provider, e.Name, digest[:8])
	if e.API == config.Anthropic {
		owner += fmt.Sprintf(" %x", prefix.Sum(nil)[:8])
	}
	return owner
}

// replayable returns the messages in a form that no server refuses for what a model once wrote in them.
// It adds them to the digest of all that is sent.
func replayable(e model.Endpoint, messages []model.Message, prefix hash.Hash) (sent []model.Message) {
	for _, m := range messages {
		if m.Native.Data != nil && m.Native.Owner != owner(e, m, prefix) {
			m.Native = model.Native{}
		}
		m = mended(m)
		if m.Text == "" && len(m.Calls) == 0 {
			continue
		}
		sent = append(sent, m)
		fmt.Fprintf(prefix, "%d %d %s %q %q %t %d %t", m.Role, len(m.Text), m.Text, m.Calls, m.CallID, m.Failed, len(m.Images), m.Native.Data != nil)
	}
	return sent
}

// mended replaces blank text, and calls that are not well-formed.
func mended(m model.Message) model.Message {
	if strings.TrimSpace(m.Text) == "" {
		m.Text = ""
		if m.Role == model.ToolResult {
			m.Text = "(no output)"
		}
	}
	m.Calls = slices.Clone(m.Calls)
	for i, call := range m.Calls {
		if call.Name == "" || !isObject(call.Input) {
			m.Calls[i].Name, m.Calls[i].Input, m.Native = cmp.Or(call.Name, "unnamed"), "{}", model.Native{}
		}
	}
	return m
}

func dataURL(image model.Image) string {
	return "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}

func isObject(input string) bool {
	return strings.HasPrefix(strings.TrimSpace(input), "{") && json.Valid([]byte(input))
}

// nativeItems returns the blocks or items of a message as the model wrote them, or nil.
func nativeItems(m model.Message) []json.RawMessage {
	var items []json.RawMessage
	if json.Unmarshal(m.Native.Data, &items) != nil {
		return nil
	}
	return items
}
