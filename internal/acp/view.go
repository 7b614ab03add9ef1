package acp

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/screen"
)

// maxLiveOutput is how much of a running command's output the editor has. Each update replaces the last.
const maxLiveOutput = 4 << 10

// A view turns events into the editor's updates.
type view struct {
	*session
	// replays says that the editor has not seen the prompts, and is told of no failure by a response.
	replays bool
	// dir is where the current turn started.
	dir string
	// streamed is what the editor has had of the current reply.
	streamed string
	// replied says that a whole reply came last, which the next must not run into.
	replied bool
	// output holds, by call, the end of what each open call has printed.
	output map[string]string
}

func newView(s *session, replays bool) *view {
	return &view{session: s, replays: replays, output: map[string]string{}}
}

func (v *view) show(event *efrv1.Event) {
	v.shown = max(v.shown, event.Seq)
	v.showCall(event)
	if event.Delegate != "" {
		return
	}
	switch kind := event.Kind.(type) {
	case *efrv1.Event_TurnStarted:
		v.start(kind.TurnStarted)
	case *efrv1.Event_Steered:
		v.update(sdk.UpdateUserMessageText(kind.Steered.Text))
	case *efrv1.Event_TextDelta:
		if text := kind.TextDelta.Text; kind.TextDelta.Reasoning {
			v.update(sdk.UpdateAgentThoughtText(text))
		} else {
			v.streamed += text
			v.say(text)
		}
	case *efrv1.Event_ModelReplied:
		// Deltas are not stored, and a client that is slow loses some.
		if rest := strings.TrimPrefix(kind.ModelReplied.Text, v.streamed); rest != "" {
			v.say(rest)
		}
		v.streamed, v.replied = "", kind.ModelReplied.Text != "" && len(kind.ModelReplied.Calls) == 0
	case *efrv1.Event_Retrying:
		v.streamed = ""
		v.note(kind.Retrying.Reason + "; trying again")
	case *efrv1.Event_Notice:
		v.note(kind.Notice.Text)
	case *efrv1.Event_Undone:
		if kind.Undone.Redo {
			v.note(fmt.Sprintf("the changes of turn %d are back", kind.Undone.Turn))
		} else {
			v.note(fmt.Sprintf("turn %d was undone", kind.Undone.Turn))
		}
	case *efrv1.Event_Rewound:
		if kind.Rewound.Redo {
			v.note("the rewind was taken back")
		} else {
			v.note(fmt.Sprintf("rewound to before turn %d; the agent has forgotten that turn and the later ones", kind.Rewound.BeforeTurn))
		}
	case *efrv1.Event_TurnEnded:
		v.streamed = ""
		v.note(kind.TurnEnded.Notes...)
		if v.replays && kind.TurnEnded.Error != "" {
			v.note(kind.TurnEnded.Error)
		}
	}
}

func (v *view) start(started *efrv1.TurnStarted) {
	v.dir, v.replied = started.Dir, false
	if v.replays {
		v.update(sdk.UpdateUserMessageText(started.Prompt))
		for _, image := range started.Images {
			v.update(sdk.UpdateUserMessage(imageBlock(image)))
		}
	}
	v.note(started.Notes...)
}

func (v *view) say(text string) {
	if v.replied {
		text, v.replied = "\n\n"+text, false
	}
	v.update(sdk.UpdateAgentMessageText(text))
}

func (v *view) showInquiry(inquiry *efrv1.Inquiry) {
	text := "\n\n" + inquiry.Text + "\n"
	for _, option := range inquiry.Options {
		text += "\n- " + option
	}
	v.say(screen.Text(text))
}

func imageBlock(image *efrv1.Image) sdk.ContentBlock {
	return sdk.ImageBlock(base64.StdEncoding.EncodeToString(image.Data), image.MediaType)
}

// note shows lines of efr's own among the agent's words.
func (v *view) note(lines ...string) {
	for _, line := range lines {
		v.update(sdk.UpdateAgentMessageText("\n\n> efr: " + escapeMarkdown.Replace(screen.Line(line)) + "\n\n"))
	}
}

var escapeMarkdown = strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "`", "\\`", "[", `\[`, "<", `\<`, "~", `\~`, "&", `\&`)

// pointToTerminal stands in for a local-only question. An editor may answer with no person looking.
func (v *view) pointToTerminal(question *efrv1.Question) {
	v.note(fmt.Sprintf("only a terminal can answer this question (%s); run: efr resume %s", strings.Join(question.Ruling.Reasons, "; "), v.id))
}

// showCall shows the events of a call, a delegate's too.
func (v *view) showCall(event *efrv1.Event) {
	switch kind := event.Kind.(type) {
	case *efrv1.Event_CallDecided:
		v.decide(kind.CallDecided)
	case *efrv1.Event_CallStarted:
		v.updateCall(kind.CallStarted.CallId, sdk.WithUpdateStatus(sdk.ToolCallStatusInProgress))
	case *efrv1.Event_CallOutput:
		id := kind.CallOutput.CallId
		if before, open := v.output[id]; open {
			output := before + string(kind.CallOutput.Data)
			v.output[id] = output[max(0, len(output)-maxLiveOutput):]
			v.updateCall(id, sdk.WithUpdateContent([]sdk.ToolCallContent{printed(v.output[id])}))
		}
	case *efrv1.Event_CallFinished:
		v.finish(kind.CallFinished)
	case *efrv1.Event_PasswordPrompt:
		v.note("the command waits for a password, which efr reads only in a terminal; cancel it, and send the prompt from there")
	}
}

func (v *view) decide(decided *efrv1.CallDecided) {
	call := decided.Call
	options := []sdk.ToolCallStartOpt{sdk.WithStartKind(kindOf(call.Tool)), sdk.WithStartStatus(sdk.ToolCallStatusPending)}
	var input struct{ Path string }
	if json.Unmarshal([]byte(call.Input), &input) == nil {
		options = append(options, sdk.WithStartRawInput(json.RawMessage(call.Input)))
	}
	if input.Path != "" {
		options = append(options, sdk.WithStartLocations([]sdk.ToolCallLocation{{Path: absolute(v.dir, input.Path)}}))
	}
	v.output[call.Id] = ""
	v.update(sdk.StartToolCall(sdk.ToolCallId(call.Id), titleOf(call.Tool, decided.Summary), options...))
}

func (v *view) updateCall(id string, options ...sdk.ToolCallUpdateOpt) {
	if _, open := v.output[id]; open {
		v.update(sdk.UpdateToolCall(sdk.ToolCallId(id), options...))
	}
}

func (v *view) finish(finished *efrv1.CallFinished) {
	state := sdk.ToolCallStatusFailed
	if finished.Outcome == efrv1.Outcome_OUTCOME_OK {
		state = sdk.ToolCallStatusCompleted
	}
	content := diffContent(v.dir, finished.Diff)
	if len(content) == 0 {
		content = append(content, printed(finished.Result))
	}
	for _, image := range finished.Images {
		content = append(content, sdk.ToolContent(imageBlock(image)))
	}
	v.updateCall(finished.CallId, sdk.WithUpdateStatus(state), sdk.WithUpdateContent(content))
	delete(v.output, finished.CallId)

	var plan []sdk.PlanEntry
	for _, item := range finished.Checklist {
		plan = append(plan, sdk.PlanEntry{Content: screen.Line(item.Text), Status: planStates[item.State], Priority: sdk.PlanEntryPriorityMedium})
	}
	if len(plan) > 0 {
		v.update(sdk.UpdatePlan(plan...))
	}
}

var planStates = map[efrv1.Progress]sdk.PlanEntryStatus{
	efrv1.Progress_PROGRESS_TODO: sdk.PlanEntryStatusPending, efrv1.Progress_PROGRESS_DOING: sdk.PlanEntryStatusInProgress,
	efrv1.Progress_PROGRESS_DONE: sdk.PlanEntryStatusCompleted,
}

func kindOf(tool string) sdk.ToolKind {
	switch tool {
	case "shell":
		return sdk.ToolKindExecute
	case "read_file":
		return sdk.ToolKindRead
	case "write_file", "edit", "apply_patch":
		return sdk.ToolKindEdit
	case "web_fetch":
		return sdk.ToolKindFetch
	case "checklist":
		return sdk.ToolKindThink
	}
	return sdk.ToolKindOther
}

func titleOf(tool, summary string) string {
	if tool == "shell" {
		return screen.Line(screen.Exact(summary))
	}
	return screen.Line(screen.Exact(strings.TrimSpace(tool + " " + summary)))
}

func printed(output string) sdk.ToolCallContent {
	return verbatim(screen.Text(strings.ReplaceAll(output, "\r\n", "\n")))
}

// verbatim puts a text in a code block that nothing in it can close.
func verbatim(text string) sdk.ToolCallContent {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return sdk.ToolContent(sdk.TextBlock(fence + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence))
}
