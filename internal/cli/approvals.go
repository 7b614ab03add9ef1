package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/tty"
	"github.com/efr-dev/efr/internal/cli/view"
)

func newApprovalsCommand(a *app) *cobra.Command {
	cmd := newApprovalsList(a, "approvals", "List and answer the questions that wait")
	cmd.AddCommand(newApprovalsList(a, "list", "Show the questions that wait, the oldest first"), newApprove(a), newReject(a), newApprovalEdit(a), newImportCommand(a),
		newExportCommand(a, "export ID", "Write a waiting question with its conversation, for another machine", cobra.ExactArgs(1),
			func(id string) *efrv1.ExportRequest { return &efrv1.ExportRequest{QuestionId: id} }))
	return cmd
}

func (a *app) waitingQuestions(ctx context.Context) ([]*efrv1.Event, error) {
	approvals, err := dial(a, efrv1.NewApprovalServiceClient)
	if err != nil {
		return nil, err
	}
	list, err := approvals.ListApprovals(ctx, &efrv1.ListApprovalsRequest{})
	return list.GetQuestions(), err
}

func newApprovalsList(a *app, use, short string) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		events, err := a.waitingQuestions(cmd.Context())
		switch {
		case err != nil:
			return err
		case *asJSON:
			objects := make([]view.Object, len(events))
			for i, event := range events {
				objects[i] = questionObject(event)
			}
			return a.printJSON(objects)
		case len(events) == 0:
			a.printf("No question waits.\n")
			return nil
		}
		for _, event := range events {
			a.printQuestion(event)
		}
		a.printf("Answer with efr approvals approve ID, or efr approvals reject ID.\n")
		return nil
	}
	return cmd
}

func questionObject(event *efrv1.Event) view.Object {
	call := event.GetQuestion().GetCall()
	return view.EventObject(event).With("tool", call.GetTool()).With("input", view.CallInput(call.GetInput()))
}

func (a *app) printQuestion(event *efrv1.Event) {
	a.printf("%s  asked at %s in conversation %s\n", event.GetQuestion().GetId(), moment(event.GetTime().AsTime()), event.GetConversation())
	fmt.Print(a.style().Question(event.GetQuestion(), math.MaxInt))
}

func newApprove(a *app) *cobra.Command {
	request := &efrv1.AnswerRequest{Answer: efrv1.Answer_ANSWER_YES}
	return newAnswerCommand(a, "approve ID", "Let the call run, and go on with its turn", request)
}

func newReject(a *app) *cobra.Command {
	request := &efrv1.AnswerRequest{Answer: efrv1.Answer_ANSWER_NO}
	cmd := newAnswerCommand(a, "reject ID", "Refuse the call, and go on with its turn", request)
	cmd.Flags().StringVar(&request.Reason, "reason", "", "a `sentence` for the model")
	return cmd
}

func newApprovalEdit(a *app) *cobra.Command {
	request := &efrv1.AnswerRequest{Answer: efrv1.Answer_ANSWER_EDIT}
	cmd := newAnswerCommand(a, "edit ID --input JSON", "Give the call another input, have it decided again, and go on with its turn", request)
	cmd.Flags().Func("input", "the call's whole new input, as a `JSON` object", func(input string) error {
		request.Input = input
		return json.Unmarshal([]byte(input), new(map[string]json.RawMessage))
	})
	_ = cmd.MarkFlagRequired("input") // it fails only for a flag that does not exist
	return cmd
}

func newAnswerCommand(a *app, use, short string, request *efrv1.AnswerRequest) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1)}
	options := followFlags(cmd)
	cmd.ValidArgsFunction = func(cmd *cobra.Command, _ []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
		events, _ := a.waitingQuestions(cmd.Context())
		for _, event := range events {
			ids = append(ids, event.GetQuestion().GetId())
		}
		return ids, cobra.ShellCompDirectiveNoFileComp
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// Whoever paused once wants the next question kept too, not refused.
		if options.chosen == nil && !tty.Present() {
			options.chosen = efrv1.Approvals_APPROVALS_PAUSE.Enum()
		}
		request.Caller, request.QuestionId, request.Approvals = a.caller(), strings.TrimSpace(args[0]), options.approvals(a)
		return a.answer(cmd.Context(), request, options)
	}
	return cmd
}

// answer answers a question, and follows its turn if nobody else does.
func (a *app) answer(ctx context.Context, request *efrv1.AnswerRequest, options *followOptions) error {
	waiting, err := a.waitingQuestions(ctx)
	if err != nil {
		return err
	}
	session, err := a.newSession(options)
	if err != nil {
		return err
	}
	response, err := session.Turns.Answer(ctx, request)
	if err != nil {
		return err
	}
	if !response.GetResumed() {
		a.warnf("answered; the turn goes on where it was started")
		return nil
	}
	// The question tells the view which call the next events are about.
	for _, event := range waiting {
		if _, isText := session.View.(*view.Text); isText && strings.HasPrefix(event.GetQuestion().GetId(), request.GetQuestionId()) {
			session.View.Show(event)
		}
	}
	return a.watch(ctx, session, response.GetConversation(), response.GetSeq()-1)
}
