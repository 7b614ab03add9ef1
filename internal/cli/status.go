package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/buildinfo"
	"github.com/efr-dev/efr/internal/cli/view"
)

func newStatusCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show the daemon, and what this terminal's next prompt gets", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		daemon, err := dial(a, efrv1.NewDaemonServiceClient)
		if err != nil {
			return err
		}
		status, err := daemon.Status(cmd.Context(), &efrv1.StatusRequest{Caller: a.caller()})
		if err != nil {
			return err
		}
		coverage := a.coverageOf(cmd.Context(), status.GetProject())
		if *asJSON {
			object := append(view.ObjectOf(status), view.ObjectOf(status.GetChoices().GetSettings())...)
			return a.printJSON(object.With("snapshots", view.ObjectOf(coverage)))
		}
		return a.printTable(append(statusRows(status), coverageRows(coverage, status.GetProject())...))
	}
	return cmd
}

func statusRows(status *efrv1.StatusResponse) [][]string {
	var rows [][]string
	row := func(name, value string) {
		for line := range strings.Lines(value) {
			rows, name = append(rows, []string{name, strings.TrimRight(line, "\n")}), ""
		}
	}
	rowIf := func(show bool, name, value string) {
		if show {
			row(name, value)
		}
	}

	row("efrd", fmt.Sprintf("%s, pid %d, up %s", status.GetVersion(), status.GetPid(), time.Since(status.GetStarted().AsTime()).Round(time.Second)))
	rowIf(status.GetVersion() != buildinfo.Version, "efr", buildinfo.Version+"; efrd follows when it is idle")
	rowIf(status.GetLogDamage() != "", "log", status.GetLogDamage())
	rowIf(status.GetConfigError() != "", "config error", status.GetConfigError())
	rowIf(status.GetConfigHeld(), "config", "a change that loosens permissions is held; efr config reload applies it")
	for _, s := range terminalSettings() {
		value, source := s.get(status.GetChoices())
		rowIf(value != "", s.name(), value+"  # "+s.origin(source))
	}
	row("provider", cmp.Or(status.GetModelError(), status.GetProvider()))
	row("project", cmp.Or(status.GetProject(), "none here; efr project add registers one"))
	rowIf(status.GetSandboxError() == "", "sandbox", "available")
	rowIf(status.GetSandboxError() != "", "sandbox", "not available: "+status.GetSandboxError())
	row("full mode", status.GetFullMode())
	row("conversation", status.GetConversation())
	rowIf(status.GetRunningTurns() > 0, "running turns", strconv.Itoa(int(status.GetRunningTurns())))
	rowIf(status.GetWaitingQuestions() > 0, "questions", fmt.Sprintf("%d waiting; efr approvals list shows them", status.GetWaitingQuestions()))
	rowIf(status.GetJobs() > 0, "jobs", strconv.Itoa(int(status.GetJobs())))
	rowIf(status.GetAway(), "away", "yes")
	row("phone", status.GetRemote())
	return rows
}

func newVersionCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print efr's version", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		if *asJSON {
			return a.printJSON(view.Object{}.With("version", buildinfo.Version))
		}
		a.printf("efr %s\n", buildinfo.Version)
		return nil
	}
	return cmd
}
