package acp

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	sdk "github.com/coder/acp-go-sdk"
	"google.golang.org/protobuf/proto"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/screen"
)

const undoCommand = "/undo"

// undo shows what efr undo would do, and does exactly that after a yes.
func (s *session) undo(ctx context.Context) error {
	plan, err := s.requestUndo(ctx, &efrv1.UndoRequest{Caller: s.caller})
	if err != nil {
		return err
	}
	id, title := sdk.ToolCallId(rand.Text()), fmt.Sprintf("Undo turn %d: %s", plan.Turn.GetTurn(), screen.Line(plan.Turn.GetLabel()))
	s.update(sdk.StartToolCall(id, title, sdk.WithStartKind(sdk.ToolKindEdit), sdk.WithStartStatus(sdk.ToolCallStatusPending)))
	call := sdk.ToolCallUpdate{ToolCallId: id, Title: sdk.PatchSet(title), Content: sdk.PatchSet(describeUndo(plan))}
	if s.choose(ctx, call, []choice{yes, no}) != yes {
		s.update(sdk.UpdateToolCall(id, sdk.WithUpdateStatus(sdk.ToolCallStatusFailed)))
		return nil
	}
	done, err := s.requestUndo(ctx, &efrv1.UndoRequest{Caller: s.caller, Turn: plan.Turn.GetTurn(), Token: plan.Token, Apply: true})
	state := sdk.ToolCallStatusCompleted
	if err != nil || len(done.Skipped) > 0 {
		state = sdk.ToolCallStatusFailed
	}
	s.update(sdk.UpdateToolCall(id, sdk.WithUpdateStatus(state), sdk.WithUpdateContent(describeUndo(done))))
	if err != nil {
		return err
	}
	return s.replay(ctx)
}

func (s *session) requestUndo(ctx context.Context, req *efrv1.UndoRequest) (*efrv1.UndoResponse, error) {
	whole := &efrv1.UndoResponse{}
	stream, err := efrv1.NewUndoServiceClient(s.efr.Conn()).Undo(ctx, req)
	if err != nil {
		return whole, err
	}
	return whole, each(stream, func(part *efrv1.UndoResponse) { proto.Merge(whole, part) })
}

func describeUndo(plan *efrv1.UndoResponse) []sdk.ToolCallContent {
	const mostLines = 200
	var lines []string
	for _, skip := range plan.Skipped {
		lines = append(lines, fmt.Sprintf("leaves %s: %s", screen.Path(string(skip.Path)), skip.Reason))
	}
	for _, what := range plan.Beyond {
		lines = append(lines, "cannot take back: "+what)
	}
	for _, commit := range plan.Commits {
		lines = append(lines, "takes away the commit "+commit)
	}
	for _, step := range plan.Steps {
		if len(step.GitDir) == 0 {
			lines = append(lines, efrv1.Name(step.Verb)+" "+screen.Path(string(step.Path)))
		}
	}
	if len(lines) > mostLines {
		lines = append(lines[:mostLines], fmt.Sprintf("and %d more; efr undo --dry-run --turn %d lists them all", len(lines)-mostLines, plan.Turn.GetTurn()))
	}
	for i, line := range lines {
		lines[i] = screen.Line(line)
	}
	return []sdk.ToolCallContent{verbatim(strings.Join(lines, "\n"))}
}
