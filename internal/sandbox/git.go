package sandbox

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/efr-dev/efr/internal/sandbox/plan"
)

const (
	// gitTimeout bounds each git command of the check after a call.
	gitTimeout = 30 * time.Second
	// maxGitOutput is more than any file that the check accepts.
	maxGitOutput = 8 << 20
)

// runGit runs git in a call's view, for the check after that call.
func (b *Box) runGit(layout plan.Layout, home, dir, input string, args ...string) (string, error) {
	m := b.manager
	git, err := m.program("git")
	if err != nil {
		return "", err
	}
	with, err := m.ready()
	if err != nil {
		return "", err
	}
	layout.Caches, layout.Private, layout.Devices, layout.Lent, layout.Shown = nil, nil, nil, "", nil
	kernel, _ := m.Kernel()
	launch := plan.Sandboxed(layout, kernel)
	launch.Argv, launch.Dir = append([]string{git.Path(), "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"}, args...), dir
	launch.Env = []string{"HOME=" + home, "GIT_LITERAL_PATHSPECS=1"}
	stdin, err := memoryFile(input)
	if err != nil {
		return "", err
	}
	defer stdin.Close()
	out, in, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer out.Close()
	p := b.newProcess()
	defer close(p.done)
	err = p.launch(with, launch, Command{Files: []*os.File{stdin, in}})
	_ = in.Close()
	if err != nil {
		return "", err
	}
	defer time.AfterFunc(gitTimeout, p.Kill).Stop()
	output, _ := io.ReadAll(io.LimitReader(out, maxGitOutput)) // a short read equals no file
	_ = out.Close()
	exit, err := p.await()
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("git %s exited with %d", args[0], exit.Code)
	}
	return string(output), err
}
