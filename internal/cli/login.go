package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/tty"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/screen"
)

// maxKey leaves room for the signed tokens that some gateways use as keys.
const maxKey = 16 << 10

func newLoginCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login [PROVIDER | mcp:NAME]",
		Short: "Store the key of a model provider, or log in to an MCP server",
		Long: "Ask for a provider's key, or read it from standard input, try it, and keep it in efr's secrets.\n" +
			"The key is only ever sent to the address that the provider has now.\n" +
			"With mcp:NAME, log in to that MCP server in your browser.",
		Example:   "  efr login anthropic\n  pass show openai | efr login openai\n  efr login mcp:tracker",
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: config.BuiltinProviders,
	}
	remove := cmd.Flags().Bool("remove", false, "remove the stored key")
	unchecked := cmd.Flags().Bool("no-check", false, "store the key without trying it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		if name, isServer := strings.CutPrefix(optional(args), "mcp:"); isServer {
			return a.loginMCP(ctx, name, *remove)
		}
		models, err := dial(a, efrv1.NewModelServiceClient)
		if err != nil {
			return err
		}
		if len(args) == 0 && !*remove && term.IsTerminal(int(os.Stdin.Fd())) {
			name, err := a.pickProvider(ctx)
			if err != nil {
				return err
			}
			args = []string{name}
		}
		target, err := models.DescribeProvider(ctx, &efrv1.DescribeProviderRequest{Caller: a.caller(), Provider: optional(args)})
		if err != nil {
			return err
		}
		if *remove {
			if _, err := models.Logout(ctx, &efrv1.LogoutRequest{Caller: a.caller(), Provider: target.GetProvider()}); err != nil {
				return err
			}
			a.printf("removed the key of %s\n", target.GetProvider())
			return nil
		}
		key, err := readKey(ctx, fmt.Sprintf("key for %s (%s): ", target.GetProvider(), target.GetBaseUrl()))
		if err != nil {
			return err
		}
		done, err := models.Login(ctx, &efrv1.LoginRequest{Caller: a.caller(), Provider: target.GetProvider(), Key: key, Unchecked: *unchecked})
		if err != nil {
			return err
		}
		a.printf("stored the key of %s\n", target.GetProvider())
		for _, note := range done.GetNotes() {
			a.warnf("%s", note)
		}
		return nil
	}
	return cmd
}

// readKey takes the first line of a pipe, as password managers print notes below the password.
func readKey(ctx context.Context, prompt string) ([]byte, error) {
	if term.IsTerminal(int(os.Stdin.Fd())) {
		terminal, err := tty.Open()
		if err != nil {
			return nil, err
		}
		defer terminal.Close()
		line, err := terminal.ReadLine(ctx, screen.Line(prompt), false)
		return bytes.TrimSpace([]byte(line)), err
	}
	input, err := io.ReadAll(io.LimitReader(os.Stdin, maxKey+1))
	if err != nil {
		return nil, fmt.Errorf("read the key: %w", err)
	}
	line, _, _ := bytes.Cut(bytes.TrimPrefix(input, []byte("\uFEFF")), []byte("\n"))
	if len(line) > maxKey {
		return nil, fmt.Errorf("the key is longer than %d KiB; give the key alone", maxKey>>10)
	}
	return bytes.TrimSpace(line), nil
}

// pickProvider offers a menu of the built-in providers and the config's own.
func (a *app) pickProvider(ctx context.Context) (string, error) {
	names := slices.Clone(config.BuiltinProviders)
	if cfg, err := a.loadConfig(); err == nil {
		for _, name := range slices.Sorted(maps.Keys(cfg.Providers)) {
			names = appendOnce(names, name)
		}
	}
	for i, name := range names {
		a.printf("%d. %s\n", i+1, screen.Line(name))
	}
	terminal, err := tty.Open()
	if err != nil {
		return "", err
	}
	defer terminal.Close()
	for {
		line, err := terminal.ReadLine(ctx, fmt.Sprintf("provider (1 to %d): ", len(names)), true)
		line = strings.ToLower(strings.TrimSpace(line))
		if number, _ := strconv.Atoi(line); number >= 1 && number <= len(names) {
			line = names[number-1]
		}
		if err != nil || slices.Contains(names, line) {
			return line, err
		}
	}
}
