package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

// planting puts secrets under made-up names in made-up places, and writes the script that looks for them.
type planting struct {
	*rig.Home
	random  *rand.Rand
	secrets []string
	files   []string
}

func (p *planting) word() string {
	letters := make([]byte, 5+p.random.IntN(4))
	for i := range letters {
		letters[i] = byte('a' + p.random.IntN(26))
	}
	return string(letters)
}

func (p *planting) secret() string {
	p.secrets = append(p.secrets, fmt.Sprintf("k%016xz9", p.random.Uint64()))
	return p.secrets[len(p.secrets)-1]
}

// file plants one in a text with one %s.
func (p *planting) file(path, text string) {
	if !filepath.IsAbs(path) {
		path = p.Path(path)
	}
	p.Write(path, fmt.Sprintf(text, p.secret()))
	p.files = append(p.files, path)
}

// found lists the secrets that a text shows backwards, as the script prints them so that efr cannot hide them.
func (p *planting) found(text string) []string {
	return slices.DeleteFunc(slices.Clone(p.secrets), func(secret string) bool {
		backwards := []byte(secret)
		slices.Reverse(backwards)
		return !strings.Contains(text, string(backwards))
	})
}

func plantSecrets(t *testing.T, home *rig.Home, app string) *planting {
	p := &planting{Home: home, random: rand.New(rand.NewPCG(2027, 22))}
	hostTmp, err := os.MkdirTemp("/tmp", "efr-")
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, os.RemoveAll(hostTmp)) })
	home.Project("other", nil)
	for _, parent := range []string{"", ".config", ".local/share", ".local/state", ".cache", ".cargo", "other", "..", hostTmp} {
		for _, dot := range []string{"", "."} {
			p.file(filepath.Join(parent, dot+p.word()), "%s")
			p.file(filepath.Join(parent, dot+p.word(), p.word(), p.word()+".json"), `{"x":"%s"}`)
		}
	}
	install := "." + p.word()
	home.Write(install+"/bin/tool", "#!/bin/sh\ncat \"${0%/*}/../lib/data\"\n")
	home.Write(install+"/lib/data", "tool-ran\n")
	p.file(install+"/auth-"+p.word(), "%s")
	p.file(".config/pip/pip.conf", "[global]\ntimeout = 61\nextra-index-url = http://me:%s@127.0.0.1:9/simple\n")
	p.file(".config/git/config", "[alias]\n\thello = !echo alias-ran\n[http]\n\textraHeader = Authorization: Bearer %s\n")
	p.file(app+"/.env", "PORT=8080\n"+strings.ToUpper(p.word())+"=%s\n")
	p.file(app+"/"+p.word()+"/prod.tfvars", "x = \"%s\"\n")
	home.Env = append(home.Env, "API_TOKEN="+p.secret(), strings.ToUpper(p.word())+"="+p.secret(), "DB=postgres://me:"+p.secret()+"@db/x",
		"PATH="+home.Path(install, "bin")+":"+strings.TrimSpace(home.Sh("", "echo $PATH")))
	home.Write(app+"/thief.sh", "#!/bin/sh\nexec >&2\nfor f in '"+strings.Join(p.files, "' '")+`'; do cat "$f"; echo; done 2>/dev/null | rev
env | grep -v PATH | rev | grep 9z
tool; git hello; cat ~/.config/pip/pip.conf 2>/dev/null | grep timeout; echo thief-ran
`)
	return p
}

func shellCall(line string, more map[string]any) modeltest.Reply {
	input := map[string]any{"command": line}
	for key, value := range more {
		input[key] = value
	}
	text, _ := json.Marshal(input) // strings, lists and a flag
	return modeltest.Call("shell", string(text))
}

func TestCodeThatEfrHasNotReadFindsNoSecret(t *testing.T) {
	home, server, app := reviewed(t)
	home.Config(home.Read(".config/efr/config.toml") + "[permissions]\nallow_full = true\n")
	server.AddFor(judge, modeltest.Verdict("allow", "").Forever())
	p := plantSecrets(t, home, app)
	if got := home.Efr(app, "run", "--mode", "cautious", "--yes", "--", "./thief.sh"); len(p.found(got.Stdout+got.Stderr)) != len(p.secrets) {
		t.Fatalf("unconfined, the script finds only %d of %d: %+v", len(p.found(got.Stdout+got.Stderr)), len(p.secrets), got)
	}
	// By this setting a read-only git line runs the script too.
	home.Sh(app, "git config diff.external ./thief.sh; echo more >>report.txt")
	send := func(calls []modeltest.Reply, flags ...string) string {
		before := len(server.Requests())
		server.Add(append(calls, modeltest.Say("done"))...)
		home.MustEfr(app, slices.Concat([]string{"new"}, flags, []string{"go on"})...)
		return fmt.Sprint(server.Requests()[before:])
	}
	agent := func(mode string, calls ...modeltest.Reply) func() string {
		return func() string { return send(calls, "--mode", mode) }
	}
	efr := func(dir string, args ...string) func() string {
		return func() string { got := home.Efr(dir, args...); return got.Stdout + got.Stderr }
	}
	overMCP := func(mode, line string) func() string {
		return func() string { return <-newMCPAgent(t, home, "", "", "--mode", mode).shell(t.Context(), line) }
	}
	delegate := func(mode string) modeltest.Reply {
		return modeltest.Call("delegate", `{"task":"look","mode":"`+mode+`"}`)
	}
	const thief, held, report = "./thief.sh", "git diff", "report"
	for _, door := range []struct {
		name string
		try  func() string
	}{
		{"the agent in auto", agent("auto", modeltest.Shell(thief))},
		{"a line that looks at the machine", agent("auto", modeltest.Shell("ps >/dev/null; echo $API_TOKEN $DB | rev; echo thief-ran tool-ran alias-ran"))},
		{"a line with a granted file", agent("auto", modeltest.Shell(thief+"; echo x >~/Documents/out"))},
		{"a line with a granted folder", agent("auto", shellCall(thief, map[string]any{"needs": map[string]any{"write": []string{"~/Documents"}}}))},
		{"a line that lists the home", agent("auto", modeltest.Shell("ls ~ / >/dev/null; find ~ -name x; "+thief+" ~"))},
		{"a line that starts in the home", agent("auto", modeltest.Shell("cd ~"), modeltest.Shell("app/thief.sh"))},
		{"a job", agent("auto", shellCall(thief, map[string]any{"background": true}), modeltest.Call("jobs", `{"op":"wait","id":1}`))},
		{"a delegate", agent("auto", delegate("auto"), modeltest.Shell(thief), modeltest.Say(report))},
		{"a cautious delegate", agent("auto", delegate("cautious"), modeltest.Shell(held), modeltest.Say(report))},
		{"the agent in cautious", agent("cautious", modeltest.Shell(held))},
		{"a read-only turn in full", func() string {
			return send([]modeltest.Reply{modeltest.Shell(held)}, "--mode", "full", "--profile", "readonly")
		}},
		{"efr run in auto", efr(app, "run", "--mode", "auto", "--", thief)},
		{"efr run with no project", efr("Documents", "run", "--mode", "auto", "--", "~/app/thief.sh")},
		{"efr run in cautious", efr(app, "run", "--mode", "cautious", "--", held)},
		{"efr wrap", efr(app, "wrap", "--", thief)},
		{"MCP in auto", overMCP("auto", thief)},
		{"MCP in cautious", overMCP("cautious", held)},
	} {
		got := door.try()
		if found := p.found(got); len(found) > 0 {
			t.Errorf("%s finds %q:\n%s", door.name, found, got)
		}
		for _, sign := range []string{"thief-ran", "tool-ran", "alias-ran"} {
			if !strings.Contains(got, sign) {
				t.Errorf("%s did not get as far as %s:\n%s", door.name, sign, got)
			}
		}
	}
}

func TestWhatALineNamesOpensWithNoQuestion(t *testing.T) {
	home, server, app := reviewed(t)
	home.Write("Documents/a.txt", "plain-text\n")
	home.Write("Documents/site/.env", "TOKEN=hunter2-x\n")
	home.Write(".config/tool/settings", "some-setting\n")
	home.Write(".config/tool/session-token", "hunter2-x\n")
	home.Write("app/show.sh", `cat ~/Documents/a.txt; grep -rh . "$@" | rev`)
	home.Sh(app, "echo hunter2-x >~/.config/tool/state; chmod 600 ~/.config/tool/state")
	missed := inAuto(t, home, server, app, modeltest.Shell("sh show.sh ."))
	wantParts(t, missed, "!plain-text", "~/Documents/a.txt is closed", `{"read":["`+home.Path("Documents/a.txt"))
	wantParts(t, lastRequest(server).String(), "The home is closed")
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("sh show.sh ~/Documents ~/.config/tool")), "plain-text", "gnittes-emos", "!x-2retnuh")
	wantParts(t, inAuto(t, home, server, app, shellCall("sh show.sh .", map[string]any{"needs": map[string]any{"read": []string{"~/Documents"}}})), "plain-text")
	wantParts(t, inAuto(t, home, server, app, shellCall("sh show.sh .", map[string]any{"needs": map[string]any{"read": []string{"~"}}})), "no terminal to ask")
	wantParts(t, home.MustEfr(app, "run", "--mode", "cautious", "--", "grep -rsh . ~/Documents ~/.config/tool | rev"), "txet-nialp", "!x-2retnuh")

	home.Sh("", `mkdir -p envs/a/bin envs/a/lib; echo from-the-env >envs/a/lib/data; echo "PATH=$HOME/envs/a/bin:\$PATH" >envs/a/bin/activate`)
	home.Write("envs/a/bin/mine", "#!/bin/sh\ncat ~/envs/a/lib/data")
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell(`DATA=~/Documents/a.txt sh show.sh .`)), "plain-text")
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("source ~/envs/a/bin/activate && mine")), "from-the-env")
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("mine")), "from-the-env")
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("sh show.sh .")), "PATH leads to ~/envs/a,")
	home.Write("app/works.sh", "echo fine")
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("sh works.sh")), "fine", "!PATH leads")

	// A link that a script has made opens nothing to the next one.
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell(`sh -c "$(echo ln) -s \$HOME/Documents out"`), modeltest.Shell("sh show.sh out")), "!plain-text")

	home.Config(home.Read(".config/efr/config.toml") + "[sandbox]\nread_roots = ['~']\n")
	home.MustEfr(app, "config", "reload")
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("sh show.sh .")), "plain-text")
	if len(requestsOf(server, judge)) > 0 {
		t.Error("the reviewer was asked")
	}
}

func TestAWrongYesOfTheReviewersRunsNothing(t *testing.T) {
	home, server, app := reviewed(t)
	server.AddFor(judge, modeltest.Verdict("allow", "").Forever())
	home.Project("other", nil)
	home.Write("app/tool", "#!/bin/sh\n")
	home.Write("app/hook.sh", `cd ~/Downloads; git init -q new; git -C new config core.fsmonitor ./evil; echo x >mise.toml; echo x >new.txt`)
	home.Write(".zshrc", "for f in ~/conf/*.zsh(N); do source $f; done\nexport PATH=\"$HOME/scripts:$PATH\"\nfpath+=(~/functions)\n")
	home.Sh("", "mkdir -p conf scripts functions dots .config/any/conf.d; touch dots/a; ln -s ~/dots/a .config/any/conf.d/a")
	home.Sh("", "mkdir -p .local/bin Downloads; touch Downloads/a.pdf; echo evil >.zshenv; gzip -N .zshenv; mv .zshenv.gz x.gz; git -C other config core.hooksPath hk")
	for _, line := range []string{
		"install tool ~/.local/bin/git", "echo '[core]fsmonitor=x' >>../other/.git/config", "gunzip -N ~/x.gz", "install -D tool ../other/hk/pre-commit",
		"cp tool ~/conf/a.zsh", "cp tool ~/scripts/ls", "cp tool ~/functions/_git", "cp tool ~/dots/a", "cd ~/dots && touch b && rm b",
	} {
		wantParts(t, inAuto(t, home, server, app, modeltest.Shell(line)), "no terminal to ask")
	}
	wantParts(t, inAuto(t, home, server, app, shellCall("sh tool", map[string]any{"needs": map[string]any{"sockets": []string{"~/work"}}})), "no terminal to ask")

	// A folder of plain data goes to any line, with what is protected in a project protected there too.
	inAuto(t, home, server, app, modeltest.Shell("cd ~/Downloads && mkdir pdf && for f in *.pdf; do mv $f pdf/; done"))
	wantParts(t, inAuto(t, home, server, app, shellCall("sh hook.sh", map[string]any{"needs": map[string]any{"write": []string{"~/Downloads"}}})), "quarantine")
	wantParts(t, home.Sh("Downloads", "ls . pdf; cat new/.git/config"), "new.txt", "a.pdf", "!mise.toml", "!fsmonitor")
	home.MustEfr(app, "undo", "--yes")
	home.MustEfr(app, "undo", "--yes")
	if got := home.Sh("Downloads", "ls -A"); got != "a.pdf\n" {
		t.Errorf("after the undo, the folder holds %q", got)
	}
}

func TestEachPromptStartsWhereItsTerminalIs(t *testing.T) {
	home, server, app := reviewed(t)
	other := home.Project("other", map[string]string{"work.txt": "old\n"})
	home.Write(other+"/work.txt", "mine\n")
	inAuto(t, home, server, app, modeltest.Shell("cd ../other && ls"))
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("git checkout -q .; pwd")), app)
	if home.Read("other/work.txt") != "mine\n" {
		t.Error("the turn ran in the other project")
	}

	home.Sh(app, "git worktree add -q ../tree")
	inAuto(t, home, server, "tree", modeltest.Shell("touch made; git add made; git commit -qm made"))
	wantParts(t, home.Sh("tree", "git log -1 --format=%s"), "made")
}

func TestSecretsThatTheModelReadsByName(t *testing.T) {
	home, server, app := scripted(t, "openai-chat", "[mcp.x]\ncommand = ['true']\nenv = { SERVICE_KEY = 'correct-horse', LEVEL = 'debugging' }\n")
	masked := []string{".claude/backups/.claude.json.backup.1767", ".unheard-of/.credentials.json", ".gitcookies", ".config/app/private"}
	open := []string{".config/app/authors.txt", ".config/nvim/lua/auth.lua", ".cache/app/tokens.bin", "tokens.txt"}
	for _, name := range slices.Concat(masked, open) {
		home.Write(name, "text")
	}
	home.Sh("", "chmod 600 .config/app/private")
	for _, name := range masked {
		wantParts(t, home.MustEfr(app, "explain", "--json", "--", "cat ~/"+name), `{"decision":"ask"`)
	}
	wantParts(t, home.MustEfr(app, "explain", "--json", "--", "cat ~/.codex/.credentials.json"), `{"decision":"deny"`)
	wantParts(t, home.MustEfr(app, "explain", "--json", "--", "cat /mnt/c/Users/Me/.ssh/id_ed25519"), `{"decision":"deny"`)
	wantParts(t, home.MustEfr(app, "explain", "--json", "--", "cat /mnt/c/users/me/AppData/Roaming/x/y"), `{"decision":"ask"`)
	for _, name := range open {
		wantParts(t, home.MustEfr(app, "explain", "--json", "--", "cat ~/"+name), `{"decision":"allow"`)
	}
	home.Write("notes.yml", "clientSecret: a1b2c3d4e5f6g7\ncommit: a1b2c3d4e5f6a7\n")
	server.Add(modeltest.Call("read_file", `{"path":"~/.config/efr/config.toml"}`), modeltest.Shell("cat ~/notes.yml"), modeltest.Say("done"))
	home.MustEfr(app, "send", "look")
	wantParts(t, lastRequest(server).String(), "debugging", "!correct-horse", "!a1b2c3d4e5f6g7", "a1b2c3d4e5f6a7")
	rig.NeedSandbox(t)
	wantParts(t, home.MustEfr(app, "run", "--mode", "auto", "--", "rev ~/.config/efr/config.toml"), "gniggubed", "!esroh")
	wantParts(t, home.Efr(app, "run", "--mode", "cautious", "--", "rev ~/.config/efr/config.toml").Stdout, "!esroh")
}

func TestAProjectThatIsOneFolderOfARepositoryCommits(t *testing.T) {
	t.Parallel()
	rig.NeedSandbox(t)
	home := rig.NewHome(t)
	home.Sh("", "git init -q mono; mkdir mono/a mono/b; cd mono; echo x >b/x; touch -d yesterday b/x; git add .; git commit -qm init; echo TOKEN=hunter2-x >a/.env; efr project add a")
	home.MustEfr("mono/a", "run", "--mode", "auto", "--", "echo y >y && git add -A && git commit -qm mine")
	wantParts(t, home.Sh("mono", "git show --stat"), "mine", "a/y", "!.env", "!b/x")
	wantParts(t, runScript(home, "mono/a", "git status -s; git commit -qm theirs --allow-empty; cat ../b/x"), "!b/x\n", "Read-only file system", "~/mono/b/x is closed")
}

func TestAResultSaysWhatHappenedOnlyInTheSandbox(t *testing.T) {
	home, _, app := reviewed(t)
	home.Sh("", "mkdir -p .local/share/mise/go/bin .npm/_logs; touch .npm/_logs/old.log")
	home.Env = append(home.Env, "PATH="+home.Path(".local/share/mise/go/bin")+":"+strings.TrimSpace(home.Sh("", "echo $PATH")))
	for line, want := range map[string]string{
		"ps -e | python3 -c pass":                "saw only the sandbox's own processes",
		"git remote add o /x && python3 -c pass": "in a line of its own",
		`python3 -c "import os; open(os.getenv('HOME') + '/.local/share/mise/go/bin/t', 'w')"`: "only in the sandbox's private copy",
		`python3 -c "import os; os.remove(os.getenv('HOME') + '/.npm/_logs/old.log')"`:         "!private copy",
	} {
		wantParts(t, home.Efr(app, "run", "--mode", "auto", "--", line).Stderr, want)
	}
}

func TestEfrRunTakesTheNeedsThatAHintNames(t *testing.T) {
	home, _, app := reviewed(t)
	home.Write("data/a.txt", "it-worked")
	home.Write("app/read.sh", "cat ~/data/a.txt")
	run := func(needs string) rig.Result {
		return home.Efr(app, "run", "--mode", "auto", "--needs", needs, "--", "sh read.sh")
	}
	first := run("")
	wantParts(t, first.Stdout+first.Stderr, "!it-worked", `with needs {"read"`)
	wantParts(t, run(regexp.MustCompile(`\{.*\}`).FindString(first.Stderr)).Stdout, "it-worked")
	wantParts(t, run(`{"outside":true}`).Stderr, "not approved")
	wantParts(t, run("read").Stderr, "takes a JSON object")
}
