package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

const (
	loadPlugin   = `eval "$(efr init zsh)"` + "\n"
	ctrlSpace    = "\x00"
	hostile      = `it's "a" * test? !! $(touch ran) ` + "`touch ran`; touch ran > ran # \\"
	suggestions  = "/usr/share/zsh-autosuggestions/zsh-autosuggestions.zsh"
	highlighting = "/usr/share/zsh-syntax-highlighting/zsh-syntax-highlighting.zsh"
)

// zsh starts a real zsh whose prompt is "> ", as its own terminal.
func (d *desk) zsh(rc string) *rig.Screen {
	d.Write(".zshenv", "skip_global_compinit=1\n")
	d.Write(".zshrc", "PROMPT='> '\n"+rc)
	return d.interactive("zsh")
}

// interactive starts a shell as its own terminal, and waits for its prompt.
func (d *desk) interactive(program string, args ...string) *rig.Screen {
	cmd := d.Command(d.app, program, args...)
	cmd.Env = append(cmd.Env, "EFR_TERMINAL=")
	screen := rig.OnScreen(d.t, cmd, 200, 50)
	screen.Match(`>$`)
	return screen
}

// enter types a line and waits for what must then stand at the end of the screen.
func enter(screen *rig.Screen, line, end string) {
	screen.Type(line + "\r")
	screen.Match(end + "$")
}

func TestPromptIsOnlyText(t *testing.T) {
	checkout, err := filepath.Abs("..")
	rig.Must(t, err)
	const odd = `setopt ksh_arrays sh_word_split sh_glob glob_subst rc_quotes no_unset warn_create_global prompt_subst correct_all
setopt no_short_loops no_clobber rc_expand_param posix_identifiers ignore_braces
alias print=false zle=false bindkey=false emulate=false local=false typeset=false command=false efr=false builtin=false
alias -g zsh=wrong return=wrong
`
	for name, rc := range map[string]string{
		"plain":                  loadPlugin,
		"loaded twice":           loadPlugin + loadPlugin,
		"a plugin manager":       "() { source " + checkout + "/efr.plugin.zsh }\n",
		"odd options":            odd + `eval "$(\efr init \zsh)"` + "\n",
		"odd options, sourced":   odd + "source " + checkout + "/efr.plugin.zsh\n",
		"vi mode":                loadPlugin + "bindkey -v\nzle-line-init() { PROMPT='> '; zle reset-prompt }\nzle -N zle-line-init\n",
		"a theme":                loadPlugin + "setopt prompt_subst\ntheme() { PROMPT='%F{red}${PWD:t}%f\n> ' }\nprecmd_functions+=(theme)\n",
		"a later hook":           loadPlugin + "zle-line-finish() { : }\nzle -N zle-line-finish\n",
		"add-zle-hook-widget":    loadPlugin + "autoload add-zle-hook-widget\nmine() { : }\nagain() { add-zle-hook-widget line-finish mine }\nprecmd_functions+=(again)\n",
		"Debian's plugins after": loadPlugin + "source " + suggestions + "\nsource " + highlighting + "\n",
		"Debian's plugins first": "source " + suggestions + "\nsource " + highlighting + "\n" + loadPlugin,
	} {
		t.Run(name, func(t *testing.T) {
			if strings.HasPrefix(name, "Debian") {
				_, missing := os.Stat(suggestions)
				_, alsoMissing := os.Stat(highlighting)
				rig.Need(t, errors.Join(missing, alsoMissing))
			}
			d := newDesk(t, "", modeltest.Say("first reply"), modeltest.Say("second reply"))
			screen := d.zsh(rc)
			enter(screen, ", "+hostile, `first reply(?s:.*)>`)
			screen.Expect("> , " + hostile + "\n")
			first := d.told()

			screen.Type(ctrlSpace)
			screen.Match(`> 🤖$`)
			enter(screen, ",mode manual", `> manual 🤖`)
			enter(screen, hostile, `second reply(?s:.*)> manual 🤖`)
			enter(screen, "!expr 50 + 5", `\n55\n(app\n)?> manual 🤖`)
			enter(screen, ",", `,\n(app\n)?>`)
			enter(screen, "echo $((6*7))", `42\n(app\n)?>`)

			if second := d.told(); !strings.HasSuffix(first, hostile) || !strings.HasSuffix(second, hostile) || d.Exists("app/ran") {
				t.Errorf("the shell read the prompt; the model got %q and %q", first, second)
			}
			d.wantIn(screen.Text(), "_efr", false)
		})
	}
}

func TestPluginIsAGuest(t *testing.T) {
	d := newDesk(t, "", modeltest.Say("reply"))
	// This efr notes each start, with its arguments.
	d.Write("bin/efr", "#!/bin/sh\necho \"$*\" >> ~/starts\nexec "+rig.Bin("efr")+" \"$@\"\n")
	screen := d.zsh(`path=(~/bin $path)
setopt ksh_glob; before=$(setopt)
mine() { LBUFFER+=mine }; zle -N mine; bindkey '^@' mine
zle-line-finish() { (( ++finished )) }; zle -N zle-line-finish
` + loadPlugin + `after=$(setopt)`)

	enter(screen, `[[ $before == $after ]] && echo same options`, `same options\n>`)
	enter(screen, "echo "+ctrlSpace+" $finished", `mine 2\n>`)
	if got := d.Read("starts"); got != "init zsh\n" {
		t.Errorf("ordinary commands started efr: %q", got)
	}

	enter(screen, ", a private matter", `reply(?s:.*)>`)
	d.wantIn(d.Read("starts"), "send", true)
	d.wantIn(d.Read("starts"), "private", false)
	screen.Type("\x10") // Ctrl+P
	screen.Match(`> , a private matter$`)
	screen.Type("\x10")
	screen.Match(`> echo mine \$finished$`)
}

func TestStickyKeyAndTag(t *testing.T) {
	d := newDesk(t, "")
	screen := d.zsh("setopt prompt_subst\nEFR_STICKY_KEY='^G'\n" + loadPlugin)
	enter(screen, ",mode manual; ,model gpt-5.4", `gpt-5.4.*\n>`)
	screen.Type("\x07")
	screen.Match(`> manual gpt-5.4 🤖$`)
	d.wantIn(screen.Styled(), "\x1b[2mmanual gpt-5.4\x1b[", true)
	enter(screen, `,model '$(>ran)%n'`, `> manual \?\?\?ran\?\?n 🤖`)
	if d.Exists("app/ran") {
		t.Error("the prompt ran the model's name")
	}
}

func TestCommaCommands(t *testing.T) {
	d := newDesk(t, "", modeltest.Call("write_file", `{"path": "b", "content": "b"}`), modeltest.Say("one"), modeltest.Say("two"), modeltest.Hang("three"))
	screen := d.zsh(loadPlugin)
	enter(screen, ", write b", `one(?s:.*)>`)
	enter(screen, ",undo --yes; ls", `\na.txt\n>`)
	enter(screen, ",effort high", `effort = high  # this terminal \(,effort\).*\n>`)
	enter(screen, ",new what's new?", `app · effort high\n\ntwo(?s:.*)>`)
	d.wantIn(d.model.Requests()[2].String(), "write b", false)

	screen.Type("echo piped | , read this\r")
	screen.Match(`three\n`)
	d.wantIn(d.told(), "piped", true)
	screen.Type("\x1a")
	screen.Match(`efr resume shows it again\n>$`)
	enter(screen, ",! don't", `reads this at its next step.*\n>`)
	enter(screen, ",away", `You are away.*\n>`)
}

func TestFirstChoices(t *testing.T) {
	d := newDesk(t, "[permissions]\nallow_full = true\n")
	screen := d.zsh("EFR_MODE=manual EFR_MODEL=other EFR_EFFORT=low\n" + loadPlugin)
	enter(screen, ",mode", `mode = manual  # this terminal \(,mode\); choices: manual, cautious, auto, full\n>`)
	screen.Type(ctrlSpace)
	screen.Match(`> manual other low 🤖$`)

	for _, full := range []string{"full", "FULL"} {
		screen = d.zsh("EFR_MODE=" + full + "\n" + loadPlugin)
		screen.Expect("efr: EFR_MODE=full is ignored here; use ,mode full.\n")
		enter(screen, ",mode", `mode = cautious  # default.*\n>`)
	}
}

func TestCompletion(t *testing.T) {
	const compinit = "autoload -U compinit; compinit -u -D\n"
	for name, rc := range map[string]string{"compinit after": loadPlugin + compinit, "no compinit": loadPlugin} {
		t.Run(name, func(t *testing.T) {
			screen := newDesk(t, "").zsh(rc)
			screen.Type(",mode ca\t")
			screen.Match(`> ,mode cautious$`)
			screen.Type("\x15,model scr\t")
			screen.Match(`> ,model scripted$`)
			if rc != loadPlugin {
				screen.Type("\x15efr expl\t--mode au\t")
				screen.Match(`> efr explain --mode auto$`)
			}
		})
	}
	t.Run("fish", func(t *testing.T) {
		rig.NeedProgram(t, "fish")
		d := newDesk(t, "")
		d.wantIn(d.Sh("", `fish -N -c 'efr completion fish | source; complete -C "efr mode ca"'`), "cautious", true)
	})
	t.Run("bash", func(t *testing.T) {
		const helpers = "/usr/share/bash-completion/bash_completion"
		_, err := os.Stat(helpers)
		rig.Need(t, err)
		d := newDesk(t, "")
		d.Write("bashrc", "source "+helpers+"\nsource <(efr completion bash)\nPS1='> '\n")
		screen := rig.OnScreen(t, d.Command("", "bash", "--rcfile", "bashrc"), 80, 24)
		screen.Match(`>$`)
		screen.Type("efr mode ca\t")
		screen.Match(`> efr mode cautious$`)
	})
}
