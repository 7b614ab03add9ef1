package rules

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// Actions and Classes list the valid names, for a config's "did you mean".
var (
	Actions = []Action{ActionAny, ActionRead, ActionWrite, ActionExecute, ActionNetwork}
	Classes = []Class{ClassScratch, ClassUserConfig, ClassUserData, ClassSystem, ClassSecrets}
)

// Check says what is wrong with a rule, such as one that could never match.
func (r Rule) Check() error {
	if !slices.Contains(Actions, r.Action) {
		return fmt.Errorf("unknown action %q; choices: any, read, write, execute, network", r.Action)
	}
	if r.Effect != Allow && r.Effect != Ask && r.Effect != Deny {
		return fmt.Errorf("unknown effect %q; choices: allow, ask, deny", r.Effect)
	}
	if r.Effect != Allow && r.Needs.Describe() != "" {
		return errors.New(`needs is only granted by a rule with effect = "allow"`)
	}
	return errors.Join(r.Resource.check(r.Action), r.Needs.check())
}

func (g Grant) check() error {
	var errs []error
	for _, host := range g.Hosts {
		errs = append(errs, CheckHost(host))
	}
	if slices.Contains(slices.Concat(g.Write, g.Unmask, g.Sockets, g.Devices), "") {
		errs = append(errs, errors.New("needs holds an empty path"))
	}
	return errors.Join(errs...)
}

func (r Resource) check(action Action) error {
	set := 0
	for _, isSet := range []bool{r.Any, r.Project, r.Class != "", r.Under != "", r.Host != "", r.Command != nil, r.Secret != nil} {
		if isSet {
			set++
		}
	}
	switch {
	case set != 1:
		return errors.New(`a resource is one of "any", "project", { class = … }, { under = … }, { host = … }, { command = … } and { secret = … }`)
	case r.Class != "" && !slices.Contains(Classes, r.Class):
		return fmt.Errorf("unknown class %q; choices: scratch, user_config, user_data, system, secrets", r.Class)
	case r.Host != "" && action != ActionNetwork && action != ActionAny:
		return fmt.Errorf(`a host goes with action = "network", not %q`, action)
	case r.Host != "":
		return CheckHost(r.Host)
	case r.Command != nil:
		return r.Command.check()
	case r.Secret != nil:
		return r.Secret.check(action)
	case action == ActionNetwork && !r.Any:
		return errors.New(`action = "network" takes "any", a host or a command as its resource`)
	case r.Under != "":
		return checkUnder(r.Under)
	}
	return nil
}

func (c *CommandPattern) check() error {
	switch {
	case c.Program == "":
		return errors.New("a command needs a program")
	case strings.ContainsAny(c.Program, " \t") && !strings.Contains(c.Program, "/"):
		return fmt.Errorf("program %q holds a space; put the words that follow the program in args", c.Program)
	case c.MinOperands != nil && c.MaxOperands != nil && *c.MinOperands > *c.MaxOperands:
		return errors.New("min_operands is above max_operands")
	}
	for _, limit := range []*int{c.MinOperands, c.MaxOperands, c.MaxOptions} {
		if limit != nil && *limit < 0 {
			return errors.New("min_operands, max_operands and max_options cannot be negative")
		}
	}
	for _, option := range c.Forbid {
		if !strings.HasPrefix(option, "-") || strings.Trim(option, "-") == "" {
			return fmt.Errorf("forbid lists options, such as -f or --force, not %q", option)
		}
	}
	if c.Under == "" || c.Under == "project" || c.Under == "scratch" {
		return nil
	}
	return checkUnder(c.Under)
}

func checkUnder(path string) error {
	if head, _, _ := strings.Cut(path, "/"); !filepath.IsAbs(path) && head != "~" && head != "$HOME" && head != "$SCRATCH" {
		return fmt.Errorf("under = %q must be absolute, or start with ~ or $SCRATCH", path)
	}
	if strings.Contains(path, "*") {
		return fmt.Errorf("under = %q takes no pattern; name the directory, and all below it is meant", path)
	}
	return nil
}
