package acp

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	sdk "github.com/coder/acp-go-sdk"
	"google.golang.org/protobuf/proto"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/screen"
)

// A choice is one button of a question. The zero choice is a no.
type choice struct {
	label  string
	kind   sdk.PermissionOptionKind
	answer efrv1.Answer
	reason string
}

var (
	yes = choice{label: "Yes", kind: sdk.PermissionOptionKindAllowOnce, answer: efrv1.Answer_ANSWER_YES}
	no  = choice{label: "No", kind: sdk.PermissionOptionKindRejectOnce}
)

// ask puts a question to the editor and hands its answer to efrd. ctx ends when it is answered elsewhere.
func (s *session) ask(ctx context.Context, question *efrv1.Question) {
	var chosen choice
	switch inquiry := question.Inquiry; {
	case inquiry == nil:
		chosen = s.choose(ctx, callOf(question), choicesOf(question))
	case inquiry.YesOrNo:
		chosen = s.choose(ctx, inquiryOf(question), []choice{yes, no})
	default:
		chosen = s.askForWords(ctx, question)
	}
	// This fails if someone else has answered first, or if the turn is over.
	_, _ = s.turns.Answer(ctx, &efrv1.AnswerRequest{
		Caller: s.caller, QuestionId: question.Id, Approvals: efrv1.Approvals_APPROVALS_WAIT,
		Answer: max(chosen.answer, efrv1.Answer_ANSWER_NO), Reason: chosen.reason,
	})
}

// choose returns the choice that the editor names. Anything else, an error too, is a no.
func (s *session) choose(ctx context.Context, call sdk.ToolCallUpdate, choices []choice) choice {
	var options []sdk.PermissionOption
	for i, c := range choices {
		options = append(options, sdk.PermissionOption{OptionId: sdk.PermissionOptionId(strconv.Itoa(i)), Name: c.label, Kind: c.kind})
	}
	response, err := s.editor.RequestPermission(ctx, sdk.RequestPermissionRequest{SessionId: s.id, ToolCall: call, Options: options})
	if err != nil || response.Outcome.Selected == nil {
		return no
	}
	at := slices.IndexFunc(options, func(o sdk.PermissionOption) bool { return o.OptionId == response.Outcome.Selected.OptionId })
	if at < 0 {
		return no
	}
	return choices[at]
}

func choicesOf(question *efrv1.Question) []choice {
	const lasting = sdk.PermissionOptionKindAllowAlways
	choices := []choice{yes}
	if question.AlwaysRules != "" {
		choices = append(choices,
			choice{label: "Yes, for this conversation", kind: lasting, answer: efrv1.Answer_ANSWER_CONVERSATION},
			choice{label: "Always", kind: lasting, answer: efrv1.Answer_ANSWER_ALWAYS})
	}
	if dir := question.RegisterDir; dir != "" {
		choices = append(choices, choice{label: "Yes, and register " + screen.Line(screen.Path(dir)), kind: lasting, answer: efrv1.Answer_ANSWER_REGISTER})
	}
	return append(choices, no)
}

// callOf shows a question as the terminal does, but leaves its diff to the editor.
func callOf(question *efrv1.Question) sdk.ToolCallUpdate {
	withoutDiff := proto.CloneOf(question)
	withoutDiff.Diff = ""
	text := screen.Style{}.BriefQuestion(withoutDiff, math.MaxInt)
	if rule := cmp.Or(question.AlwaysDescription, question.AlwaysRules); rule != "" {
		text += "\nA lasting yes allows: " + screen.Exact(rule)
	}
	tool := question.Call.GetTool()
	return sdk.ToolCallUpdate{
		ToolCallId: sdk.ToolCallId(question.Call.GetId()), Title: sdk.PatchSet(titleOf(tool, question.Summary)), Kind: sdk.PatchSet(kindOf(tool)),
		Content: sdk.PatchSet(append(diffContent(question.Dir, question.Diff), verbatim(text))),
	}
}

func inquiryOf(question *efrv1.Question) sdk.ToolCallUpdate {
	return sdk.ToolCallUpdate{ToolCallId: sdk.ToolCallId(question.Call.GetId()), Title: sdk.PatchSet(screen.Line(question.Inquiry.Text))}
}

func (s *session) askForWords(ctx context.Context, question *efrv1.Question) choice {
	const picked, typed = "option", "words"
	fields := map[string]sdk.ElicitationPropertySchema{typed: {String: &sdk.ElicitationPropertySchemaString{Title: new("Your own answer")}}}
	if options := question.Inquiry.Options; len(options) > 0 {
		fields[picked] = sdk.ElicitationPropertySchema{String: &sdk.ElicitationPropertySchemaString{Title: new("Choose"), Enum: options}}
	}
	response, err := s.editor.CreateElicitation(ctx, sdk.CreateElicitationRequest{Form: &sdk.CreateElicitationForm{
		Message: screen.Text(question.Inquiry.Text), Session: &sdk.ElicitationSessionScope{SessionId: s.id},
		RequestedSchema: sdk.ElicitationSchema{Type: sdk.ElicitationSchemaTypeObject, Properties: fields},
	}})
	if err != nil || response.Accept == nil {
		return no
	}
	var words []string
	for _, field := range []string{picked, typed} {
		if value := response.Accept.Content[field].String; value != nil && strings.TrimSpace(string(*value)) != "" {
			words = append(words, string(*value))
		}
	}
	if len(words) == 0 {
		return no
	}
	return choice{answer: efrv1.Answer_ANSWER_YES, reason: strings.Join(words, "; ")}
}
