package cli

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

var commaCommand = regexp.MustCompile(`^,([a-z]+)(?:\s+(.*))?$`)

// commandDuringTurn takes a line such as ",mode cautious" that is typed while a turn runs. It is meant
// for efr, so it never goes to the model.
func (a *app) commandDuringTurn(ctx context.Context, line string) (said string, isCommand bool) {
	match := commaCommand.FindStringSubmatch(line)
	if match == nil {
		return "", false
	}
	name, args := match[1], strings.Fields(match[2])
	for _, s := range terminalSettings() {
		if s.name() == name {
			return a.chooseDuringTurn(ctx, s, args), true
		}
	}
	if name == "help" {
		return keysHelp, true
	}
	return fmt.Sprintf("not sent: ,%s is for the shell's prompt; Esc stops the turn, and Ctrl+Z leaves it running", name), true
}

func (a *app) chooseDuringTurn(ctx context.Context, s setting, args []string) string {
	request, err := s.request(args)
	if err != nil {
		return err.Error()
	}
	if request.GetSet().GetMode() == efrv1.Mode_MODE_FULL {
		return "not set: choose full mode at the shell's prompt, which says what it means"
	}
	response, err := a.choose(ctx, request)
	if err != nil {
		return message(err)
	}
	value, _ := s.get(response.GetChoices())
	return fmt.Sprintf("%s = %s from the next prompt; this turn keeps its own, and Esc stops it", s.name(), cmp.Or(value, "unset"))
}
