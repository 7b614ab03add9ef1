package provider

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/model"
)

// draft is a reply while it streams. All text that leaves it is valid UTF-8, as the log needs.
type draft struct {
	onDelta func(model.Delta)
	// shown says that the user has seen text, so that another attempt would repeat it.
	shown bool

	text   strings.Builder
	calls  []model.ToolCall
	native []byte
	usage  model.Usage
	// declined holds the words with which the model has refused.
	declined string
	// unfinished is that of the [model.Reply].
	unfinished string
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

// call adds a call. Servers send no input at all for a tool without parameters.
func (d *draft) call(id, name, input string) {
	d.calls = append(d.calls, model.ToolCall{ID: validText(id), Name: validText(name), Input: validText(input)})
}

// The reasons for which the makers, and the servers that copy them, say that a reply has stopped.
var (
	ownEnds  = []string{"", "stop", "end_turn", "stop_sequence", "eos", "eos_token", "complete", "completed"}
	callEnds = []string{"tool_calls", "tool_call", "function_call", "tool_use"}
	limits   = []string{"length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"}
	filters  = regexp.MustCompile(`^(refusal|content_filter|safety|recitation|prohibited_content|blocklist|spii)\b`)
)

// stop ends the reply for the server's reason, which details may explain. Only a reason that efr knows
// to be the model's own makes a finished reply.
func (d *draft) stop(reason, details string) error {
	switch known := strings.ToLower(reason); {
	case filters.MatchString(known) || d.declined != "":
		return &refusal{withheld: true, message: cmp.Or(validText(d.declined), details, reason)}
	case slices.Contains(limits, known):
		d.unfinished = "was cut off at the model's output limit"
		if last := len(d.calls) - 1; last >= 0 && !isObject(d.calls[last].Input) {
			d.unfinished += fmt.Sprintf(", inside a call of %.64s, which did not run", d.calls[last].Name)
			d.calls = d.calls[:last]
		}
	case !slices.Contains(ownEnds, known) && !slices.Contains(callEnds, known):
		d.unfinished, d.calls = fmt.Sprintf("stopped for the reason %q", oneLine(strings.TrimSpace(reason+" "+details))), nil
	case len(d.calls) > 0:
	case slices.Contains(callEnds, known):
		d.unfinished = "was to end in a tool call, and held none"
	case strings.TrimSpace(d.text.String()) == "":
		d.unfinished = "was empty"
	}
	return nil
}

// partial is what had come of a reply that broke off.
func (d *draft) partial() model.Reply {
	return model.Reply{Message: model.Message{Role: model.Assistant, Text: d.text.String()}, Usage: d.usage}
}
