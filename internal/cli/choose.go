package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/view"
	"github.com/efr-dev/efr/internal/screen"
)

// setting is one of the things that a terminal chooses for its prompts.
type setting struct {
	id efrv1.Setting
	// key is the setting's key in config.toml.
	key string
	// choices are shown and completed; a setting without any takes any word.
	choices []string
	put     func(into *efrv1.Settings, value string) error
	get     func(*efrv1.Choices) (value string, source efrv1.Source)
}

func terminalSettings() []setting {
	return []setting{{
		id: efrv1.Setting_SETTING_MODE, key: "permissions.mode", choices: modes.names(),
		put: func(s *efrv1.Settings, value string) (err error) { s.Mode, err = modes.parse(value); return err },
		get: func(c *efrv1.Choices) (string, efrv1.Source) {
			return efrv1.Name(c.GetSettings().GetMode()), c.GetModeSource()
		},
	}, {
		id: efrv1.Setting_SETTING_MODEL, key: "model.name",
		put: func(s *efrv1.Settings, value string) error { s.Model = value; return nil },
		get: func(c *efrv1.Choices) (string, efrv1.Source) { return c.GetSettings().GetModel(), c.GetModelSource() },
	}, {
		id: efrv1.Setting_SETTING_EFFORT, key: "model.effort", choices: efforts,
		put: func(s *efrv1.Settings, value string) error { s.Effort = strings.ToLower(value); return nil },
		get: func(c *efrv1.Choices) (string, efrv1.Source) { return c.GetSettings().GetEffort(), c.GetEffortSource() },
	}, {
		id: efrv1.Setting_SETTING_PROFILE, key: "permissions.profile", choices: profiles.names(),
		put: func(s *efrv1.Settings, value string) (err error) { s.Profile, err = profiles.parse(value); return err },
		get: func(c *efrv1.Choices) (string, efrv1.Source) {
			return efrv1.Name(c.GetSettings().GetProfile()), c.GetProfileSource()
		},
	}}
}

// name is spelled out here, since asking protobuf for it would unpack its descriptors at each start.
func (s setting) name() string {
	return strings.ToLower(strings.TrimPrefix(efrv1.Setting_name[int32(s.id)], "SETTING_"))
}

func newSettingCommands(a *app) (commands []*cobra.Command) {
	for _, s := range terminalSettings() {
		commands = append(commands, s.command(a))
	}
	return commands
}

func (s setting) command(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   s.name() + " [NAME|default]",
		Short: "Show or choose the " + s.name() + " of this terminal's prompts",
		Args:  cobra.MaximumNArgs(1),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			switch {
			case len(args) > 0:
				return nil, cobra.ShellCompDirectiveNoFileComp
			case s.id == efrv1.Setting_SETTING_MODEL:
				return append(a.modelNames(cmd.Context()), "default"), cobra.ShellCompDirectiveNoFileComp
			}
			return append(slices.Clone(s.choices), "default"), cobra.ShellCompDirectiveNoFileComp
		},
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request, err := s.request(args)
		if err != nil {
			return withCode(exitUsage, err)
		}
		response, err := a.choose(cmd.Context(), request)
		if err != nil {
			return err
		}
		for _, note := range response.GetNotes() {
			defer a.warnf("%s", note)
		}
		value, source := s.get(response.GetChoices())
		if reason := response.GetSandboxError(); reason != "" && s.id == efrv1.Setting_SETTING_MODE {
			defer a.warnf("auto needs the sandbox; turns run as cautious: %s. efr sandbox check shows more.", strings.TrimSuffix(reason, "."))
		}
		switch {
		case *asJSON:
			return a.printJSON(view.Object{}.With(s.name(), value).With("source", efrv1.Name(source)))
		case request.GetSet().GetMode() == efrv1.Mode_MODE_FULL:
			a.warnf("%s", view.FullWarning)
			a.warnf("efr reads each line: it denies secrets and its own config, and asks for sudo, for a process that outlives the turn and for a delete of ~, / or a project.")
			a.warnf("a script or a program that a line starts is not read; it can do what you can.")
		default:
			s.print(a.style(), value, source)
		}
		return nil
	}
	return cmd
}

// modelNames asks the provider, for as long as someone waits after pressing Tab.
func (a *app) modelNames(ctx context.Context) []string {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	models, err := dial(a, efrv1.NewModelServiceClient)
	if err != nil {
		return nil
	}
	list, _ := models.ListModels(ctx, &efrv1.ListModelsRequest{Caller: a.caller()})
	return slices.DeleteFunc(list.GetNames(), func(name string) bool { return screen.Line(name) != name })
}

func (s setting) request(args []string) (*efrv1.ChooseRequest, error) {
	switch {
	case len(args) == 0:
		return &efrv1.ChooseRequest{}, nil
	case strings.EqualFold(args[0], "default"):
		return &efrv1.ChooseRequest{Clear: []efrv1.Setting{s.id}}, nil
	case strings.TrimSpace(args[0]) == "":
		return nil, fmt.Errorf("the %s is empty; name one, or default", s.name())
	}
	request := &efrv1.ChooseRequest{Set: &efrv1.Settings{}}
	return request, s.put(request.Set, args[0])
}

func (a *app) choose(ctx context.Context, request *efrv1.ChooseRequest) (*efrv1.ChooseResponse, error) {
	turns, err := dial(a, efrv1.NewTurnServiceClient)
	if err != nil {
		return nil, err
	}
	request.Caller = a.caller()
	return turns.Choose(ctx, request)
}

func (s setting) print(style screen.Style, value string, source efrv1.Source) {
	comment := "# " + s.origin(source)
	if len(s.choices) > 0 {
		comment += "; choices: " + strings.Join(s.choices, ", ")
	}
	fmt.Fprintf(os.Stdout, "%s = %s  %s\n", s.name(), screen.Line(cmp.Or(value, "unset")), style.Dim(comment))
}

func (s setting) origin(source efrv1.Source) string {
	switch source {
	case efrv1.Source_SOURCE_TERMINAL:
		return "this terminal (," + s.name() + ")"
	case efrv1.Source_SOURCE_CONFIG:
		return "config.toml (" + s.key + ")"
	default:
		return "default"
	}
}

func newTagCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "tag", Short: "Print this terminal's choices, for the prompt of sticky mode", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			response, err := a.choose(cmd.Context(), &efrv1.ChooseRequest{})
			if err != nil {
				return err
			}
			var words []string
			for _, s := range terminalSettings() {
				if value, source := s.get(response.GetChoices()); source == efrv1.Source_SOURCE_TERMINAL {
					words = append(words, value)
				}
			}
			a.printf("%s\n", strings.Join(words, " "))
			return nil
		},
	}
}

func newAwayCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "away [on|off]", Short: "Say that you are away, so that a question waits only a while",
		Args: cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs), ValidArgs: []string{"on", "off"},
		RunE: func(cmd *cobra.Command, args []string) error {
			turns, err := dial(a, efrv1.NewTurnServiceClient)
			if err != nil {
				return err
			}
			away := len(args) == 0 || args[0] == "on"
			if _, err := turns.SetAway(cmd.Context(), &efrv1.SetAwayRequest{Away: away}); err != nil {
				return err
			}
			if !away {
				a.printf("You are back: a question waits for your answer.\n")
				return nil
			}
			wait := "a while"
			if cfg, err := a.loadConfig(); err == nil {
				wait = cfg.Questions.AwayTimeout.String()
			}
			a.printf("You are away: a question waits only %s, and then its call does not run.\n", wait)
			return nil
		},
	}
}
