package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/view"
	"github.com/efr-dev/efr/internal/screen"
)

func newSuggestCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "suggest [flags] WISH",
		Short: "Get a command to run yourself",
		Long: "Get a command to run yourself. The model may only read meanwhile, and efr never runs the command.\n" +
			"Typed as ,, WISH it leaves the command in your line editor; otherwise it prints it.",
	}
	// The model must not do the work itself.
	settings := &efrv1.Settings{Profile: efrv1.Profile_PROFILE_READONLY}
	modelFlags(cmd, settings)
	readPrompt := promptFlags(cmd)
	shell := cmd.Flags().String("shell", "", "the `name` of the shell that is to run it (default: that of $SHELL)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		request := &efrv1.SendRequest{Caller: a.caller(), Settings: settings, Approvals: a.approvals()}
		if err := readPrompt(a, args, request); err != nil {
			return err
		}
		if request.Prompt == "" {
			return usagef("there is no wish; give one as in: ,, the ten largest files here")
		}
		request.Terminal = cmp.Or(request.Terminal, &efrv1.Terminal{})
		request.Terminal.SuggestFor = filepath.Base(cmp.Or(*shell, os.Getenv("SHELL"), "zsh"))
		session, err := a.newSession(&followOptions{})
		if err != nil {
			return err
		}
		// A pipe gets the command alone.
		var said strings.Builder
		if !term.IsTerminal(int(os.Stdout.Fd())) {
			session.View = &view.Reply{Out: &said, Err: os.Stderr}
		}
		stream, err := session.Turns.Send(ctx, request)
		if err != nil {
			return err
		}
		if err := a.followToEnd(ctx, session, stream); err != nil || session.End == nil {
			return err
		}
		command := cmp.Or(session.Outcome.Suggestion, onlyCodeBlock(session.Outcome.Reply))
		if command == "" {
			return errors.New(strings.TrimSpace("the model suggested no command\n" + said.String()))
		}
		a.offer(ctx, session, command)
		return nil
	}
	return cmd
}

// onlyCodeBlock returns the command of a model that has answered with one short block of code, and no call.
func onlyCodeBlock(reply string) string {
	block := regexp.MustCompile("(?m)^```[a-z]*\n((?:.{0,120}\n){1,7})```$").FindStringSubmatch(reply)
	if block == nil || strings.Count(reply, "```") != 2 || screen.Exact(block[1]) != block[1] {
		return ""
	}
	// These mean more at a prompt than in a script. Only the suggest tool can tell where they are harmless.
	if strings.ContainsAny(block[1], "#!^") {
		return ""
	}
	return strings.TrimSpace(block[1])
}

// offer says what a command would do, and leaves it in the line editor or else prints it.
func (a *app) offer(ctx context.Context, session *view.Session, command string) {
	out := os.Stdout
	if !term.IsTerminal(int(out.Fd())) {
		out = os.Stderr
	}
	description, dangerous := describeLine(ctx, session, command)
	style := screen.StyleFor(out)
	paint := style.Cyan
	if dangerous {
		paint = style.Red
	}
	_, _ = io.WriteString(out, screen.Labelled(paint("↓ "), description, paint, screen.Width(out))) // the command matters more
	if !a.leaveInEditor(command) {
		fmt.Println(screen.Exact(command))
	}
}

// describeLine has efrd read a line where the user would run it. The model's own account counts for nothing.
func describeLine(ctx context.Context, session *view.Session, line string) (description string, dangerous bool) {
	input, _ := json.Marshal(map[string]string{"command": line}) // plain text
	explained, err := session.Turns.Explain(ctx, &efrv1.ExplainRequest{
		Caller: session.Caller, Tool: "shell", Input: string(input),
		Settings: &efrv1.Settings{Mode: efrv1.Mode_MODE_CAUTIOUS, Profile: efrv1.Profile_PROFILE_STANDARD},
	})
	if ruling := explained.GetRuling(); err == nil && ruling.GetDescription() != "" {
		return ruling.GetDescription(), ruling.GetDangerous()
	}
	return "efr cannot tell what this does", true
}
