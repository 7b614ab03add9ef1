package claude

import "github.com/efr-dev/efr/internal/claudesettings"

// HeedSandbox keeps a command in Claude Code's sandbox, unless efr's can take its place and be no looser. Through
// efr run, a command of any other mode than auto would have no sandbox at all.
func (h *Hook) HeedSandbox(own claudesettings.Sandbox, auto bool) {
	if !own.Enabled || !h.Request.Redirectable {
		return
	}
	h.Request.Redirectable = false
	switch {
	case !auto:
	case own.DeniesAnything():
		h.remark = "; the command stays in Claude Code's own sandbox, whose settings deny some paths or hosts, so it asks as in cautious"
	case !own.UnixSockets:
		h.remark = "; Claude Code's own sandbox shuts efr's out, so commands ask as in cautious (efr hook claude --print-settings --mode auto shows the setting that lets it in)"
	default:
		h.Request.Redirectable, h.remark = true, "; efr's sandbox takes the place of Claude Code's"
	}
}
