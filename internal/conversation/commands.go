package conversation

import (
	"context"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/agent"
)

// PromptCommands lists what a prompt from a terminal can name after a slash.
func (m *Manager) PromptCommands(ctx context.Context, from Caller) ([]agent.Command, error) {
	setup, err := m.Setup()
	if err != nil {
		return nil, err
	}
	settings := configured(setup.Config)
	settings.Mode = efrv1.Mode_MODE_CAUTIOUS // the files are read as in that mode, and auto's scope takes longer to make
	turn := m.preview(setup, from, settings)
	return agent.Commands(turn.Scope(ctx, turn.Main)), nil
}
