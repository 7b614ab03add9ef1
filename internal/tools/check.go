package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/shellquote"
)

// Check is an after_call or turn_end hook. It is judged and run as a shell call is. No model is offered it.
type Check struct {
	Hook config.Hook
	// Stdin is what the hook reads.
	Stdin []byte
}

// Spec implements [Tool].
func (c Check) Spec() model.Tool { return model.Tool{Name: string(c.Hook.Event)} }

// Input is the hook's command as the input of a shell call.
func (c Check) Input(home string) string {
	words := slices.Clone(c.Hook.Command)
	for i, word := range words {
		if strings.HasPrefix(word, "~/") || strings.HasPrefix(word, "$HOME/") {
			words[i] = config.Paths{Home: home}.ExpandHome(word)
		}
	}
	limit := cmp.Or(c.Hook.Timeout.Duration, defaultShellTime)
	return string(plainJSON(map[string]json.RawMessage{"command": plainJSON(shellquote.Join(words)), "timeout_s": plainJSON(strconv.FormatFloat(limit.Seconds(), 'f', -1, 64))}))
}

// Prepare implements [Tool].
func (c Check) Prepare(ctx context.Context, scope *Scope, input []byte) (*Prepared, error) {
	return Shell{stdin: c.Stdin}.Prepare(ctx, scope, input)
}
