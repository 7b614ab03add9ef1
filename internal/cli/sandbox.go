package cli

import (
	"github.com/spf13/cobra"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/screen"
)

func newSandboxCommand(a *app) *cobra.Command {
	check := &cobra.Command{
		Use:   "check",
		Short: "Try each layer and each promise of the sandbox",
		Long:  "Run real calls in a made-up home, and print the fix for what fails. The exit code is 1 if auto cannot run.",
		Args:  cobra.NoArgs,
	}
	asJSON := jsonFlag(check)
	check.RunE = func(cmd *cobra.Command, _ []string) error {
		sandbox, err := dial(a, efrv1.NewSandboxServiceClient)
		if err != nil {
			return err
		}
		report, err := sandbox.CheckSandbox(cmd.Context(), &efrv1.CheckSandboxRequest{})
		if err != nil {
			return err
		}
		if *asJSON {
			err = a.printJSON(sandboxReportJSON(report))
		} else {
			printSandboxReport(a, report)
		}
		if err == nil && !report.GetAvailable() {
			return exitCode(1)
		}
		return err
	}
	cmd := &cobra.Command{Use: "sandbox", Short: "Look into the sandbox of auto mode"}
	cmd.AddCommand(check)
	return cmd
}

type sandboxReport struct {
	Available      bool             `json:"available"`
	LandlockABI    int32            `json:"landlock_abi"`
	MinLandlockABI int32            `json:"min_landlock_abi"`
	Checks         []sandboxFinding `json:"checks"`
}

type sandboxFinding struct {
	Name   string `json:"name"`
	Status string `json:"status"`
	Detail string `json:"detail,omitempty"`
	Fix    string `json:"fix,omitempty"`
}

func sandboxReportJSON(report *efrv1.CheckSandboxResponse) sandboxReport {
	out := sandboxReport{Available: report.GetAvailable(), LandlockABI: report.GetLandlockAbi(), MinLandlockABI: report.GetMinLandlockAbi()}
	for _, f := range report.GetFindings() {
		out.Checks = append(out.Checks, sandboxFinding{f.GetName(), f.GetStatus(), f.GetDetail(), f.GetFix()})
	}
	return out
}

func printSandboxReport(a *app, report *efrv1.CheckSandboxResponse) {
	for _, f := range report.GetFindings() {
		line := f.GetName()
		if f.GetDetail() != "" {
			line += ": " + f.GetDetail()
		}
		a.printf("%-7s %s\n", f.GetStatus(), screen.Line(line))
		if f.GetFix() != "" {
			a.printf("%-7s fix: %s\n", "", screen.Line(f.GetFix()))
		}
	}
	if report.GetAvailable() {
		a.printf("auto can run here\n")
	} else {
		a.printf("auto cannot run here\n")
	}
}
