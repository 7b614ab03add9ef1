package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/screen"
)

func newProjectCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "project", Short: "Register the directories in which the agent may write freely"}
	cmd.AddCommand(newProjectAdd(a), newProjectList(a), newProjectRemove(a))
	return cmd
}

func newProjectAdd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "add [DIR]",
		Short: "Register a directory; with none, the git work tree of the current one",
		Args:  cobra.MaximumNArgs(1),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return nil, cobra.ShellCompDirectiveFilterDirs
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			paths, dir, err := a.projectDir(args)
			if err != nil {
				return err
			}
			if len(args) == 0 {
				dir = workTree(dir)
				if holdsHome(dir, paths) {
					return fmt.Errorf("%s becomes a project only when you name it: efr project add %[1]s; "+
						"a narrower directory is safer", screen.Path(dir))
				}
			}
			return a.addProject(cmd.Context(), paths, dir)
		},
	}
}

func (a *app) addProject(ctx context.Context, paths config.Paths, dir string) error {
	root, added, err := config.AddProject(paths, dir)
	switch {
	case err != nil:
		return err
	case !added:
		a.printf("%s is already a project\n", screen.Line(root))
		return nil
	}
	a.printf("added %s\n", screen.Line(root))
	if holdsHome(root, paths) {
		a.warnf("auto never uses your home directory as a project, and runs as cautious there; register a narrower directory")
	} else {
		a.warmProject(ctx, root)
		a.nameLeftOut(ctx, root)
	}
	return nil
}

// projectDir returns the directory that a command names, or else the current one, as an absolute path.
func (a *app) projectDir(args []string) (paths config.Paths, dir string, err error) {
	if paths, err = a.pathsToChange(); err != nil {
		return paths, "", err
	}
	if len(args) > 0 {
		if dir = paths.ExpandHome(args[0]); dir == "" {
			return paths, "", usagef("the directory's name is empty")
		}
	}
	if filepath.IsAbs(dir) {
		return paths, dir, nil
	}
	here, err := os.Getwd()
	if err == nil {
		here, err = filepath.EvalSymlinks(here)
	}
	// Not Join, which would take ".." off a link by its name and not by where it leads.
	return paths, strings.TrimSuffix(here+"/"+dir, "/."), err
}

// workTree returns the nearest directory at or above dir that has a repository, or else dir. It does not
// ask git, whose answer a repository's own config can point anywhere.
func workTree(dir string) string {
	dir = filepath.Clean(dir)
	for at := dir; ; at = filepath.Dir(at) {
		if hasRepository(at) {
			return at
		}
		if at == "/" {
			return dir
		}
	}
}

func hasRepository(dir string) bool {
	marker := filepath.Join(dir, ".git")
	if info, err := os.Stat(marker); err == nil && info.IsDir() {
		marker = filepath.Join(marker, "HEAD")
	}
	_, err := os.Stat(marker)
	return err == nil
}

func holdsHome(dir string, paths config.Paths) bool {
	home, _ := filepath.EvalSymlinks(paths.Home) // a home that does not exist is still held by its name
	return rules.Within(paths.Home, dir) || rules.Within(home, dir)
}

func (a *app) loadProjects() (config.Projects, error) {
	paths, err := a.paths()
	if err != nil {
		return nil, err
	}
	return config.LoadProjects(paths)
}

func newProjectList(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the registered projects", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		projects, err := a.loadProjects()
		if err != nil {
			return err
		}
		if *asJSON {
			return a.printJSON(projects)
		}
		if len(projects) == 0 {
			a.warnf("no project is registered; run efr project add in one")
		}
		for _, root := range projects {
			a.printf("%s\n", screen.Line(root))
			if target, err := filepath.EvalSymlinks(root); err != nil {
				a.warnf("%s does not exist; efr project remove forgets it", root)
			} else if target != root {
				a.warnf("%s leads to %s, which is not registered by that; add it again", root, target)
			}
		}
		return nil
	}
	return cmd
}

func newProjectRemove(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "remove [DIR]",
		Aliases: []string{"rm"},
		Short:   "Forget a project; with no directory, the one that holds the current one",
		Args:    cobra.MaximumNArgs(1),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			projects, _ := a.loadProjects() // completion has no way to show an error
			return projects, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(_ *cobra.Command, args []string) error {
			paths, dir, err := a.projectDir(args)
			if err != nil {
				return err
			}
			if projects, _ := a.loadProjects(); len(args) == 0 && projects.Containing(dir) != "" {
				dir = projects.Containing(dir)
			}
			root, err := config.RemoveProject(paths, dir)
			if err == nil {
				a.printf("removed %s\n", screen.Line(root))
			}
			return err
		},
	}
}

// warmProject has the daemon take the first snapshot now, so that the first call need not wait for it.
// A failure costs only that time, and the project is registered all the same.
func (a *app) warmProject(ctx context.Context, root string) {
	if undo, err := dial(a, efrv1.NewUndoServiceClient); err == nil {
		_, _ = undo.Warm(ctx, &efrv1.WarmRequest{Root: []byte(root)})
	}
}
