package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/view"
	"github.com/efr-dev/efr/internal/config"
)

const importChunk = 256 << 10

func newExportCommand(a *app, use, short string, args cobra.PositionalArgs, newRequest func(id string) *efrv1.ExportRequest) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: args}
	output := cmd.Flags().StringP("output", "o", "-", "write to this `file`, readable by you alone")
	jsonFlag(cmd)
	_ = cmd.Flags().MarkHidden("json") // an export is JSON anyway
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request := newRequest(optional(args))
		request.Caller = a.caller()
		document, err := a.export(cmd.Context(), request)
		switch {
		case err != nil:
			return err
		case *output != "-":
			return config.WriteFile(*output, document)
		case term.IsTerminal(1):
			a.printf("%s\n", bytes.TrimSpace(document))
			return nil
		}
		_, err = os.Stdout.Write(document)
		return err
	}
	return cmd
}

// export returns the whole document or none of it.
func (a *app) export(ctx context.Context, request *efrv1.ExportRequest) ([]byte, error) {
	approvals, err := dial(a, efrv1.NewApprovalServiceClient)
	if err != nil {
		return nil, err
	}
	stream, err := approvals.Export(ctx, request)
	if err != nil {
		return nil, err
	}
	var document []byte
	for chunk, err := range received(stream) {
		if err != nil {
			return nil, err
		}
		document = append(document, chunk.GetData()...)
	}
	return document, nil
}

func newImportCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "import [FILE]", Short: "Take over an exported question, under this machine's policy",
		Long: "Take over an exported question, under this machine's policy. Its conversation goes on in the current directory. With no file, read standard input.",
		Args: cobra.MaximumNArgs(1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		file := os.Stdin
		if path := optional(args); path != "" && path != "-" {
			if file, err = os.Open(path); err != nil {
				return err
			}
			defer file.Close()
		}
		imported, err := a.importFrom(cmd.Context(), file)
		switch question := imported.GetQuestion(); {
		case err != nil:
			return fmt.Errorf("import %s: %w", file.Name(), err)
		case *asJSON && question != nil:
			return a.printJSON(questionObject(question))
		case *asJSON:
			return a.printJSON(view.Object{}.With("conversation", imported.GetConversation()))
		case question != nil:
			a.printQuestion(question)
		default:
			a.printf("Imported the conversation %[1]s, in which no question waits; efr resume %[1]s goes on with it.\n", imported.GetConversation())
		}
		return nil
	}
	return cmd
}

func (a *app) importFrom(ctx context.Context, file io.Reader) (*efrv1.ImportResponse, error) {
	approvals, err := dial(a, efrv1.NewApprovalServiceClient)
	if err != nil {
		return nil, err
	}
	stream, err := approvals.Import(ctx)
	if err != nil {
		return nil, err
	}
	for request := (&efrv1.ImportRequest{Caller: a.caller()}); ; request = &(efrv1.ImportRequest{}) {
		if request.Data, err = io.ReadAll(io.LimitReader(file, importChunk)); err != nil {
			return nil, err
		}
		// If efrd has refused the stream, closing it gives the reason.
		if stream.Send(request) != nil || len(request.GetData()) < importChunk {
			return stream.CloseAndRecv()
		}
	}
}
