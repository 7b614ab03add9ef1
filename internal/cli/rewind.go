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
	"github.com/efr-dev/efr/internal/screen"
)

func newRewindCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rewind [N]",
		Short: "Go back to before a turn of this conversation, with the files and what the model remembers",
		Long: "Go back to before a turn of this conversation: the files and git's state in one step, and what the model remembers.\n" +
			"On a terminal it offers the turns to choose from; elsewhere, and with --yes, it takes the last.",
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
	}
	req, flags := &efrv1.RewindRequest{}, cmd.Flags()
	yes := flags.BoolP("yes", "y", false, "do not ask")
	dryRun := flags.BoolP("dry-run", "n", false, "show every step, and change nothing")
	list := flags.Bool("list", false, "list the turns of this conversation")
	flags.BoolVar(&req.KeepFiles, "keep-files", false, "rewind only the conversation, and leave the files as they are")
	flags.BoolVar(&req.Redo, "redo", false, "take the last rewind back")
	flags.BoolVar(&req.Force, "force", false, "also revert files that were changed since; --redo brings those back too")
	turnFlag(cmd, &req.Turn, "efr rewind --list")
	asJSON := jsonFlag(cmd)
	for _, other := range []string{"redo", "force", "turn", "dry-run", "keep-files"} {
		cmd.MarkFlagsMutuallyExclusive("list", other)
	}
	cmd.MarkFlagsMutuallyExclusive("redo", "turn")
	cmd.MarkFlagsMutuallyExclusive("force", "keep-files")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && (req.Turn != 0 || req.Redo || *list) {
			return usagef("a turn's number does not go with --turn, --redo or --list")
		}
		if len(args) > 0 && flags.Set("turn", args[0]) != nil {
			return usagef("%q is no turn's number; efr rewind --list shows them", args[0])
		}
		client, err := dial(a, efrv1.NewUndoServiceClient)
		if err != nil {
			return err
		}
		req.Caller = a.caller()
		r := rewinder{app: a, client: client, req: req, json: *asJSON}
		switch {
		case *list:
			return r.list(cmd.Context())
		case *dryRun:
			_, err := r.preview(cmd.Context(), true)
			return err
		case *yes:
			return r.apply(cmd.Context(), nil)
		case *asJSON:
			return usagef("--json cannot ask; add --yes, --dry-run or --list")
		}
		return r.askAndApply(cmd.Context())
	}
	return cmd
}

type rewinder struct {
	*app
	client efrv1.UndoServiceClient
	req    *efrv1.RewindRequest
	json   bool
}

func (r rewinder) list(ctx context.Context) error {
	list, err := r.client.ListTurns(ctx, &efrv1.ListTurnsRequest{Caller: r.req.Caller})
	if err != nil {
		return err
	}
	return r.printTurns(list.GetTurns(), r.json, "This conversation has no turn.")
}

// pick lets the user choose the turn, if there is a choice and a terminal to make it on.
func (r rewinder) pick(ctx context.Context) error {
	if r.req.Turn != 0 || r.req.Redo || !tty.Present() {
		return nil
	}
	list, err := r.client.ListTurns(ctx, &efrv1.ListTurnsRequest{Caller: r.req.Caller})
	if err != nil || len(list.GetTurns()) < 2 {
		return err
	}
	var items []string
	for _, turn := range list.GetTurns() {
		items = append(items, turnLine(turn))
	}
	terminal, err := tty.Open()
	if err != nil {
		return err
	}
	defer terminal.Close()
	chosen, err := terminal.Pick(ctx, "Go back to before which turn?", items)
	if err == nil {
		r.req.Turn = list.GetTurns()[chosen].GetTurn()
	}
	return err
}

func turnLine(turn *efrv1.ChangedTurn) string {
	line := "turn " + strconv.FormatUint(turn.GetTurn(), 10) + ": " + turnLabel(turn)
	if turn.GetChanges() != "" && turn.GetStatus() != efrv1.Standing_STANDING_UNDONE {
		line += "  [" + turn.GetChanges() + "]"
	}
	return screen.Line(line)
}

func (r rewinder) send(ctx context.Context) (*efrv1.RewindResponse, error) {
	stream, err := r.client.Rewind(ctx, r.req)
	if err != nil {
		return nil, err
	}
	plan := &efrv1.RewindResponse{}
	return plan, mergeParts(plan, received(stream))
}

func (r rewinder) preview(ctx context.Context, whole bool) (*efrv1.RewindResponse, error) {
	plan, err := r.send(ctx)
	if err != nil {
		return nil, err
	}
	return plan, r.show(plan, whole)
}

func (r rewinder) show(plan *efrv1.RewindResponse, whole bool) error {
	if r.json {
		plan = proto.CloneOf(plan)
		if plan.Files != nil {
			plan.Files.Token = nil
		}
		return r.printJSON(view.ObjectOf(plan))
	}
	style := r.style()
	title := fmt.Sprintf("Rewind to before turn %d:", plan.GetBeforeTurn())
	if plan.GetRedo() {
		title = "Take the rewind back:"
	}
	fmt.Println(style.Bold(title))
	turns := plan.GetTurns()
	for i, turn := range turns {
		if !whole && i == shownTurns {
			fmt.Printf("  %s\n", style.Dim("and "+plural(len(turns)-i, "later turn")))
			break
		}
		fmt.Printf("  %s%s\n", style.Red("forget  "), turnLine(turn))
	}
	for _, job := range plan.GetJobs() {
		fmt.Printf("  %s%s\n", style.Red("stop    "), screen.Line(job))
	}
	if r.req.KeepFiles {
		fmt.Printf("  %s\n", style.Dim("(the files stay as they are)"))
	}
	fmt.Print(planView{UndoResponse: plan.GetFiles(), style: style}.renderSteps(whole))
	return nil
}

// shownTurns keeps the preview of a long rewind on one screen.
const shownTurns = 10

func (r rewinder) askAndApply(ctx context.Context) error {
	if err := r.pick(ctx); err != nil {
		return err
	}
	plan, err := r.preview(ctx, false)
	if err != nil {
		return err
	}
	if err := r.confirmChange(ctx, "Rewind?"); err != nil {
		return err
	}
	r.req.Turn, r.req.Token = plan.GetBeforeTurn(), plan.GetFiles().GetToken()
	if turns := plan.GetTurns(); len(turns) > 0 {
		r.req.LastTurn = turns[len(turns)-1].GetTurn()
	}
	return r.apply(ctx, plan)
}

// apply carries the rewind out. What a preview has shown is not shown again, unless it has changed.
func (r rewinder) apply(ctx context.Context, previewed *efrv1.RewindResponse) error {
	r.req.Apply = true
	plan, err := r.send(ctx)
	if err != nil {
		return err
	}
	if previewed == nil || !slices.Equal(previewed.GetFiles().GetToken(), plan.GetFiles().GetToken()) {
		if err := r.show(plan, false); err != nil {
			return err
		}
	}
	files := planView{UndoResponse: plan.GetFiles(), style: r.style()}
	if !plan.GetDone() {
		stopped := ""
		if len(plan.GetJobs()) > 0 {
			stopped = ", but the jobs named above are stopped"
		}
		return fmt.Errorf("nothing was rewound, since not all files can go back now%s; run the same command again when they can, or add --keep-files", stopped)
	}
	if !r.json {
		r.sayDone(plan, files)
	}
	if plan.GetFiles() != nil && !plan.GetFiles().GetComplete() {
		if len(files.skips(efrv1.Cause_CAUSE_CONFLICT)) > 0 && !plan.GetRedo() {
			return fmt.Errorf("not all files came back; to revert what was skipped too, run efr rewind --redo and then efr rewind --force %d", plan.GetBeforeTurn())
		}
		return errors.New("not all files came back: what is named above stays as it is")
	}
	return nil
}

func (r rewinder) sayDone(plan *efrv1.RewindResponse, files planView) {
	if plan.GetRedo() {
		r.printf("The rewind is taken back%s.\n", files.exceptions())
	} else {
		r.printf("The conversation is as before turn %d%s; efr rewind --redo takes that back.\n", plan.GetBeforeTurn(), files.exceptions())
	}
	if prompt := plan.GetPrompt(); prompt != "" && !r.leaveInEditor(", "+prompt) {
		r.printf("Its prompt was: %s\n", screen.Text(prompt))
	}
}
