package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/screen"
	"github.com/efr-dev/efr/internal/shellquote"
)

const captureFlag = " --capture"

// setUpShell puts the plugin in the shell's start-up file, and reports whether it is there now.
func (s *setup) setUpShell(ctx context.Context) (loaded bool, err error) {
	shell := cmp.Or(s.shell, filepath.Base(os.Getenv("SHELL")))
	if _, known := plugins[shell]; !known && shell != noShell && !s.yes {
		index, err := s.pick(ctx, "Your shell", shellNames)
		if err != nil {
			return false, err
		}
		shell = shellNames[index]
	}
	if _, known := plugins[shell]; !known {
		s.printf("No start-up file was changed; --shell takes %s.\n", strings.Join(shellNames, ", "))
		return false, nil
	}
	path := startupFile(ctx, shell, s.paths.Home)
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	before := startup{shell: shell, text: string(text)}
	captures, err := s.wantsCapture(ctx, before.captures())
	if err != nil {
		return false, err
	}
	after, line := before.withPlugin(programForShell(s.paths.Home), captures)
	if after == before.text {
		s.done("%s loads the plugin already", screen.Path(path))
		return true, nil
	}
	if agreed, err := s.agrees(ctx, fmt.Sprintf("Put  %s  in %s?", line, screen.Path(path))); !agreed {
		return before.loads(), err
	}
	if err := writeStartupFile(path, after); err != nil {
		// As when Nix or another tool owns the file.
		s.warnf("%v; add this line yourself: %s", err, line)
		return false, nil
	}
	s.done("%s has the line %s", screen.Path(path), line)
	return true, nil
}

func (s *setup) wantsCapture(ctx context.Context, hasIt bool) (bool, error) {
	switch {
	case s.capture != nil:
		return *s.capture, nil
	case hasIt || s.yes:
		return hasIt, nil
	}
	s.say(`With capture, ", why did that fail?" sees what a command printed, in any terminal. The last outputs ` +
		"stay in memory only. A failed command's goes along with your next prompt, and the model can ask for the others. " +
		"A new terminal then runs your start-up files twice.")
	return s.confirm(ctx, "Capture output?")
}

func startupFile(ctx context.Context, shell, home string) string {
	switch shell {
	case "zsh":
		return filepath.Join(zshDir(ctx, home), ".zshrc")
	case "bash":
		return filepath.Join(home, ".bashrc")
	}
	return filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "fish/config.fish")
}

// zshDir asks zsh where its start-up files lie, since ~/.zshenv may set ZDOTDIR without exporting it.
func zshDir(ctx context.Context, home string) string {
	out, err := exec.CommandContext(ctx, "zsh", "-c", `print -rn -- $'\0'$ZDOTDIR`).Output()
	if _, dir, found := strings.Cut(string(out), "\x00"); err == nil && found {
		return cmp.Or(dir, home)
	}
	return cmp.Or(os.Getenv("ZDOTDIR"), home)
}

// programForShell is how a start-up file can name efr. A folder of the home may come onto PATH only later:
// Debian's ~/.profile adds ~/.local/bin after it has run ~/.bashrc.
func programForShell(home string) string {
	program, missing := exec.LookPath("efr")
	if missing != nil {
		program, _ = os.Executable() // without it only PATH is left
	}
	inHome, isInHome := strings.CutPrefix(program, home+"/")
	switch {
	case program == "", strings.ContainsAny(program, `'\`): // fish quotes these in its own way
		return "efr"
	case isInHome:
		return "~/" + shellquote.Word(inHome)
	case missing != nil:
		return shellquote.Word(program)
	}
	return "efr"
}

// writeStartupFile leaves alone a file that the user has made read-only.
func writeStartupFile(path, text string) error {
	if info, err := os.Stat(path); err == nil && info.Mode()&0o200 == 0 {
		return fmt.Errorf("%s is read-only", screen.Path(path))
	}
	return cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), config.WriteFile(path, []byte(text)))
}

// startup is the text of a shell's start-up file.
type startup struct{ shell, text string }

// initCall finds where a line that is no comment runs efr init. Its group is the flag for the capture.
func (f startup) initCall() []int {
	return regexp.MustCompile(`(?m)^[^#\n]*\befr['"]? init ` + f.shell + `\b(` + captureFlag + `|)`).FindStringSubmatchIndex(f.text)
}

func (f startup) captures() bool {
	at := f.initCall()
	return at != nil && at[2] < at[3]
}

func (f startup) loads() bool {
	return f.initCall() != nil || regexp.MustCompile(`(?m)^[^#\n]*efr\.plugin\.zsh`).MatchString(f.text)
}

// withPlugin returns the text so that it loads the plugin, and the line that does.
func (f startup) withPlugin(program string, captures bool) (text, line string) {
	flag := ""
	if captures {
		flag = captureFlag
	}
	if at := f.initCall(); at != nil {
		text = f.text[:at[2]] + flag + f.text[at[3]:]
		line, _, _ = strings.Cut(text[at[0]:], "\n")
		return text, strings.TrimSpace(line)
	}
	line = fmt.Sprintf(plugins[f.shell].load, program, flag)
	switch instant := regexp.MustCompile(`(?m)^if .*p10k-instant-prompt`).FindStringIndex(f.text); {
	case f.loads() && !captures:
		return f.text, line
	case captures && instant != nil:
		// Powerlevel10k takes the terminal away from all that follows its instant prompt.
		return f.text[:instant[0]] + line + "\n" + f.text[instant[0]:], line
	case f.text == "" || strings.HasSuffix(f.text, "\n"):
		return f.text + line + "\n", line
	}
	return f.text + "\n" + line + "\n", line
}
