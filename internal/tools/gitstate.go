package tools

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/program"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/sandbox"
	"github.com/efr-dev/efr/internal/shell"
	"github.com/efr-dev/efr/internal/spawn"
)

// GitState tells the model of the repository that the shell is in, or returns "".
func (s *Scope) GitState(ctx context.Context) string {
	repo, found := gitrepo.Holding(safepath.Resolve(s.Dir))
	if !found {
		return ""
	}
	state := "The git repository is " + repo.WorkTree + ", with no branch checked out."
	if branch := repo.Branch(); branch != "" {
		state = fmt.Sprintf("The git repository is %s, on the branch %.200q.", repo.WorkTree, branch)
	}
	if operation := repo.Operation(); operation != "" {
		state += " A " + operation + " has stopped half-way."
	}
	const maxListed = 20
	switch lines, known := s.gitStatus(ctx, repo.WorkTree); {
	case !known:
	case len(lines) == 0:
		state += " The work tree is clean."
	case len(lines) <= maxListed:
		state += " git status says:\n" + strings.Join(lines, "\n")
	default:
		state += fmt.Sprintf(" git status says:\n%s\nand %d more", strings.Join(lines[:maxListed], "\n"), len(lines)-maxListed)
	}
	return state
}

// gitStatus runs git held to reading, since a repository's config can name programs that status starts.
func (s *Scope) gitStatus(ctx context.Context, workTree string) (lines []string, known bool) {
	trust := spawn.In(s.Policy.Places)
	git, err := trust.Find("git", s.Env)
	if err != nil || !s.Shell.Box().HasLandlock() {
		return nil, false
	}
	env, grant := trust.Env(s.Env), rules.Grant{Filters: true, Line: rules.LineFacts{Repos: []string{workTree}, AllRead: true}}
	argv := []string{git.Path(), "-c", "core.fsmonitor=false", "--no-optional-locks", "status", "--porcelain"}
	var process *shell.Process
	output, err := program.Capture(ctx, nil, program.Limits{Time: time.Second, Bytes: 1 << 20},
		func(ctx context.Context, files []*os.File) (_ *sandbox.Process, err error) {
			command := sandbox.Command{Argv: argv, Env: env, Dir: workTree, Files: files}
			if process, err = s.Shell.Start(ctx, command, s.bounds(Permit{Placement: rules.Landlocked, Grant: grant})); err != nil {
				return nil, err
			}
			return process.Process, nil
		})
	if process != nil {
		process.Release()
	}
	return strings.FieldsFunc(string(output.Stdout), func(r rune) bool { return r == '\n' }), err == nil && output.Code == 0
}
