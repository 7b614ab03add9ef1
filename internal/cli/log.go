package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/view"
	"github.com/efr-dev/efr/internal/screen"
)

// loggedCall is a line of efr log --json.
type loggedCall struct {
	Time         time.Time     `json:"time"`
	Conversation string        `json:"conversation"`
	Turn         uint64        `json:"turn"`
	TurnID       string        `json:"turn_id"`
	CallID       string        `json:"call_id"`
	Tool         string        `json:"tool"`
	Summary      string        `json:"summary"`
	Input        any           `json:"input"`
	Mode         string        `json:"mode"`
	Decision     string        `json:"decision"`
	Rule         string        `json:"rule"`
	Reasons      []string      `json:"reasons"`
	LocalOnly    bool          `json:"local_only"`
	Answer       string        `json:"answer"`
	AnsweredBy   string        `json:"answered_by"`
	AnswerReason string        `json:"answer_reason"`
	Placement    string        `json:"placement"`
	Outcome      string        `json:"outcome"`
	ExitCode     int32         `json:"exit_code"`
	DurationMS   int64         `json:"duration_ms"`
	Hosts        []string      `json:"hosts"`
	RefusedHosts []string      `json:"refused_hosts"`
	Logins       []view.Object `json:"logins"`
	Verdicts     []view.Object `json:"verdicts"`
	Answers      []view.Object `json:"answers"`
	Guardrails   []view.Object `json:"guardrails"`
}

func newLogCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "log", Short: "List every call with its decision, its rule and who answered", Args: cobra.NoArgs}
	request := &efrv1.ListCallsRequest{}
	asJSON := jsonFlag(cmd)
	cmd.Flags().Uint32VarP(&request.Limit, "limit", "n", 0, "list only this many of the last calls")
	cmd.Flags().StringVar(&request.Conversation, "conversation", "", "list only the calls of the conversation with this `id`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		turns, err := dial(a, efrv1.NewTurnServiceClient)
		if err != nil {
			return err
		}
		stream, err := turns.ListCalls(cmd.Context(), request)
		if err != nil {
			return err
		}
		for record, err := range received(stream) {
			if err != nil {
				return err
			}
			call := flattenCall(record)
			if !*asJSON {
				fmt.Print(call.lines(a.style(), record))
			} else if err := a.printJSON(call); err != nil {
				return err
			}
		}
		return nil
	}
	return cmd
}

func flattenCall(record *efrv1.CallRecord) loggedCall {
	decided, ruling := record.GetDecided(), record.GetDecided().GetRuling()
	call := loggedCall{
		Time: record.GetTime().AsTime(), Conversation: record.GetConversation(), Turn: record.GetTurn(), TurnID: record.GetTurnId(),
		CallID: decided.GetCall().GetId(), Tool: decided.GetCall().GetTool(), Summary: decided.GetSummary(), Input: view.CallInput(decided.GetCall().GetInput()),
		Mode: efrv1.Name(ruling.GetMode()), Decision: efrv1.Name(ruling.GetDecision()), Reasons: append([]string{}, ruling.GetReasons()...), LocalOnly: ruling.GetLocalOnly(),
		Placement: efrv1.Name(record.GetStarted().GetPlacement()), Outcome: efrv1.Name(record.GetFinished().GetOutcome()),
		ExitCode: record.GetFinished().GetExitCode(), DurationMS: record.GetFinished().GetDurationMs(),
		Hosts: []string{}, RefusedHosts: []string{}, Logins: objectsOf(record.GetLogins()),
		Verdicts: objectsOf(ruling.GetVerdicts()), Answers: objectsOf(record.GetAnswers()), Guardrails: objectsOf(record.GetGuardrails()),
	}

	var rules []string
	for _, verdict := range ruling.GetVerdicts() {
		if verdict.GetDecision() == ruling.GetDecision() {
			rules = appendOnce(rules, verdict.GetRule())
		}
	}
	call.Rule = strings.Join(rules, "; ")
	for _, answer := range record.GetAnswers() {
		call.Answer, call.AnsweredBy, call.AnswerReason = efrv1.Name(answer.GetAnswer()), efrv1.Name(answer.GetBy()), answer.GetReason()
	}
	for _, reached := range record.GetHosts() {
		if reached.GetAllowed() {
			call.Hosts = appendOnce(call.Hosts, reached.GetHost())
		} else {
			call.RefusedHosts = appendOnce(call.RefusedHosts, reached.GetHost())
		}
	}
	return call
}

func objectsOf[Message proto.Message](messages []Message) []view.Object {
	objects := make([]view.Object, len(messages))
	for i, message := range messages {
		objects[i] = view.ObjectOf(message)
	}
	return objects
}

func appendOnce(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func (c loggedCall) lines(style screen.Style, record *efrv1.CallRecord) string {
	facts := []string{"call " + c.CallID, "turn " + strconv.FormatUint(c.Turn, 10), c.Mode, cmp.Or(c.Outcome, "not finished")}
	add := func(label, value string) {
		if value != "" {
			facts = append(facts, label+value)
		}
	}
	add("rule: ", c.Rule)
	add(c.Answer+" by ", c.AnsweredBy)
	add("", c.AnswerReason)
	add("hosts: ", strings.Join(c.Hosts, ", "))
	add("refused hosts: ", strings.Join(c.RefusedHosts, ", "))
	for _, use := range record.GetLogins() {
		what := strings.TrimSpace(use.Login + " " + use.Destination)
		if use.Allowed {
			add("lent: ", what)
		} else {
			add("refused: ", what+" ("+use.Reason+")")
		}
	}
	return fmt.Sprintf("%s %s %s %s\n  %s\n", style.Dim(moment(c.Time)), paintDecision(style, record.GetDecided().GetRuling().GetDecision()),
		style.Bold(screen.Line(c.Tool)), screen.Line(c.Summary), style.Dim(screen.Line(strings.Join(facts, " · "))))
}
