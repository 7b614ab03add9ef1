// Package view shows a turn's events, as [Text] for people or as [JSON] for programs, and lets the
// user take part in it through a [Session].
//
// A view keeps the scrollback: it only ever adds lines, and redraws just the few rows below them.
package view

import (
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/tty"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/screen"
)

// FullWarning says what full mode means.
const FullWarning = "full mode: commands run with your rights, with no sandbox and no questions."

// longTurn is how long a turn takes before the user may have looked away, and is called back at its end.
const longTurn = 30 * time.Second

// unlimited is the size for plain text, which is never cut or wrapped.
const unlimited = math.MaxInt32

// Text shows turns to a person. With colour it also renders markdown and keeps live rows; without, it
// writes plain text and no escape code.
type Text struct {
	// Prompts has each turn start with its prompt, for turns that were not typed just now.
	Prompts bool

	canvas        screen.Canvas
	style         screen.Style
	size          func() (width, height int)
	width, height int
	opened        time.Time

	turn  turnState
	calls []*openCall
	reply markdown
	// streamed is what has been shown of the current reply.
	streamed strings.Builder
	// lastStored is the time of the last event from the log.
	lastStored time.Time
	input      Input
	// steers were shown when they were typed, and are logged when the model takes them up.
	steers []string
}

// turnState is what the status row tells.
type turnState struct {
	running bool
	mode    efrv1.Mode
	started time.Time
	tokens  int64
	// filled is the share of the model's context in use, in per cent; 0 while that is not known.
	filled int64
	// reasoning is the end of what the model is thinking now.
	reasoning string
}

// NewText returns a view that writes to a terminal or a pipe. The lexer may be nil.
func NewText(out *os.File, lexer screen.Lexer) *Text {
	// A background job shares the screen with the shell, and cannot redraw on it.
	style := screen.Style{Color: screen.StyleFor(out).Color && !tty.Background(out), Lexer: lexer}
	v := newText(out, style, func() (int, int) { return unlimited, unlimited })
	if v.style.Color {
		v.size = func() (int, int) { return screen.Size(out) }
	}
	return v
}

func newText(out io.Writer, style screen.Style, size func() (int, int)) *Text {
	v := &Text{canvas: screen.Canvas{Out: out}, style: style, size: size, opened: time.Now()}
	v.reply = markdown{style: style, emit: func(row string) {
		if row == "" && v.reply.fence == "" {
			v.canvas.Gap()
		} else {
			v.canvas.Line(row)
		}
	}}
	return v
}

func (v *Text) measure() {
	v.width, v.height = v.size()
	v.reply.width = v.width
}

// Show takes the next event.
func (v *Text) Show(event *efrv1.Event) {
	if v.width == 0 {
		v.measure()
	}
	if event.GetSeq() != 0 {
		v.lastStored = event.GetTime().AsTime()
	}
	v.showCall(event)
	v.turn.tokens += tokens(event.GetModelReplied().GetUsage())
	if event.GetDelegate() == "" {
		v.showTurn(event)
	}
	switch kind := event.GetKind().(type) {
	case *efrv1.Event_Notice:
		v.notice(kind.Notice.GetText(), kind.Notice.GetWarning())
	case *efrv1.Event_LoginUsed:
		if used := kind.LoginUsed; !used.GetAllowed() {
			v.notice("refused "+used.GetLogin()+" for "+used.GetDestination()+": "+used.GetReason(), true)
		}
	case *efrv1.Event_HostReached:
		if !kind.HostReached.GetAllowed() {
			v.notice("no connection to "+kind.HostReached.GetHost()+": "+kind.HostReached.GetRule(), true)
		}
	case *efrv1.Event_GuardrailChecked:
		if check := kind.GuardrailChecked; check.GetVerdict() != "pass" && check.GetVerdict() != "flag" {
			v.notice(fmt.Sprintf("guardrail %s (%s): %s", check.GetName(), check.GetVerdict(), check.GetReason()), true)
		}
	}
}

func (v *Text) showTurn(event *efrv1.Event) {
	switch kind := event.GetKind().(type) {
	case *efrv1.Event_TurnStarted:
		v.startTurn(kind.TurnStarted, event.GetTime().AsTime())
	case *efrv1.Event_TextDelta:
		v.stream(kind.TextDelta)
	case *efrv1.Event_Retrying:
		v.endReply()
		wait := time.Duration(kind.Retrying.GetWaitMs()) * time.Millisecond
		v.notice(kind.Retrying.GetReason()+"; trying again in "+duration(wait), true)
	case *efrv1.Event_ModelReplied:
		if usage := kind.ModelReplied.GetUsage(); usage.GetContextWindow() > 0 {
			v.turn.filled = max(1, 100*tokens(usage)/usage.GetContextWindow())
		}
		rest, continues := strings.CutPrefix(kind.ModelReplied.GetText(), v.streamed.String())
		if !continues {
			v.endReply()
		}
		v.say(rest)
		v.endReply()
	case *efrv1.Event_Steered:
		if len(v.steers) > 0 && v.steers[0] == kind.Steered.GetText() {
			v.steers = v.steers[1:]
		} else {
			v.prompt(",! " + kind.Steered.GetText())
		}
	case *efrv1.Event_Compacted:
		v.notice("the start of the conversation was summarised, to make room in the model's context", false)
	case *efrv1.Event_Rewound:
		text := fmt.Sprintf("rewound to before turn %d: the model no longer knows the turns from there on", kind.Rewound.GetBeforeTurn())
		if kind.Rewound.GetRedo() {
			text = "the rewind was taken back"
		}
		v.notice(text, false)
	case *efrv1.Event_Undone:
		v.notice(kind.Undone.GetSummary(), false)
	case *efrv1.Event_TurnPaused:
		v.endReply()
		v.turn.running = false
	case *efrv1.Event_TurnEnded:
		v.endTurn(kind.TurnEnded, event.GetTime().AsTime())
	}
}

func (v *Text) stream(delta *efrv1.TextDelta) {
	if delta.GetReasoning() {
		all := v.turn.reasoning + delta.GetText()
		v.turn.reasoning = strings.ToValidUTF8(all[max(0, len(all)-keptReasoning):], "")
		return
	}
	v.turn.reasoning = ""
	// A reply that began before this view did is shown when it is whole.
	if !v.Prompts || !v.lastStored.Before(v.opened) {
		v.say(delta.GetText())
	}
}

func (v *Text) showCall(event *efrv1.Event) {
	switch kind := event.GetKind().(type) {
	case *efrv1.Event_CallDecided:
		c := v.callByID(kind.CallDecided.GetCall().GetId())
		c.tool, c.summary, c.ruling = kind.CallDecided.GetCall().GetTool(), kind.CallDecided.GetSummary(), kind.CallDecided.GetRuling()
		c.delegated, c.asked = event.GetDelegate() != "", false
	case *efrv1.Event_Question:
		c := v.callByID(kind.Question.GetCall().GetId())
		if c.tool == "" {
			c.tool, c.summary, c.ruling = kind.Question.GetCall().GetTool(), kind.Question.GetSummary(), kind.Question.GetRuling()
		}
	case *efrv1.Event_Answered:
		if kind.Answered.GetAnswer() != efrv1.Answer_ANSWER_DEFER {
			v.callByID(kind.Answered.GetCallId()).answer = kind.Answered
		}
		if !v.turn.running {
			v.turn = turnState{running: true, mode: v.callByID(kind.Answered.GetCallId()).ruling.GetMode(), started: event.GetTime().AsTime()}
		}
	case *efrv1.Event_CallStarted:
		c := v.callByID(kind.CallStarted.GetCallId())
		c.placement, c.started = kind.CallStarted.GetPlacement(), event.GetTime().AsTime()
	case *efrv1.Event_CallOutput:
		v.callByID(kind.CallOutput.GetCallId()).addOutput(kind.CallOutput.GetData())
	case *efrv1.Event_CallFinished:
		c := v.callByID(kind.CallFinished.GetCallId())
		v.calls = slices.DeleteFunc(v.calls, func(other *openCall) bool { return other == c })
		v.finishCall(c, kind.CallFinished)
	}
}

func (v *Text) callByID(id string) *openCall {
	if i := slices.IndexFunc(v.calls, func(c *openCall) bool { return c.id == id }); i >= 0 {
		return v.calls[i]
	}
	v.calls = append(v.calls, &openCall{id: id})
	return v.calls[len(v.calls)-1]
}

func (v *Text) startTurn(start *efrv1.TurnStarted, at time.Time) {
	v.turn = turnState{running: true, mode: start.GetSettings().GetMode(), started: at}
	if v.Prompts {
		v.canvas.Gap()
		from := ", "
		if origin := start.GetOrigin(); origin != efrv1.Origin_ORIGIN_TERMINAL {
			from = efrv1.Name(origin) + ": "
		}
		v.prompt(from + start.GetPrompt())
	}
	// A wish for a command only reads. That is no choice of the user's, and what it may write is of no interest.
	isWish := start.GetTerminal().GetSuggestFor() != ""
	var others []string
	for _, note := range start.GetNotes() {
		switch {
		case strings.Contains(note, "this turn runs as"): // a turn that got less than it asked for says so first
			v.note(note, v.style.Dim)
		case !isWish || !strings.Contains(note, "auto can write only"):
			others = append(others, note)
		}
	}
	scope, chosen := scope(start), settingWords(start.GetChosen())
	if isWish {
		chosen = slices.DeleteFunc(chosen, func(words string) bool { return strings.HasPrefix(words, "profile ") })
	}
	if len(chosen) > 0 {
		scope += " · " + strings.Join(chosen, ", ")
	}
	switch {
	case v.turn.mode == efrv1.Mode_MODE_FULL:
		v.note(scope, v.style.Red)
		v.note(FullWarning, v.style.Red)
	case len(chosen) > 0 || (v.style.Color && !isWish):
		v.note(scope, v.style.Dim)
	}
	for _, note := range others {
		v.note(note, v.style.Dim)
	}
}

func scope(start *efrv1.TurnStarted) string {
	project, dir := start.GetProject(), start.GetDir()
	switch {
	case project == "":
		return screen.Path(dir)
	case rules.Within(dir, project), rules.Within(safepath.Resolve(dir), project):
		return filepath.Base(screen.Path(project))
	}
	return screen.Path(dir) + ", with " + screen.Path(project) + " as the project"
}

func settingWords(settings *efrv1.Settings) []string {
	var words []string
	for _, setting := range [][2]string{
		{"mode", efrv1.Name(settings.GetMode())}, {"model", settings.GetModel()},
		{"effort", settings.GetEffort()}, {"profile", efrv1.Name(settings.GetProfile())},
	} {
		if setting[1] != "" {
			words = append(words, setting[0]+" "+setting[1])
		}
	}
	return words
}

func (v *Text) endTurn(end *efrv1.TurnEnded, at time.Time) {
	v.endReply()
	for _, note := range end.GetNotes() {
		if v.style.Color { // a script gets whole paths
			note = screen.PathsIn(note)
		}
		v.note(note, v.style.Dim)
	}
	switch {
	case end.GetEnding() == efrv1.Ending_ENDING_INTERRUPTED:
		v.note("interrupted"+costOf(end.GetUsage()), v.style.Yellow)
	case end.GetEnding() == efrv1.Ending_ENDING_FAILED && v.Prompts && at.Before(v.opened):
		v.note(end.GetError(), v.style.Red)
	case end.GetEnding() == efrv1.Ending_ENDING_DONE && v.style.Color:
		v.turn.tokens = max(v.turn.tokens, tokens(end.GetUsage()))
		v.canvas.Line(v.status(at, 50) + v.style.Dim(costOf(end.GetUsage())))
	case costOf(end.GetUsage()) != "":
		v.canvas.Line(count(tokens(end.GetUsage())) + " tokens" + costOf(end.GetUsage()))
	}
	if v.style.Color && at.After(v.opened) && at.Sub(v.turn.started) >= longTurn && end.GetEnding() != efrv1.Ending_ENDING_INTERRUPTED {
		v.canvas.Signal("\a" + screen.Title("efr: "+efrv1.Name(end.GetEnding())))
	}
	v.turn, v.calls = turnState{}, nil
}

func (v *Text) say(text string) {
	if text == "" {
		return
	}
	if v.streamed.Len() == 0 && v.style.Color {
		v.canvas.Gap()
	}
	v.streamed.WriteString(text)
	safe := screen.Text(strings.ReplaceAll(text, "\r", ""))
	if v.style.Color {
		v.reply.write(safe)
	} else {
		v.canvas.Write(safe)
	}
}

func (v *Text) endReply() {
	v.reply.end()
	v.canvas.EndLine()
	if v.streamed.Len() > 0 && v.style.Color {
		v.canvas.Gap()
	}
	v.streamed.Reset()
	v.turn.reasoning = ""
}

// prompt shows the start of a message of the user's.
func (v *Text) prompt(text string) {
	const most = 6
	lines := strings.SplitN(strings.TrimSpace(text), "\n", most+1)
	if len(lines) > most {
		lines[most] = "…"
	}
	v.note(strings.Join(lines, "\n"), v.style.Bold)
}

func (v *Text) notice(text string, warning bool) {
	if warning {
		v.note(text, v.style.Yellow)
	} else {
		v.note(text, v.style.Dim)
	}
}

// note writes untrusted text on lines of its own, wrapped at words.
func (v *Text) note(text string, paint func(string) string) {
	for line := range strings.SplitSeq(screen.Text(strings.TrimSpace(text)), "\n") {
		for _, row := range screen.Hang("", line, "", v.width) {
			v.canvas.Line(paint(row))
		}
	}
}

func (v *Text) lines(rows []string) {
	for _, row := range rows {
		v.canvas.Line(row)
	}
}

func (v *Text) steered(text string) {
	v.steers = append(v.steers, text)
	if v.style.Color {
		v.prompt(",! " + text)
	}
}

// asked makes room for a question, which shows the call's diff in its stead.
func (v *Text) asked(question *efrv1.Question) {
	v.callByID(question.GetCall().GetId()).asked = true
	if v.style.Color {
		v.canvas.Gap()
		v.canvas.NoteText() // the question follows
	}
}
