package provider

import (
	"cmp"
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
