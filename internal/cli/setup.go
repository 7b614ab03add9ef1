package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/tty"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/screen"
)

// setup is one run of efr setup. A choice that a flag gives is not asked for.
type setup struct {
	*app
	paths config.Paths
	// yes makes the changes that the flags name, and asks nothing.
	yes bool

	provider, model, baseURL, api string
	keyFromStdin                  bool
	shell                         string
	// capture is nil while it has not been chosen.
	capture *bool
	mode    string
}

const noShell = "none"

func newSetupCommand(a *app) *cobra.Command {
	s := &setup{app: a}
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Set up the model, your shell and the default mode",
		Long: "Set up the model, the plugin in your shell's start-up file, the capture of output and the default mode, and check\n" +
			"the sandbox. Nothing changes without a yes, and it is safe to run again.\n" +
			"With --yes it asks nothing: it adds the plugin, and makes the other changes that the flags name.",
		Example: "  efr setup\n  pass show anthropic | efr setup --yes --provider anthropic --key-stdin --capture --mode auto\n" +
			"  efr setup --yes --base-url http://127.0.0.1:8080/v1 --model qwen3-coder",
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.BoolVarP(&s.yes, "yes", "y", false, "make the changes without asking")
	flags.StringVar(&s.provider, "provider", "", "the `name` of the model's provider; with --base-url, the name to give it (default local)")
	flags.StringVar(&s.model, "model", "", "the model's `name`")
	flags.StringVar(&s.baseURL, "base-url", "", "the `address` of another server")
	flags.StringVar(&s.api, "api", "openai-chat", "the `protocol` of that server: openai-chat, openai-responses or anthropic")
	flags.BoolVar(&s.keyFromStdin, "key-stdin", false, "read the provider's key from standard input")
	flags.StringVar(&s.shell, "shell", "", "the `shell` to add the plugin to: zsh, bash, fish or none (default: that of $SHELL)")
	captures := flags.Bool("capture", false, "let efr see what your commands print; --capture=false switches it off")
	flags.StringVar(&s.mode, "mode", "", "the default `mode`: manual, cautious or auto")
	defaultModes := []string{"manual", "cautious", "auto"}
	completeFlag(cmd, "provider", func() []string { return config.BuiltinProviders })
	completeFlag(cmd, "shell", func() []string { return append(slices.Clone(shellNames), noShell) })
	completeFlag(cmd, "mode", func() []string { return defaultModes })
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if flags.Changed("capture") {
			s.capture = captures
		}
		s.mode, s.shell = strings.ToLower(s.mode), strings.ToLower(s.shell)
		switch {
		case s.mode != "" && !slices.Contains(defaultModes, s.mode):
			return usagef("the default mode cannot be %q; choices: %s", s.mode, strings.Join(defaultModes, ", "))
		case s.shell != "" && s.shell != noShell && !slices.Contains(shellNames, s.shell):
			return usagef("efr has no plugin for %q; choices: %s, %s", s.shell, strings.Join(shellNames, ", "), noShell)
		case !s.yes && !tty.Present():
			return usagef("there is no terminal to ask, so nothing was changed; add --yes and the flags of efr setup --help")
		}
		if s.paths, err = a.pathsToChange(); err != nil {
			return err
		}
		return s.run(cmd.Context())
	}
	return cmd
}

func (s *setup) run(ctx context.Context) error {
	s.heading("Model")
	if err := s.setUpModel(ctx); err != nil {
		return err
	}
	s.heading("Shell")
	loaded, err := s.setUpShell(ctx)
	if err != nil {
		return err
	}
	s.heading("Sandbox and mode")
	if err := s.setUpMode(ctx); err != nil {
		return err
	}
	status, err := s.daemonStatus(ctx)
	if err != nil {
		return err
	}
	s.heading("Next")
	switch {
	case status.GetModelError() != "":
		s.say("A prompt needs a model; run efr setup again once you have one. efr wrap, efr run and efr undo work now.")
	case loaded:
		s.printf("Open a new terminal, go to a project, and type:  , what does this project do?\n")
	default:
		s.printf("Go to a project, and run:  efr send what does this project do\n")
	}
	return nil
}

func (s *setup) heading(text string) { fmt.Println(s.style().Bold(text)) }

// say writes a paragraph, wrapped at words.
func (*setup) say(text string) { fmt.Print(screen.Labelled("", text, nil, screen.Width(os.Stdout))) }

func (s *setup) done(format string, args ...any) {
	fmt.Println(s.style().Green("✓"), screen.Line(fmt.Sprintf(format, args...)))
}

// agrees asks before a change, unless --yes has answered.
func (s *setup) agrees(ctx context.Context, question string) (bool, error) {
	if s.yes {
		return true, nil
	}
	return s.confirm(ctx, question)
}

// configure sets keys of config.toml after a yes to a question, and reports whether the file now has them.
// An empty value removes its key.
func (s *setup) configure(ctx context.Context, question string, settings ...[2]string) (bool, error) {
	var edits []config.Edit
	var shown []string
	for _, setting := range settings {
		if key, value := setting[0], setting[1]; value == "" {
			edits = append(edits, config.Unset(key))
		} else {
			edits, shown = append(edits, config.Set(key, value)), append(shown, fmt.Sprintf("%s = %q", key, value))
		}
	}
	change, err := config.Plan(s.paths, edits...)
	if err != nil || change.Before == change.After {
		return err == nil, err
	}
	if agreed, err := s.agrees(ctx, question); !agreed {
		return false, err
	}
	if err := change.Write(); err != nil {
		return false, err
	}
	fmt.Print(screen.Labelled("  ", screen.Path(s.paths.ConfigFile())+" now has "+strings.Join(shown, ", "), s.style().Dim, screen.Width(os.Stdout)))
	return true, nil
}

func (s *setup) setUpMode(ctx context.Context) error {
	sandbox, err := dial(s.app, efrv1.NewSandboxServiceClient)
	if err != nil {
		return err
	}
	report, err := sandbox.CheckSandbox(ctx, &efrv1.CheckSandboxRequest{})
	if err != nil {
		return err
	}
	if report.GetAvailable() {
		s.done("the sandbox works, so auto can run here")
	} else {
		report.Findings = slices.DeleteFunc(report.Findings, func(f *efrv1.SandboxFinding) bool { return f.GetFix() == "" })
		printSandboxReport(s.app, report)
	}
	cfg, err := s.loadConfig()
	if err != nil {
		return err
	}
	mode := s.mode
	if mode == "" && !s.yes && report.GetAvailable() && !cfg.Permissions.ModeSet {
		s.say("In cautious, the default, each command that does more than read asks you first. In auto, " +
			"commands run at once in a sandbox that can write only the project, and few ask.")
		mode = "auto"
	}
	if mode != "" {
		if set, err := s.configure(ctx, "Make "+mode+" the default mode?", [2]string{"permissions.mode", mode}); err != nil {
			return err
		} else if set {
			s.done("the default mode is %s", mode)
			return nil
		}
	}
	s.done("the default mode is %s; ,mode chooses another for one terminal", cfg.Permissions.Mode)
	return nil
}
