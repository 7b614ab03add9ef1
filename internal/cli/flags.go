package cli

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/reflect/protoreflect"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// choices are the values of an enum that a user may name.
type choices[E protoreflect.Enum] struct {
	what   string
	values []E
}

var (
	modes = choices[efrv1.Mode]{"mode", []efrv1.Mode{
		efrv1.Mode_MODE_MANUAL, efrv1.Mode_MODE_CAUTIOUS, efrv1.Mode_MODE_AUTO, efrv1.Mode_MODE_FULL,
	}}
	profiles = choices[efrv1.Profile]{"profile", []efrv1.Profile{
		efrv1.Profile_PROFILE_STANDARD, efrv1.Profile_PROFILE_READONLY, efrv1.Profile_PROFILE_PLAN,
	}}
	// efforts are only offered: each provider has its own set.
	efforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}
)

func (c choices[E]) names() []string {
	names := make([]string, len(c.values))
	for i, value := range c.values {
		names[i] = efrv1.Name(value)
	}
	return names
}

// parse reads a name in any letter case.
func (c choices[E]) parse(name string) (E, error) {
	for _, value := range c.values {
		if strings.EqualFold(name, efrv1.Name(value)) {
			return value, nil
		}
	}
	var none E
	return none, fmt.Errorf("unknown %s %q; choices: %s", c.what, name, strings.Join(c.names(), ", "))
}

// addFlag adds a flag, named after the enum, that sets into.
func (c choices[E]) addFlag(cmd *cobra.Command, into *E, usage string) {
	cmd.Flags().Func(c.what, usage, func(name string) (err error) {
		*into, err = c.parse(name)
		return err
	})
	completeFlag(cmd, c.what, c.names)
}

// completeFlag has the shell offer words for a flag's value.
func completeFlag(cmd *cobra.Command, flag string, words func() []string) {
	// It fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(flag, func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		return words(), cobra.ShellCompDirectiveNoFileComp
	})
}

// policyFlags adds --mode and --profile, and returns the settings that they fill.
func policyFlags(cmd *cobra.Command) *efrv1.Settings {
	settings := &efrv1.Settings{}
	modes.addFlag(cmd, &settings.Mode, "permission `mode`: manual, cautious, auto or full")
	profiles.addFlag(cmd, &settings.Profile, "`profile` that narrows the mode: standard, readonly or plan")
	return settings
}

// turnFlags adds --model, --effort and --max-cost to the [policyFlags].
func turnFlags(cmd *cobra.Command) *efrv1.Settings {
	settings := policyFlags(cmd)
	modelFlags(cmd, settings)
	cmd.Flags().Func("max-cost", "ask whether to go on once the turn has cost so many `dollars`", func(text string) (err error) {
		settings.MaxCost, err = strconv.ParseFloat(strings.TrimPrefix(text, "$"), 64)
		if err != nil || !(settings.MaxCost > 0) || math.IsInf(settings.MaxCost, 0) {
			return errors.New("give a number of dollars above zero, such as 2.50")
		}
		return nil
	})
	return settings
}

func modelFlags(cmd *cobra.Command, settings *efrv1.Settings) {
	cmd.Flags().StringVar(&settings.Model, "model", "", "the model's `name`")
	cmd.Flags().StringVar(&settings.Effort, "effort", "", "reasoning effort, a `level` such as low, medium or high")
	completeFlag(cmd, "effort", func() []string { return efforts })
}

// jsonFlag adds --json.
func jsonFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print JSON")
}
