package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/connect"
)

func newConfigCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "config", Short: "Read, change and check config.toml"}
	cmd.AddCommand(newConfigGet(a), newConfigSet(a), newConfigUnset(a), newConfigShow(a), newConfigCheck(a),
		newConfigEdit(a), newConfigReload(a))
	return cmd
}

func (a *app) loadConfig() (*config.Config, error) {
	paths, err := a.paths()
	if err != nil {
		return nil, err
	}
	return config.Load(paths)
}

func newConfigGet(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "get KEY",
		Short:             "Print the value of a key, or its default",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeConfigKey,
		RunE: func(_ *cobra.Command, args []string) error {
			cfg, err := a.loadConfig()
			if err != nil {
				return err
			}
			value, err := cfg.Get(args[0])
			if value != "" {
				a.printf("%s\n", value)
			}
			return err
		},
	}
}

func newConfigSet(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set KEY VALUE",
		Short: "Give a key a value, and keep the rest of the file as it is",
		Example: `  efr config set permissions.mode auto
  efr config set network.allow '["docs.example.org", "*.example.com"]'`,
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: completeConfigKey,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.editConfig(cmd, config.Set(args[0], args[1]))
		},
	}
	cmd.Flags().SetInterspersed(false) // a value may start with a dash
	return cmd
}

func newConfigUnset(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "unset KEY",
		Short:             "Remove a key, a table or an entry of a list",
		Example:           "  efr config unset 'permissions.rules[0]'",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeConfigKey,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.editConfig(cmd, config.Unset(args[0])) },
	}
}

func (a *app) editConfig(cmd *cobra.Command, edit config.Edit) error {
	paths, err := a.pathsToChange()
	if err != nil {
		return err
	}
	if err := config.Apply(paths, edit); err != nil {
		return err
	}
	if cfg, err := config.Load(paths); err != nil {
		a.warnf("the change is saved, but the file is not yet in order:\n%v", err)
	} else {
		a.warnOfConfig(cfg)
	}
	a.warnIfHeld(cmd.Context())
	return nil
}

// warnOfConfig names what loads and yet will not do what it seems to say.
func (a *app) warnOfConfig(cfg *config.Config) {
	for _, warning := range cfg.Warnings() {
		a.warnf("%s", warning)
	}
}

func newConfigShow(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "show", Short: "Print the whole config, with its defaults", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		cfg, err := a.loadConfig()
		if err != nil {
			return err
		}
		if !*asJSON {
			a.printf("%s", cfg.TOML())
			return nil
		}
		object, err := cfg.JSON()
		return cmp.Or(err, a.printJSON(json.RawMessage(object)))
	}
	return cmd
}

func newConfigCheck(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "check [FILE]",
		Short: "Check config.toml and projects.toml, or another file in config.toml's place",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			paths, err := a.paths()
			if err != nil {
				return err
			}
			file := paths.ConfigFile()
			var cfg *config.Config
			if len(args) == 1 {
				file = args[0]
				cfg, err = config.LoadFile(file)
			} else {
				_, projectsErr := config.LoadProjects(paths)
				cfg, err = config.Load(paths)
				err = errors.Join(err, projectsErr)
			}
			if err != nil {
				return err
			}
			a.warnOfConfig(cfg)
			a.printf("%s: ok\n", file)
			return nil
		},
	}
}

func newConfigReload(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "reload",
		Short: "Have the daemon read the config now, with any change that was held back during a full turn",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := a.loadConfig(); err != nil {
				return fmt.Errorf("%w\nthe daemon keeps the last good config", err)
			}
			daemon, err := dial(a, efrv1.NewDaemonServiceClient)
			if err != nil {
				return err
			}
			if _, err := daemon.Reload(cmd.Context(), &efrv1.ReloadRequest{}); err != nil {
				return err
			}
			a.printf("config reloaded\n")
			return nil
		},
	}
}

// completeConfigKey offers keys, and then the words that the key takes.
func completeConfigKey(cmd *cobra.Command, args []string, _ string) (words []string, _ cobra.ShellCompDirective) {
	for _, key := range config.Keys() {
		switch {
		case len(args) == 0 && !strings.Contains(key.Name, "[]") && !strings.Contains(key.Name, "NAME"):
			words = append(words, cobra.CompletionWithDesc(key.Name, strings.ReplaceAll(key.Doc, "`", "")))
		case len(args) == 1 && cmd.Name() == "set" && key.Name == args[0]:
			words = key.Choices
		}
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}

// warnIfHeld tells the user that a saved change is not in force. It starts no daemon: with none, nothing is held.
func (a *app) warnIfHeld(ctx context.Context) {
	paths, err := a.paths()
	if err != nil {
		return
	}
	conn := connect.Existing(paths)
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if status, _ := efrv1.NewDaemonServiceClient(conn).Status(ctx, &efrv1.StatusRequest{Caller: a.caller()}); status.GetConfigHeld() {
		a.warnf("a full turn holds this change back, since it may loosen permissions; efr config reload puts it in force")
	}
}
