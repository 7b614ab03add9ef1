package e2e

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

const pipxRelease = "pipx==1.21.8"

// followHint makes a call, and then once more with the needs that its result names. It returns both results.
func followHint(t *testing.T, home *rig.Home, server *modeltest.Server, dir, line string) (first, second string) {
	t.Helper()
	first = inAuto(t, home, server, dir, modeltest.Shell(line))
	return first, retryWithHint(t, home, server, dir, line, first)
}

// retryWithHint makes a call with the needs that an earlier result names, and says yes if it asks.
func retryWithHint(t *testing.T, home *rig.Home, server *modeltest.Server, dir, line, result string) string {
	t.Helper()
	needs := regexp.MustCompile(`with needs (\{.*?\})\.`).FindStringSubmatch(result)
	if needs == nil {
		t.Fatalf("%s has no hint:\n%s", line, result)
	}
	server.Add(modeltest.Call("shell", fmt.Sprintf(`{"command":%q,"needs":%s}`, line, needs[1])), modeltest.Say("done"))
	if home.Efr(dir, "send", "--mode", "auto", "--approvals", "pause", "again").Code == 4 {
		home.Sh(dir, `efr approvals approve $(efr approvals list --json | jq -r '.[0].id')`)
	}
	return lastRequest(server).Last()
}

func TestEachHintLeadsToACallThatWorks(t *testing.T) {
	rig.NeedProgram(t, "node")
	hostTmp, err := os.CreateTemp("/tmp", "crash-*.log")
	rig.Must(t, err)
	defer os.Remove(hostTmp.Name())
	_, err = hostTmp.WriteString("it-worked")
	rig.Must(t, cmp.Or(err, hostTmp.Close()))
	home, server, app := agreeable(t, map[string]string{
		"Makefile":  "all:\n\t@echo x >~/Documents/out && echo it-worked\n",
		"make.js":   "require('fs').mkdirSync(process.env.HOME + '/p/new-app/src', {recursive: true}); console.log('it-' + 'worked')",
		"atomic.sh": `f=$(mktemp ~/Documents/.cfg.XXXXXX) && mv "$f" ~/Documents/cfg && echo it-worked`,
		"app.py":    "print(dict(l.strip().split('=') for l in open('.env'))['API_KEY'][::-1])",
		".env":      "API_KEY=dekrow-ti\n",
		"husky.sh":  "git config core.hooksPath .husky && echo it-worked; true",
		"rehash.sh": `d=~/.pyenv/shims; if [ -w $d ]; then echo it-worked; else echo "pyenv: cannot rehash: $d isn't writable"; fi`,
		"log.sh":    "cat " + hostTmp.Name(),
	})
	home.Sh("", "mkdir -p Documents p .pyenv/shims")
	for _, line := range []string{"make 2>&1 | tail", "node make.js", "sh atomic.sh", "python3 app.py", "sh husky.sh", "sh log.sh", "sh rehash.sh"} {
		if first, second := followHint(t, home, server, app, line); strings.Contains(first, "it-worked") || !strings.Contains(second, "it-worked") {
			t.Errorf("%s gives\n%s\nand with the hint's needs\n%s", line, first, second)
		}
	}
	wantParts(t, inAuto(t, home, server, app, modeltest.Call("read_file", fmt.Sprintf(`{"path":%q}`, hostTmp.Name()))), "the user's own /tmp")
}

func TestAHintComesInAnyLanguage(t *testing.T) {
	home, _, app := reviewed(t)
	_, err := os.Stat("/usr/share/locale/de/LC_MESSAGES/libc.mo")
	rig.Need(t, err)
	home.Sh("", "localedef -i de_DE -f UTF-8 ./de_DE.UTF-8; mkdir locales; mv de_DE.UTF-8 locales")
	home.Env = append(home.Env, "LOCPATH="+home.Path("locales"), "LANG=de_DE.UTF-8")
	wantParts(t, runScript(home, app, "touch ~/report"), "nur lesbar", "~/report is read-only", `{"write":["`+home.Path("report"))
}

func TestTheHintsLeadToAProgramThatTheUserCanRun(t *testing.T) {
	installers := rig.Pip(t, pipxRelease, "pipx") + " " + rig.Pip(t, rig.Uv, "uv")
	for name, c := range map[string]struct{ folders, line string }{
		"pipx in a new home": {"", "pipx install cowsay==6.1"},
		"pipx":               {".local/bin .local/share/pipx/venvs", "pipx install cowsay==6.1"},
		"uv":                 {".local/bin", "uv tool install cowsay==6.1"},
	} {
		t.Run(name, func(t *testing.T) {
			home, server, app := agreeable(t, nil)
			home.Sh("", "mkdir -p bin "+c.folders+"; ln -s "+installers+" bin/")
			path, _ := rig.LookupEnv(home.Env, "PATH")
			home.Env = append(home.Env, "PATH="+home.Path(".local/bin")+":"+home.Path("bin")+":"+path)
			_, second := followHint(t, home, server, app, c.line)
			wantParts(t, second, "!needs", "!exit status")
			wantParts(t, home.Sh("", "cowsay --version"), "6.1")
		})
	}
}

func TestALinkIntoAPrivateCopyDoesNotPassForAnInstall(t *testing.T) {
	const install = "mkdir -p ~/.local/share/tool; echo it-worked >~/.local/share/tool/main; ln -sf ~/.local/share/tool/main ~/.local/bin/tool"
	home, server, app := agreeable(t, map[string]string{"install.sh": install})
	home.Sh("", "mkdir .local/bin")
	_, linkOnly := followHint(t, home, server, app, "sh install.sh")
	wantParts(t, linkOnly, "The user did not get ~/.local/bin/tool")
	wantParts(t, retryWithHint(t, home, server, app, "sh install.sh", linkOnly), "!needs")
	wantParts(t, home.Read(".local/bin/tool"), "it-worked")
}

func TestTheHintLetsAHeadlessChromiumRun(t *testing.T) {
	rig.NeedProgram(t, "chromium")
	if !rig.Offline(t) {
		return
	}
	home, server, app := agreeable(t, map[string]string{"page.html": "<script>document.write('it-' + 'worked')</script>"})
	const line = "chromium --headless --dump-dom page.html"
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell(line)), "Start Chromium with XDG_CONFIG_HOME=/tmp and --no-sandbox", "!it-worked")
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("XDG_CONFIG_HOME=/tmp "+line+" --no-sandbox")), "it-worked", "!The sandbox caused this")
}

func TestAJobGetsAHintOnceWhileItRuns(t *testing.T) {
	home, server, app := agreeable(t, map[string]string{"serve.sh": "while read name; do touch ~/$name; done"})
	inAuto(t, home, server, app, shellCall("sh serve.sh", map[string]any{"background": true}))
	send := modeltest.Call("jobs", `{"op":"send","id":1,"input":"report\n"}`)
	wantParts(t, inAuto(t, home, server, app, send), "running", "~/report is read-only in it")
	wantParts(t, inAuto(t, home, server, app, send), "Read-only file system", "!is read-only in it")
}
