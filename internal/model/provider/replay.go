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
func (c dialect) finish(d *draft, prefix hash.Hash) model.Reply {
	message := model.Message{Role: model.Assistant, Text: d.text.String(), Calls: d.calls}
	if d.native != nil {
		message.Native = model.Native{Owner: c.owner(message, prefix), Data: d.native}
	}
	// Some local servers leave IDs out, or give all calls of a reply the same.
	taken := map[string]bool{"": true}
	for i, call := range message.Calls {
		if taken[call.ID] {
			message.Calls[i].ID = "call_" + rand.Text()
		}
		taken[call.ID] = true
	}
	return model.Reply{Message: message, Usage: d.usage, Truncated: d.truncated}
}

// owner ties a message's native form to this model and to the message as the model wrote it. Once a
// guardrail or the user has changed the message, the native form would tell another story.
//
// Anthropic also binds thinking to the system prompt, the tools and every earlier message, and refuses a
// request in which those differ. So there the owner holds their digest too.
func (c dialect) owner(m model.Message, prefix hash.Hash) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q", m.Text, m.Calls))
	owner := fmt.Sprintf("%s %s %s %x", c.API, c.Provider, c.Name, digest[:8])
	if c.API == config.Anthropic {
		owner += fmt.Sprintf(" %x", prefix.Sum(nil)[:8])
	}
	return owner
}

// replayable returns a request that no server refuses for what a model once wrote in it, as every later
// prompt would fail too. It also returns the digest of all that is sent.
func (c dialect) replayable(req model.Request) (model.Request, hash.Hash) {
	prefix, messages := sha256.New(), req.Messages
	fmt.Fprintf(prefix, "%q %q", req.System, req.Tools)
	req.Messages = make([]model.Message, 0, len(messages))
	for _, m := range messages {
		if m.Native.Data != nil && m.Native.Owner != c.owner(m, prefix) {
			m.Native = model.Native{}
		}
		if c.blind && len(m.Images) > 0 {
			m.Text, m.Images = m.Text+"\n[the image is left out: this model takes none]", nil
		}
		if m = mended(m); m.Text == "" && len(m.Calls) == 0 {
			continue
		}
		req.Messages = append(req.Messages, m)
		fmt.Fprintf(prefix, "%d %d %s %q %q %t %d %t", m.Role, len(m.Text), m.Text, m.Calls, m.CallID, m.Failed, len(m.Images), m.Native.Data != nil)
	}
	return req, prefix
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
