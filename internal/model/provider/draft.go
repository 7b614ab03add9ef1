package provider

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/efr-dev/efr/internal/model"
)

// draft is a reply while it streams. All text that leaves it is valid UTF-8, as the log needs.
type draft struct {
	onDelta func(model.Delta)
	// shown says that the user has seen text, so that another attempt would repeat it.
	shown bool

	text      strings.Builder
	calls     []model.Call
	native    []byte
	usage     model.Usage
	truncated bool
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func (d *draft) deliver(delta model.Delta) {
	if d.onDelta != nil && delta != (model.Delta{}) {
		d.onDelta(delta)
	}
}

func (d *draft) say(text string) {
	text = validText(text)
	d.text.WriteString(text)
	d.shown = d.shown || text != ""
	d.deliver(model.Delta{Text: text})
}

func (d *draft) think(text string) { d.deliver(model.Delta{Reasoning: validText(text)}) }

// call adds a whole call. Servers send no input at all for a tool without parameters.
func (d *draft) call(id, name, input string) {
	d.calls = append(d.calls, model.Call{ID: validText(id), Name: validText(name), Input: cmp.Or(validText(input), "{}")})
}

func (c *client) finish(d *draft) model.Reply {
	message := model.Message{Role: model.Assistant, Text: d.text.String(), Calls: d.calls}
	if d.native != nil {
		message.Native = model.Native{Owner: c.owner(message), Data: d.native}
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
func (c *client) owner(m model.Message) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q", m.Text, m.Calls))
	return fmt.Sprintf("%s %s %s %x", c.API, c.Provider, c.Name, digest[:8])
}

// replayable returns a conversation that no server refuses for what a model once wrote in it, as
// every later prompt would fail too.
func (c *client) replayable(messages []model.Message) []model.Message {
	clean := make([]model.Message, 0, len(messages))
	for _, m := range messages {
		if m.Native.Data != nil && m.Native.Owner != c.owner(m) {
			m.Native = model.Native{}
		}
		if strings.TrimSpace(m.Text) == "" {
			m.Text = ""
			if m.Role == model.ToolResult {
				m.Text = "(no output)"
			}
		}
		calls := m.Calls
		m.Calls = nil
		for _, call := range calls {
			if call.Name == "" || !isObject(call.Input) {
				call.Name, call.Input, m.Native = cmp.Or(call.Name, "unnamed"), "{}", model.Native{}
			}
			m.Calls = append(m.Calls, call)
		}
		if m.Text != "" || len(m.Calls) > 0 {
			clean = append(clean, m)
		}
	}
	return clean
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
