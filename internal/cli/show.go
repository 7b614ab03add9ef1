package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/screen"
)

func newShowCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "show [CALL]", Short: "Print a call's whole output",
		Long: "Print a call's whole output. CALL is the start of an id from efr log. The default is the last call of this terminal.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			record, err := a.findCall(cmd.Context(), strings.ToLower(optional(args)))
			if err != nil {
				return err
			}
			fmt.Fprintln(os.Stderr, screen.Text(record.GetDecided().GetCall().GetTool()+" "+record.GetDecided().GetSummary()))
			if record.GetFinished() == nil {
				return errors.New("the call has not finished; efr resume shows it")
			}
			a.printf("%s\n", strings.TrimRight(a.wholeOutput(record), "\n"))
			return nil
		},
	}
}

// findCall returns the one call whose id starts so, or this terminal's last.
func (a *app) findCall(ctx context.Context, start string) (found *efrv1.CallRecord, err error) {
	turns, err := dial(a, efrv1.NewTurnServiceClient)
	if err != nil {
		return nil, err
	}
	request := &efrv1.ListCallsRequest{}
	if start == "" {
		list, err := turns.ListConversations(ctx, &efrv1.ListConversationsRequest{Caller: a.caller()})
		if err != nil {
			return nil, err
		}
		for _, conversation := range list.GetConversations() {
			if conversation.GetCurrent() {
				request = &efrv1.ListCallsRequest{Conversation: conversation.GetId(), Limit: 1}
			}
		}
		if request.Conversation == "" {
			return nil, errors.New("this terminal has made no call; efr log lists those of all")
		}
	}
	stream, err := turns.ListCalls(ctx, request)
	if err != nil {
		return nil, err
	}
	for record, err := range received(stream) {
		if err != nil {
			return nil, err
		}
		id := record.GetDecided().GetCall().GetId()
		if !strings.HasPrefix(id, start) {
			continue
		}
		if found != nil && found.GetDecided().GetCall().GetId() != id {
			return nil, usagef("several calls start with %q; give more of the id from efr log", start)
		}
		found = record
	}
	if found == nil {
		return nil, errors.New("there is no such call; efr log lists them")
	}
	return found, nil
}

// cutMark is what stands in a result for the middle of a long output.
var cutMark = regexp.MustCompile(`(?m)^\[… \d+ bytes left out; .* in \$SCRATCH/(output-\d+\.txt) …\]$`)

// wholeOutput is a call's result, or the file that holds all of an output that was cut.
func (a *app) wholeOutput(record *efrv1.CallRecord) string {
	result := record.GetFinished().GetResult()
	mark := cutMark.FindStringSubmatch(result)
	if mark == nil {
		return result
	}
	whole, err := a.readScratch(record.GetConversation(), mark[1])
	if err != nil {
		a.warnf("only the head and tail are left: %v", err)
		return result
	}
	if !strings.Contains(mark[0], "the whole output") {
		a.warnf("the output was too long to keep; this is its start")
	}
	return strings.ReplaceAll(ansi.Strip(whole), "\r\n", "\n")
}

// readScratch reads a file of $SCRATCH. A call can write there, so no link or pipe is followed.
func (a *app) readScratch(conversation, name string) (string, error) {
	const most = 64 << 20
	paths, err := a.paths()
	if err != nil {
		return "", err
	}
	return safepath.ReadNoLink(filepath.Join(paths.Scratch(), conversation, name), most)
}
