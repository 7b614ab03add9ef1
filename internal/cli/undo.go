package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/tty"
	"github.com/efr-dev/efr/internal/cli/view"
)

func newUndoCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo",
		Short: "Revert the last turn that changed something here",
		Long: "Show what the last turn here changed, ask, and revert it. Run it again for the turn before.\n" +
			"A file that you changed since, or that another conversation may have, is skipped and named.",
		Args: cobra.NoArgs,
	}
	req, flags := &efrv1.UndoRequest{}, cmd.Flags()
	yes := flags.BoolP("yes", "y", false, "do not ask")
	dryRun := flags.BoolP("dry-run", "n", false, "show every step, and change nothing")
	list := flags.Bool("list", false, "list the turns that changed something here")
	all := flags.Bool("all", false, "with --list, list every undo and redo too")
	flags.BoolVar(&req.Redo, "redo", false, "bring back the turn that was undone last")
	flags.BoolVar(&req.Force, "force", false, "also revert files that were changed since; --redo brings those back too")
	turnFlag(cmd, &req.Turn)
	asJSON := jsonFlag(cmd)
	for _, other := range []string{"redo", "force", "turn", "dry-run"} {
		cmd.MarkFlagsMutuallyExclusive("list", other)
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := dial(a, efrv1.NewUndoServiceClient)
		if err != nil {
			return err
		}
		req.Caller = a.caller()
		u := undoer{app: a, client: client, req: req, json: *asJSON}
		switch {
		case *list:
			return u.list(cmd.Context(), *all)
		case *dryRun:
			_, err := u.preview(cmd.Context(), true)
			return err
		case *yes:
			return u.apply(cmd.Context(), true)
		case *asJSON:
			return usagef("--json cannot ask; add --yes, --dry-run or --list")
		}
		return u.askAndApply(cmd.Context())
	}
	return cmd
}

// turnFlag adds --turn.
func turnFlag(cmd *cobra.Command, turn *uint64) {
	cmd.Flags().Func("turn", "the turn's `number`, as efr undo --list shows it", func(text string) (err error) {
		if *turn, err = strconv.ParseUint(text, 10, 64); err != nil || *turn == 0 {
			return errors.New("it takes a turn's number; efr undo --list shows them")
		}
		return nil
	})
}

type undoer struct {
	*app
	client efrv1.UndoServiceClient
	req    *efrv1.UndoRequest
	json   bool
}

func (u undoer) send(ctx context.Context) (*efrv1.UndoResponse, error) {
	stream, err := u.client.Undo(ctx, u.req)
	if err != nil {
		return nil, err
	}
	plan := &efrv1.UndoResponse{}
	for part, err := range received(stream) {
		if err != nil {
			return nil, err
		}
		proto.Merge(plan, part)
	}
	return plan, nil
}

func (u undoer) preview(ctx context.Context, whole bool) (*efrv1.UndoResponse, error) {
	plan, err := u.send(ctx)
	if err != nil {
		return nil, err
	}
	return plan, u.show(plan, whole)
}

func (u undoer) show(plan *efrv1.UndoResponse, whole bool) error {
	if u.json {
		plan.Token = nil
		return u.printJSON(view.ObjectOf(plan))
	}
	fmt.Print(planView{plan, u.req.Redo, u.style()}.render(whole))
	return nil
}

func (u undoer) askAndApply(ctx context.Context) error {
	plan, err := u.preview(ctx, false)
	if err != nil {
		return err
	}
	question := "Undo this turn?"
	if u.req.Redo {
		question = "Redo this turn?"
	}
	switch yes, err := u.confirm(ctx, question); {
	case errors.Is(err, tty.ErrNoTerminal):
		return errors.New("nothing was changed, since there is no terminal to ask; add --yes")
	case err != nil:
		return err
	case !yes:
		return errors.New("nothing was changed")
	}
	u.req.Turn, u.req.Token = plan.GetTurn().GetTurn(), plan.GetToken()
	return u.apply(ctx, false)
}

// apply carries the plan out. If it was shown before, only what went wrong is shown now.
func (u undoer) apply(ctx context.Context, show bool) error {
	u.req.Apply = true
	plan, err := u.send(ctx)
	if err != nil {
		return err
	}
	result := planView{plan, u.req.Redo, u.style()}
	failed := result.skips(efrv1.Cause_CAUSE_FAILED)
	if show {
		err = u.show(plan, false)
	} else {
		fmt.Print(result.renderSkips(failed))
	}
	if len(failed) > 0 {
		return fmt.Errorf("turn %d is only partly %s: %s failed", plan.GetTurn().GetTurn(), result.done(), plural(len(failed), "path"))
	}
	if lost := slices.DeleteFunc(result.skips(efrv1.Cause_CAUSE_LOST), (*efrv1.UndoSkip).GetRebuildable); len(lost) > 0 {
		return fmt.Errorf("turn %d is only partly %s: %s cannot be restored", plan.GetTurn().GetTurn(), result.done(), plural(len(lost), "path"))
	}
	if !u.json {
		u.printf("%s\n", result.outcome())
	}
	return err
}

func (u undoer) list(ctx context.Context, all bool) error {
	list, err := u.client.ListChanges(ctx, &efrv1.ListChangesRequest{Caller: u.req.Caller, All: all})
	switch {
	case err != nil:
		return err
	case u.json:
		return u.printJSON(objectsOf(list.GetTurns()))
	case len(list.GetTurns()) == 0:
		u.printf("No turn has changed anything here.\n")
		return nil
	}
	rows := [][]string{{"TURN", "STARTED", "STATE", "PROMPT", "CHANGED"}}
	for _, turn := range list.GetTurns() {
		rows = append(rows, []string{
			strconv.FormatUint(turn.GetTurn(), 10), moment(turn.GetStarted().AsTime()), undoStates[turn.GetStatus()], turnLabel(turn), turn.GetChanges(),
		})
	}
	return u.printTable(rows)
}

var undoStates = map[efrv1.Standing]string{
	efrv1.Standing_STANDING_APPLIED: "applied", efrv1.Standing_STANDING_UNDONE: "undone",
	efrv1.Standing_STANDING_UNDOING: "undo cut short", efrv1.Standing_STANDING_REDOING: "redo cut short",
}
