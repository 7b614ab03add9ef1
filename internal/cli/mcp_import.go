package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/efr-dev/efr/internal/cli/tty"
	"github.com/efr-dev/efr/internal/config"
)

func newMCPImportCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import [NAME...]",
		Short: "Take the servers of this project's .mcp.json",
		Long: "Show each server of this project's .mcp.json and, after a yes, copy it into config.toml for this project.\n" +
			"A server runs as you, outside the sandbox. Later changes of .mcp.json do not reach the copy.",
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		paths, servers, err := a.newProjectServers(names)
		if err != nil {
			return err
		}
		for _, server := range servers {
			if server.Unfit != nil {
				a.warnf("%s is left out: %v. To use it all the same, write an [mcp.%[1]s] table with efr config edit", server.Name, server.Unfit)
				continue
			}
			a.printf("%s\n", server.TOML())
			wanted := *yes
			if !wanted && tty.Present() {
				wanted, err = a.confirm(cmd.Context(), "Let this project use "+server.Name+"? It works outside the sandbox, with your variables.")
			}
			if err != nil {
				return err
			}
			if !wanted {
				continue
			}
			if err := config.Apply(paths, server.Edit()); err != nil {
				return err
			}
			a.printf("added mcp.%s\n", server.Name)
		}
		if !*yes && !tty.Present() {
			return errors.New("nothing was added, since there is no terminal to ask; add --yes")
		}
		return nil
	}
	return cmd
}

// newProjectServers lists the servers of this project's .mcp.json that it lacks: those named, or else all.
func (a *app) newProjectServers(names []string) (config.Paths, []config.ProjectServer, error) {
	paths, here, err := a.projectDir(nil)
	if err != nil {
		return paths, nil, err
	}
	projects, err := config.LoadProjects(paths)
	if err != nil {
		return paths, nil, err
	}
	cfg, err := config.Load(paths)
	if err != nil {
		return paths, nil, err
	}
	root := cmp.Or(projects.Containing(here), workTree(here))
	servers, err := cfg.NewProjectServers(paths, root)
	if err != nil {
		return paths, nil, err
	}
	if len(servers) == 0 {
		return paths, nil, fmt.Errorf("%s has no %s with a server that is new to it", root, config.ProjectServersFile)
	}
	if !slices.Contains(projects, root) {
		a.warnf("the servers start only where %s counts as a project; efr project add registers it", root)
	}
	for _, name := range names {
		if !slices.ContainsFunc(servers, func(s config.ProjectServer) bool { return s.Name == name }) {
			return paths, nil, fmt.Errorf("%s has no new server %q; efr mcp import shows those that it has", config.ProjectServersFile, name)
		}
	}
	return paths, slices.DeleteFunc(servers, func(s config.ProjectServer) bool { return len(names) > 0 && !slices.Contains(names, s.Name) }), nil
}
