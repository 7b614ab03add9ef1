package conversation

import (
	"context"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/agent"
	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/program"
	"github.com/efr-dev/efr/internal/store"
	"github.com/efr-dev/efr/internal/tools"
)

// SharedTools are those that other agents may call.
func SharedTools() []tools.Tool {
	return append([]tools.Tool{tools.Shell{}, tools.Jobs{}}, tools.FileTools()...)
}

// BuiltinTools are those that need neither a model's turn nor a server.
func BuiltinTools() []tools.Tool {
	return append(SharedTools(), tools.WebFetch{}, tools.Settings{}, tools.AskUser{}, tools.Checklist{}, tools.Suggest{})
}

// toolsOf lists a turn's tools, and starts the MCP servers that offer some. It also returns a notice for
// each server that fails, and one for those that the project names and the user has not taken.
func (m *Manager) toolsOf(ctx context.Context, turn *gate.Turn) ([]tools.Tool, []string) {
	cfg := turn.Setup.Config
	list := append(BuiltinTools(), tools.UserTools(cfg)...)
	scope := turn.Scope(ctx, turn.Main)
	unused := m.servers.Unused(cfg, gate.SnapshotRoot(scope.Policy.Places.Project, scope.Dir, scope.Paths.Home))
	if len(cfg.MCP) == 0 {
		return list, unused
	}
	served, problems := m.servers.Tools(ctx, cfg, program.Host{Box: m.gate.Sandbox.Box(gate.OwnBox), Places: scope.Policy.Places, Env: scope.Env})
	return append(list, served...), append(problems, unused...)
}

// toolNamed finds one tool for deciding a call of it, and starts servers only if it has to. It is nil if there is none.
func (m *Manager) toolNamed(ctx context.Context, turn *gate.Turn, name string) tools.Tool {
	if tool := tools.Named(append(BuiltinTools(), agent.Delegate()), name); tool != nil {
		return tool
	}
	all, _ := m.toolsOf(ctx, turn)
	return tools.Named(all, name)
}

func newCall(tool, input string) *efrv1.Call {
	return &efrv1.Call{Id: store.NewID(), Tool: tool, Input: input}
}
