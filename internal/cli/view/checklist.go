package view

import (
	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/screen"
)

// checklist writes the agent's list of steps, in place of the call that set it.
func (v *Text) checklist(indent string, items []*efrv1.ChecklistItem) {
	for _, item := range items {
		box, text := "[ ] ", screen.Line(item.GetText())
		switch item.GetState() {
		case efrv1.Progress_PROGRESS_DONE:
			box, text = v.style.Green("[x] "), screen.EachWord(text, v.style.Dim)
		case efrv1.Progress_PROGRESS_DOING:
			box, text = v.style.Cyan("[>] "), screen.EachWord(text, v.style.Bold)
		}
		v.lines(screen.Hang(indent+box, text, indent+"    ", v.width))
	}
}
