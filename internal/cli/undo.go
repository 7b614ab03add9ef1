package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"strconv"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/tty"
	"github.com/efr-dev/efr/internal/cli/view"
)

func newUndoCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo [PATH...]",
		Short: "Revert the last turn that changed something here",
		Long: "Show what the last turn here changed, ask, and revert it. Run it again for the turn before.\n" +
			"What you changed since, or another conversation may have, is skipped and named.\n" +
			"With paths, take back only the last change of those.",
	}
	req, flags := &efrv1.UndoRequest{}, cmd.Flags()
	yes := flags.BoolP("yes", "y", false, "do not ask")
	dryRun := flags.BoolP("dry-run", "n", false, "show every step, and change nothing")
	list := flags.Bool("list", false, "list the turns that changed this project")
	all := flags.Bool("all", false, "with --list, list every undo and redo too")
	flags.BoolVar(&req.Redo, "redo", false, "bring back the turn that was undone last")
	flags.BoolVar(&req.Force, "force", false, "also revert files that were changed since; --redo brings those back too")
	turnFlag(cmd, &req.Turn, "efr undo --list")
	asJSON := jsonFlag(cmd)
	for _, other := range []string{"redo", "force", "turn", "dry-run"} {
		cmd.MarkFlagsMutuallyExclusive("list", other)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if *list && len(args) > 0 {
			return usagef("--list takes no path")
		}
		if req.Paths, err = absolutePaths(args); err != nil {
			return err
		}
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

// turnFlag adds --turn. lister is the command that shows the numbers.
func turnFlag(cmd *cobra.Command, turn *uint64, lister string) {
	cmd.Flags().Func("turn", "the turn's `number`, as "+lister+" shows it", func(text string) (err error) {
		if *turn, err = strconv.ParseUint(text, 10, 64); err != nil || *turn == 0 {
			return errors.New("it takes a turn's number; " + lister + " shows them")
		}
		return nil
	})
}

func absolutePaths(args []string) (paths [][]byte, err error) {
	for _, arg := range args {
		if arg == "" { // an unset variable would else stand for the whole directory
			return nil, usagef("a path is empty")
		}
		path, err := filepath.Abs(arg)
		if err != nil {
			return nil, err
		}
		paths = append(paths, []byte(path))
	}
	return paths, nil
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
	return plan, mergeParts(plan, received(stream))
}

// mergeParts puts a message together that was too large to be sent as one.
func mergeParts[M proto.Message](whole M, parts iter.Seq2[M, error]) error {
	for part, err := range parts {
		if err != nil {
			return err
		}
		proto.Merge(whole, part)
	}
	return nil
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
	fmt.Print(u.viewOf(plan).render(whole))
	return nil
}

func (u undoer) viewOf(plan *efrv1.UndoResponse) planView {
	return planView{UndoResponse: plan, redo: u.req.Redo, part: len(u.req.Paths) > 0, style: u.style()}
}

// confirmChange fails unless the user says yes.
func (a *app) confirmChange(ctx context.Context, question string) error {
	switch yes, err := a.confirm(ctx, question); {
	case errors.Is(err, tty.ErrNoTerminal):
		return errors.New("nothing was changed, since there is no terminal to ask; add --yes")
	case err != nil:
		return err
	case !yes:
		return errors.New("nothing was changed")
	}
	return nil
}

func (u undoer) askAndApply(ctx context.Context) error {
	plan, err := u.preview(ctx, false)
	if err != nil {
		return err
	}
	if len(plan.GetSteps()) == 0 && !plan.GetSettles() {
		return u.viewOf(plan).failure()
	}
	question := "Undo this turn?"
	if u.req.Redo {
		question = "Redo this turn?"
	} else if len(u.req.Paths) > 0 {
		question = "Undo this?"
	}
	if err := u.confirmChange(ctx, question); err != nil {
		return err
	}
	u.req.Token = plan.GetToken() // it also stands for the turn
	return u.apply(ctx, false)
}

// apply carries the plan out. If it was shown before, only what went wrong is shown now.
func (u undoer) apply(ctx context.Context, show bool) error {
	u.req.Apply = true
	plan, err := u.send(ctx)
	if err != nil {
		return err
	}
	result := u.viewOf(plan)
	if show {
		err = u.show(plan, false)
	} else {
		fmt.Print(result.renderSkips(result.skips(efrv1.Cause_CAUSE_FAILED), true))
	}
	if !u.json {
		fmt.Print(result.outcome())
	}
	return errors.Join(err, result.failure())
}

func (u undoer) list(ctx context.Context, all bool) error {
	list, err := u.client.ListChanges(ctx, &efrv1.ListChangesRequest{Caller: u.req.Caller, All: all})
	if err != nil {
		return err
	}
	return u.printTurns(list.GetTurns(), u.json, "No turn has changed anything here.")
}

func (a *app) printTurns(turns []*efrv1.ChangedTurn, asJSON bool, ifNone string) error {
	if asJSON {
		return a.printJSON(objectsOf(turns))
	}
	if len(turns) == 0 {
		a.printf("%s\n", ifNone)
		return nil
	}
	rows := [][]string{{"TURN", "STARTED", "STATE", "PROMPT", "CHANGED"}}
	for _, turn := range turns {
		state, changes := undoStates[turn.GetStatus()], turn.GetChanges()
		if turn.GetPartlyUndone() {
			state = "partly undone"
		}
		if project := otherProject(turn); project != "" {
			changes = "in " + project + ": " + changes
		}
		rows = append(rows, []string{strconv.FormatUint(turn.GetTurn(), 10), moment(turn.GetStarted().AsTime()), state, turnLabel(turn), changes})
	}
	return a.printTable(rows)
}

var undoStates = map[efrv1.Standing]string{
	efrv1.Standing_STANDING_APPLIED: "applied", efrv1.Standing_STANDING_UNDONE: "undone",
	efrv1.Standing_STANDING_UNDOING: "undo unfinished", efrv1.Standing_STANDING_REDOING: "redo unfinished",
}
