package view

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/tty"
	"github.com/efr-dev/efr/internal/screen"
)

const (
	// frame is the time between two draws while nothing else happens.
	frame       = 100 * time.Millisecond
	maxLiveRows = 14
	spinner     = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
	// reasoningRows is how much of the model's reasoning shows, and keptReasoning the bytes that fill them.
	reasoningRows = 2
	keptReasoning = 1 << 10
	// longCall is how long a call runs before a plain view tells of it.
	longCall = time.Second
)

// Input is the user's side of a running turn.
type Input struct {
	// Keys says that typing steers the turn.
	Keys bool
	// Steer is the line being typed.
	Steer string
	// Stopping says that the turn was told to stop.
	Stopping bool
}

// Draw brings the screen up to date.
func (v *Text) Draw(input Input) error {
	v.measure()
	now := time.Now()
	if !v.style.Color {
		v.announce(now)
		v.echo(input)
		return v.canvas.Draw(nil, v.width)
	}
	if !v.turn.running {
		return v.canvas.Draw(nil, v.width)
	}

	rows := v.reply.unfinished()
	turning := []rune(spinner)
	sign := string(turning[now.UnixMilli()/frame.Milliseconds()%int64(len(turning))])
	for _, c := range v.calls {
		rows = append(rows, v.liveCall(c, sign, now)...)
	}
	rows = append(rows, v.liveReasoning()...)
	rows = append(rows, v.statusRow(sign, input, now))
	if input.Steer != "" {
		typed := screen.Line(input.Steer) + "▏"
		rows = append(rows, v.style.Bold(",! ")+ansi.TruncateLeft(typed, ansi.StringWidth(typed)-v.width+len(",! ")+1, "…"))
	}
	// A live row that scrolled off the top could not be erased.
	room := max(1, min(maxLiveRows, v.height-2))
	return v.canvas.Draw(rows[max(0, len(rows)-room):], v.width)
}

// clear takes the live rows away, so that something else can use the terminal.
func (v *Text) clear() error {
	v.canvas.EndLine()
	return v.canvas.Draw(nil, v.width)
}

func (v *Text) liveCall(c *openCall, sign string, now time.Time) []string {
	facts := c.how()
	switch {
	case c.tool == "":
		return nil
	case !c.started.IsZero():
		if took := now.Sub(c.started); took >= time.Second {
			facts = append(facts, duration(took))
		}
	case c.answer == nil && c.ruling.GetDecision() == efrv1.Decision_DECISION_REVIEW:
		facts = append(facts, "under review")
	}
	return append(v.row(c, v.style.Cyan(sign), facts), v.outputRows(c, lastLines(string(c.output), outputRows))...)
}

func (v *Text) liveReasoning() []string {
	if v.turn.reasoning == "" {
		return nil
	}
	words := screen.Line(strings.Join(strings.Fields(v.turn.reasoning), " "))
	rows := screen.Hang("  ", screen.EachWord(words, v.style.Dim), "  ", v.width)
	return rows[max(0, len(rows)-reasoningRows):]
}

func (v *Text) statusRow(sign string, input Input, now time.Time) string {
	row := v.style.Dim(sign+" ") + v.status(now, 0)
	var hints []string
	switch {
	case input.Stopping:
		hints = []string{"stopping"}
	case input.Steer != "":
		hints = []string{"Enter steers"}
	case input.Keys:
		hints = []string{"type to steer", "Esc stops", "^Z leaves"}
		if slices.ContainsFunc(v.calls, func(c *openCall) bool { return c.tool == shellTool && c.runsLong(now) }) {
			hints = []string{"Esc stops", "^B makes it a job", "^Z leaves", "type to steer"}
		}
	}
	if v.turn.reasoning != "" {
		hints = append([]string{"thinking"}, hints...)
	}
	for _, hint := range hints {
		if longer := row + v.style.Dim(" · "+hint); ansi.StringWidth(longer) <= v.width {
			row = longer
		}
	}
	return row
}

// status tells a turn's mode, time and tokens, and how full the context is if that is above some per cent.
func (v *Text) status(now time.Time, worthTelling int) string {
	paint := v.style.Dim
	if v.turn.mode == efrv1.Mode_MODE_FULL {
		paint = v.style.Red
	}
	facts := " · " + duration(now.Sub(v.turn.started)) + " · " + count(v.turn.tokens) + " tokens"
	if int(v.turn.filled) > worthTelling {
		facts += fmt.Sprintf(" · context %d%%", v.turn.filled)
	}
	return paint(efrv1.Name(v.turn.mode)) + v.style.Dim(facts)
}

// announce stands in for live rows in plain text: it names a long call, and passes on its output.
func (v *Text) announce(now time.Time) {
	for _, c := range v.calls {
		if !c.runsLong(now) {
			continue
		}
		if !c.announced {
			c.announced = true
			v.lines(v.row(c, "…", c.how()))
		}
		whole := strings.LastIndexByte(string(c.output), '\n') + 1
		v.lines(v.outputRows(c, lastLines(string(c.output[:whole]), outputRows)))
		c.output = c.output[whole:]
	}
}

// echo shows typing in plain text.
func (v *Text) echo(input Input) {
	if input.Steer == "" && v.input.Steer != "" {
		v.canvas.EndLine()
	} else {
		v.canvas.Write(tty.Echo(v.input.Steer, input.Steer))
	}
	v.input = input
}

func tokens(usage *efrv1.Usage) int64 { return usage.GetInputTokens() + usage.GetOutputTokens() }

// costOf words what a turn has cost and how much of its input the provider had cached, as facts of the
// status row. It is empty where no price is known.
func costOf(usage *efrv1.Usage) string {
	var facts string
	switch {
	case usage != nil && usage.CostUsd != nil:
		facts = " · " + dollars(usage.GetCostUsd())
	case usage.GetKnownCostUsd() > 0:
		facts = " · at least " + dollars(usage.GetKnownCostUsd())
	default:
		return ""
	}
	if cached, input := usage.GetCachedTokens(), usage.GetInputTokens(); cached > 0 && input > 0 {
		facts += fmt.Sprintf(" · %d%% cached", 100*cached/input)
	}
	return facts
}

// dollars shows parts of a cent where they matter.
func dollars(amount float64) string {
	switch {
	case amount >= 1 || amount == 0:
		return fmt.Sprintf("$%.2f", amount)
	case amount >= 0.01:
		return strings.TrimSuffix(fmt.Sprintf("$%.3f", amount), "0")
	}
	return fmt.Sprintf("$%.4f", max(amount, 0.0001))
}

func count(n int64) string {
	switch {
	case n < 1000:
		return strconv.FormatInt(n, 10)
	case n < 1_000_000:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	default:
		return fmt.Sprintf("%.1fM", float64(n)/1e6)
	}
}

func duration(d time.Duration) string {
	if d < 10*time.Second {
		return fmt.Sprintf("%.1fs", max(0, d.Seconds()))
	}
	return d.Truncate(time.Second).String()
}
