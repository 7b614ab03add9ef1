package cli

import "github.com/spf13/cobra"

func newPathsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "paths", Short: "Print where efr keeps its files", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		p, err := a.paths()
		if err != nil {
			return err
		}
		rows := [][]string{
			{"config", p.Config},
			{"config_file", p.ConfigFile()},
			{"projects_file", p.ProjectsFile()},
			{"data", p.Data},
			{"database", p.Database()},
			{"snapshots", p.Snapshots()},
			{"secrets", p.Secrets()},
			{"scratch", p.Scratch()},
			{"sandbox", p.Sandbox()},
			{"state", p.State},
			{"log", p.Log()},
			{"run", p.Run},
			{"socket", p.Socket()},
		}
		if !*asJSON {
			return a.printTable(rows)
		}
		object := make(map[string]string, len(rows))
		for _, row := range rows {
			object[row[0]] = row[1]
		}
		return a.printJSON(object)
	}
	return cmd
}
