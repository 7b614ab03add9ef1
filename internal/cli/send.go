package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/proto"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/tty"
	"github.com/efr-dev/efr/internal/cli/view"
)

// maxPiped bounds what efr and efrd hold in memory. The model gets the two ends of a long text, and its file.
const maxPiped = 32 << 20

const acceptPlan = "I accept the plan. Carry it out."

func newPromptCommand(a *app, fresh bool, use, short string) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short,
		Long: short + ". Piped input is added to the prompt.",
	}
	settings, options, readPrompt := turnFlags(cmd), followFlags(cmd), promptFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request := &efrv1.SendRequest{Caller: a.caller(), New: fresh, Settings: settings, Approvals: options.approvals(a)}
		if err := readPrompt(a, args, request); err != nil {
			return err
		}
		switch {
		case request.Prompt != "":
			return a.send(cmd.Context(), request, options)
		case !fresh:
			return usagef("there is no prompt; give one as in: efr send fix the failing test")
		case !proto.Equal(settings, &efrv1.Settings{}):
			return usagef("a setting in a flag holds for one prompt, and there is none; efr mode sets this terminal's")
		}
		return a.startConversation(cmd.Context(), request, options)
	}
	return cmd
}

// promptFlags adds the flags with which the plugins send a prompt. It returns a function that fills a request
// with the prompt, the piped input and what happened in the terminal.
func promptFlags(cmd *cobra.Command) func(a *app, args []string, request *efrv1.SendRequest) error {
	prompt := promptFlag(cmd)
	commandsFile := cmd.Flags().String("commands-file", "", "a `file` of the last commands typed, as the shell's plugin writes it")
	return func(a *app, args []string, request *efrv1.SendRequest) (err error) {
		if request.Prompt, err = prompt(args); err != nil {
			return err
		}
		if request.Attachment, err = a.piped(); err != nil {
			return err
		}
		request.Terminal, err = typedBefore(cmd.Context(), *commandsFile, request.Prompt)
		if request.Prompt == "" {
			request.Prompt, request.Attachment = strings.TrimSpace(request.Attachment), ""
		}
		return err
	}
}

// send runs a turn, and another if the user accepts the plan that it ends with.
func (a *app) send(ctx context.Context, request *efrv1.SendRequest, options *followOptions) error {
	// Only someone who watches the turn and has typed nothing ahead is asked.
	watches := !options.json && !options.quiet && term.IsTerminal(int(os.Stdout.Fd())) && !tty.Background(os.Stdout) && !tty.Unread(os.Stdout)
	if watches && request.Approvals == efrv1.Approvals_APPROVALS_WAIT {
		if err := a.offerProject(ctx); err != nil {
			return err
		}
	}
	session, err := a.newSession(options)
	if err != nil {
		return err
	}
	for {
		stream, err := session.Turns.Send(ctx, request)
		if err != nil {
			return err
		}
		if err := a.follow(ctx, session, stream); err != nil || !session.End.GetPlan() {
			return err
		}
		if _, isText := session.View.(*view.Text); !isText || !session.Asks {
			return nil
		}
		if accepted, err := a.confirm(ctx, "Carry out this plan?"); !accepted {
			return err
		}
		request.Prompt, request.Attachment, request.Terminal, request.New = acceptPlan, "", nil, false
		request.Settings.Profile = efrv1.Profile_PROFILE_STANDARD
	}
}

func (a *app) startConversation(ctx context.Context, request *efrv1.SendRequest, options *followOptions) error {
	turns, err := dial(a, efrv1.NewTurnServiceClient)
	if err != nil {
		return err
	}
	stream, err := turns.Send(ctx, request)
	if err != nil {
		return err
	}
	for _, err := range received(stream) {
		if err != nil {
			return err
		}
	}
	if !options.json && !options.quiet {
		a.printf("The next prompt starts a new conversation.\n")
	}
	return nil
}

// promptFlag adds --prompt-file, and returns a function that gives the prompt from it or from the
// arguments. Other users can read a process's arguments, so the plugin uses the flag.
func promptFlag(cmd *cobra.Command) func(args []string) (string, error) {
	path := cmd.Flags().String("prompt-file", "", "read the prompt from a `file`, which keeps it out of ps")
	return func(args []string) (string, error) {
		if *path == "" {
			return strings.TrimSpace(strings.ToValidUTF8(strings.Join(args, " "), "\uFFFD")), nil
		}
		if len(args) > 0 {
			return "", usagef("give the prompt either as arguments or with --prompt-file")
		}
		file, err := os.Open(*path)
		if err != nil {
			return "", err
		}
		defer file.Close()
		text, err := readText(file, "the prompt")
		return strings.TrimSpace(text), err
	}
}

// piped returns standard input, unless that is a terminal or another device.
func (a *app) piped() (string, error) {
	if info, err := os.Stdin.Stat(); err != nil || info.Mode()&os.ModeCharDevice != 0 {
		return "", nil //nolint:nilerr // A closed input holds nothing.
	}
	hint := time.AfterFunc(5*time.Second, func() { a.warnf("waiting for the end of standard input; </dev/null sends none") })
	defer hint.Stop()
	return readText(os.Stdin, "the piped input")
}

func readText(from io.Reader, what string) (string, error) {
	decoder := unicode.BOMOverride(unicode.UTF8.NewDecoder())
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(from, decoder), maxPiped+1))
	switch {
	case err != nil:
		return "", fmt.Errorf("read %s: %w", what, err)
	case len(data) > maxPiped:
		return "", errors.New(what + " is larger than 32 MiB; send a part of it, or name its file in the prompt")
	}
	return strings.ToValidUTF8(string(data), "\uFFFD"), nil
}

func newSteerCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "steer MESSAGE", Short: "Tell this terminal's running turn something"}
	prompt := promptFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		text, err := prompt(args)
		if err != nil {
			return err
		}
		if text == "" {
			return usagef("there is no message; give one as in: ,! leave the tests alone")
		}
		turns, err := dial(a, efrv1.NewTurnServiceClient)
		if err != nil {
			return err
		}
		if _, err := turns.Steer(cmd.Context(), &efrv1.SteerRequest{Caller: a.caller(), Text: text}); err != nil {
			return err
		}
		a.printf("The turn reads this at its next step. efr resume shows the turn.\n")
		return nil
	}
	return cmd
}
