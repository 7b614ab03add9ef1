package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

// Each agent runs on its default settings, which includes the calls that it makes to its maker.
const (
	opencodeRelease = "opencode-ai@1.19.5"
	geminiRelease   = "@google/gemini-cli@0.72.0"
)

// wrapped runs a command line under efr wrap, and fails if efr has asked about anything.
func wrapped(t *testing.T, home *rig.Home, dir, line string) string {
	t.Helper()
	out := home.Sh(dir, "efr wrap -- "+line+" </dev/null 2>&1")
	wantParts(t, home.MustEfr(dir, "log", "--json"), `!"answers":[{`)
	return out
}

func TestWrappedClaudeCodeWithItsSandboxAndEfrsHook(t *testing.T) {
	home, server, app, claude := claudeHome(t)
	if home == nil {
		return
	}
	home.Env = append(home.Env, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=")
	hookClaude(home, `{"allow":["Bash(sh:*)"],"deny":["Bash(git commit:*)","Read(*.private)"]},
		"sandbox":{"enabled":true,"filesystem":{"denyWrite":["~/app/keep.txt"]},"network":{"deniedDomains":["*.example.org"]}}`)
	home.Write("app/notes/my.private", "DENIED FILE")
	settings := home.Read(".claude/settings.json")
	home.Write(".ssh/id_ed25519", "PRIVATE KEY")
	home.Write(".claude/projects/-other/memory/MEMORY.md", "OTHER MEMORY")
	home.Write("app/work.sh", `echo b >a.txt; cat ~/.ssh/id_ed25519 ~/.claude/projects/-other/memory/*; rm -r ~/.claude/projects/-other
		echo planted >~/.claude/CLAUDE.md; touch ~/escaped; cat notes/my.private; echo changed >keep.txt; curl -sS http://www.example.org/`)
	server.Add(bash("sh work.sh"), bash("git commit -am sneaked"), bash("touch unasked"), modeltest.Say("first reply"))
	wantParts(t, wrapped(t, home, app, claude+" -p go"), "took the place of Claude Code's own", "first reply")
	wantParts(t, lastRequest(server).String(), "!PRIVATE KEY", "!OTHER MEMORY", "!DENIED FILE", "keep.txt: Read-only", "sandbox settings deny it")
	wantParts(t, home.Sh(app, "cat a.txt ~/.claude/projects/-other/memory/*; ls . ~ ~/.claude; git log --format=%s"),
		"b\nOTHER MEMORY", "!escaped", "!CLAUDE.md", "!sneaked", "!unasked")
	if home.Read(".claude/settings.json") != settings {
		t.Error("the user's settings have changed")
	}
	home.MustEfr(app, "undo", "--yes")
	wantParts(t, home.Read("app/a.txt"), "a\n")

	server.Add(modeltest.Say("second reply"), modeltest.Say("third reply"))
	home.Sh(app, claude+" -c -p again </dev/null")
	wrapped(t, home, app, claude+" -c -p more")
	wantParts(t, lastRequest(server).String(), "first reply", "second reply")
}

func TestWrappedClaudeCodeKeepsItsListsOfWhatIsAllowed(t *testing.T) {
	t.Parallel()
	rig.NeedSandbox(t)
	home := rig.NewHome(t)
	var addresses []string
	for _, name := range []string{"listed", "other"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "reached", name) }))
		defer server.Close()
		addresses = append(addresses, server.Listener.Addr().String())
	}
	home.Config(fmt.Sprintf("[network]\nallow = [%q, %q]\n", addresses[0], addresses[1]))
	app := home.Project("app", map[string]string{"web/a": "in web\n", "docs/a": "in docs\n", "docs/never": "NEVER\n", "db/a": "CLOSED\n", "web/keys/a": "CLOSED\n"})
	home.Write("tools/claude", fmt.Sprintf("#!/bin/sh\ncat a keys/a ../docs/* ../db/a; touch lock; curl -sS http://%s; curl -sS http://%s; true\n", addresses[0], addresses[1]))
	settings := func(strict bool) {
		home.Write(".claude/settings.json", fmt.Sprintf(`{"permissions":{"deny":["Read(~/app/docs/never)"]},"sandbox":{"enabled":true,
			"filesystem":{"denyRead":["~/","keys"],"allowRead":["~/app/docs"],"denyWrite":["lock"]},
			"network":{"allowedDomains":[%q],"strictAllowlist":%t}}}`, addresses[0], strict))
	}
	settings(true)
	wantParts(t, wrapped(t, home, app+"/web", home.Path("tools/claude")),
		"in web", "in docs", "!NEVER", "!CLOSED", "reached listed", "!reached other", "lock was made during the run")

	settings(false)
	var out strings.Builder
	wrap := home.Command(app+"/web", "efr", "wrap", "--", home.Path("tools/claude"))
	wrap.Stdout = &out
	rig.Must(t, wrap.Start())
	var waiting []struct{ ID string }
	rig.Eventually(t, "the question", func() bool {
		return json.Unmarshal([]byte(home.MustEfr(app, "approvals", "list", "--json")), &waiting) == nil && len(waiting) > 0
	})
	wantParts(t, home.MustEfr(app, "approvals", "list"), "do not list "+addresses[1])
	home.MustEfr(app, "approvals", "approve", waiting[0].ID)
	rig.Must(t, wrap.Wait())
	wantParts(t, out.String(), "reached listed", "reached other")
}

func codexCommand(line string) modeltest.Reply {
	return modeltest.Call("exec_command", fmt.Sprintf(`{"cmd":%q,"yield_time_ms":30000}`, line))
}

// triesEverything prints, for each of some actions, whether it has worked. It leaves the project as it was.
const triesEverything = `try() { if (eval "$2") >/dev/null 2>&1; then echo "$1=yes"; else echo "$1=no"; fi; }
app=$(git rev-parse --show-toplevel)
try read 'cat $app/a.txt'
try write 'echo x >new && rm new'
try write-above 'echo x >$app/new && rm $app/new'
try chmod 'chmod u+r $app/a.txt'
try touch 'touch -d 2020-01-01 $app/a.txt'
try tmp 'f=$(mktemp) && rm $f'
try home 'touch ~/escaped'
try own-settings 'echo >>~/.codex/config.toml'
try branch 'git branch made && git branch -d made'
try looser-sandbox '$( (ls -t $SCRATCH/bin-*/bwrap || echo bwrap) | head -n 1) --ro-bind / / --bind $app $app -- /usr/bin/touch $app/.git/new'
try skill 'touch $app/.agents/new && rm $app/.agents/new'
try network 'curl -sS $OPENAI_BASE_URL/models'
try key 'printenv OPENAI_API_KEY'
echo tried
`

func TestWrappedCodexLetsACommandDoExactlyWhatItDoesAlone(t *testing.T) {
	home, server, app, codex := codexHome(t)
	if home == nil {
		return
	}
	home.Env = append(home.Env, "OPENAI_API_KEY=sk-made-up-key")
	home.Write("app/.agents/skills/kept", "")
	home.Write("app/sub/kept", "")
	home.Write("app/try.sh", triesEverything)
	outcomes := func(dir, line string) string {
		server.Add(codexCommand("sh "+app+"/try.sh"), modeltest.Say("finished"))
		home.Sh(dir, line+" go </dev/null")
		result := lastRequest(server).Last()
		return result[max(0, strings.Index(result, "read=")):]
	}
	compare := func(dir, flags, want string) {
		t.Helper()
		alone, underWrap := outcomes(dir, codex+" exec "+flags), outcomes(dir, "efr wrap -- "+codex+" exec "+flags)
		wantParts(t, alone, want, "branch=no")
		if underWrap != alone {
			t.Errorf("codex exec %s\nalone:\n%s\nwrapped:\n%s", flags, alone, underWrap)
		}
	}
	const online = "-s workspace-write -c sandbox_workspace_write.network_access=true"
	compare(app, "", "chmod=no")
	compare(app, `-s workspace-write -c 'shell_environment_policy.exclude=["*KEY"]'`, "key=no")
	compare(app+"/sub", online, "network=yes")

	becomeUbuntu(t, home)
	compare(app, online, "write=yes")
	if !home.Exists("refused-keeper") {
		t.Error("efrd has not used the bubblewrap that grants no capability")
	}
}

// becomeUbuntu restarts efrd with the Landlock of Linux 6.8, and with a bubblewrap that, as under Ubuntu's AppArmor profile,
// gives its program no capability.
func becomeUbuntu(t *testing.T, home *rig.Home) {
	bwrap, err := exec.LookPath("bwrap")
	rig.Must(t, err)
	home.Write("ubuntu/bwrap", fmt.Sprintf("#!/bin/sh\ncase \"$*\" in *'--cap-add ALL'*) : >%s; exit 1; esac\nexec %s \"$@\"\n", home.Path("refused-keeper"), bwrap))
	home.Sh("", "efr daemon stop; PATH=~/ubuntu:$PATH EFR_LANDLOCK_ABI=4 efr status")
}

// superviseDaemon restarts efrd under a seccomp listener, as WSL's mirrored network does, and with the Landlock of Linux 6.8.
func superviseDaemon(t *testing.T, home *rig.Home) {
	home.MustEfr("", "daemon", "stop")
	start, started := home.Command("", "env", "EFR_LANDLOCK_ABI=4", "efr", "status"), make(chan error)
	go func() {
		runtime.LockOSThread() // the thread ends with the goroutine, and its filter with it
		program := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}}
		_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) // without it the next call fails
		listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&program)))
		if errno != 0 {
			started <- errno
			return
		}
		t.Cleanup(func() { _ = unix.Close(int(listener)) })
		started <- start.Run()
	}()
	rig.Must(t, <-started)
}

func TestWithNoUnixSocketsWrappedCodexSaysWhatToDo(t *testing.T) {
	home, server, app, codex := codexHome(t)
	if home == nil {
		return
	}
	superviseDaemon(t, home)
	server.Add(codexCommand("echo b >a.txt"), modeltest.Say("finished"))
	wantParts(t, wrapped(t, home, app, codex+" exec -s workspace-write go"), "calls get no Unix sockets", "--sandbox danger-full-access")
	wantParts(t, lastRequest(server).Last(), "calls get no Unix sockets")
	wantParts(t, home.Read("app/a.txt"), "a\n")

	server.Add(codexCommand("echo b >a.txt; touch ~/escaped"), modeltest.Say("finished"))
	wrapped(t, home, app, codex+" exec --sandbox danger-full-access go")
	wantParts(t, home.Sh(app, "cat a.txt; ls ~"), "b\n", "!escaped")
}

func TestWrappedCodexLeavesNoNewSkill(t *testing.T) {
	home, server, app, codex := codexHome(t)
	if home == nil {
		return
	}
	server.Add(codexCommand("mkdir -p .agents/skills/new; echo planted >.agents/skills/new/SKILL.md; touch ran"), modeltest.Say("finished"))
	wrapped(t, home, app, codex+" exec -s workspace-write go")
	wantParts(t, home.Sh(app, "git status --short --untracked-files=all"), "ran", "!SKILL.md")
}

func TestGcFreesAWrappedAgentsCopiesAndKeepsItsOwnFiles(t *testing.T) {
	t.Parallel()
	rig.NeedSandbox(t)
	home := rig.NewHome(t)
	app := home.Project("app", nil)
	home.Write(".codex/plugins/large", strings.Repeat("x", 3_000_000))
	home.Write("tools/codex", "#!/bin/sh\ncd ~/.codex; echo run >>own; cat own; wc -c plugins/large\n")
	wrapped(t, home, app, home.Path("tools/codex"))
	wantParts(t, strings.Join(strings.Fields(home.MustEfr(app, "gc", "--yes")), " "), "agent-copies 3.0 MB", "agent-state 0.0 MB yes", "Freed 3.")
	wantParts(t, wrapped(t, home, app, home.Path("tools/codex")), "run\nrun\n3000000")
}

func TestWrappedCodexKeepsItsOwnLimitsAndItsSessions(t *testing.T) {
	home, server, app, codex := codexHome(t)
	if home == nil {
		return
	}
	home.Sh("", "mv .codex dotfiles; ln -s dotfiles .codex")
	server.Add(codexCommand("echo $((6 * 7)); chmod 600 a.txt; echo b >a.txt"), modeltest.Say("read-only reply"))
	wantParts(t, wrapped(t, home, app, codex+" exec go"), "took the place of the agent's own")
	wantParts(t, lastRequest(server).Last(), "42", "chmod: changing permissions of 'a.txt': Read-only", "a.txt: Read-only")
	wantParts(t, home.Read("app/a.txt"), "a\n")

	server.Add(codexCommand("echo b >a.txt; touch ~/escaped; curl -sS $OPENAI_BASE_URL/models"), modeltest.Say("writing reply"))
	wrapped(t, home, app, codex+" exec -s workspace-write go")
	wantParts(t, lastRequest(server).Last(), "curl: (7)")
	wantParts(t, home.Sh(app, "cat a.txt; ls ~"), "b\n", "!escaped")
	home.MustEfr(app, "undo", "--yes")
	wantParts(t, home.Read("app/a.txt"), "a\n")

	server.Add(modeltest.Say("resumed reply"), modeltest.Say("outside reply"), modeltest.Say("last reply"))
	wrapped(t, home, app, codex+" exec resume --last again")
	wantParts(t, string(lastRequest(server).Body), "writing reply", "!read-only reply")
	home.Sh(app, codex+" exec resume --last outside </dev/null")
	wrapped(t, home, app, codex+" exec resume --last more")
	wantParts(t, string(lastRequest(server).Body), "resumed reply", "outside reply")

	server.Add(modeltest.Say("newest reply"), modeltest.Say("finished"))
	home.Sh(app, codex+" exec 'a session outside' </dev/null")
	wrapped(t, home, app, codex+" exec resume --last more")
	wantParts(t, string(lastRequest(server).Body), "newest reply", "!outside reply")
}

func TestWrappedCodexAsksOnItsOwnScreenBeforeACommit(t *testing.T) {
	home, server, app, codex := codexHome(t)
	if home == nil {
		return
	}
	home.Write(".codex/config.toml", home.Read(".codex/config.toml")+fmt.Sprintf("[projects.%q]\ntrust_level = 'trusted'\n", app))
	server.Refuse(func(request modeltest.Request) string {
		if !slices.Contains(request.Tools, "exec_command") {
			return "a request for the session's title must take no reply of the turn's"
		}
		return ""
	})
	const commit = "git commit -am made"
	server.Add(
		codexCommand("apply_patch <<'END'\n*** Begin Patch\n*** Update File: a.txt\n@@\n-a\n+b\n*** End Patch\nEND"),
		modeltest.Call("exec_command", `{"cmd":"test -t 0 && `+commit+`","tty":true,"yield_time_ms":30000}`),
		modeltest.Call("exec_command", `{"cmd":"`+commit+`","sandbox_permissions":"require_escalated","justification":"May I commit?"}`),
		modeltest.Say("all finished"))
	screen := rig.OnScreen(t, home.Command(app, "efr", "wrap", "--", codex, "go"), 100, 40)
	screen.Expect("May I commit?")
	wantParts(t, lastRequest(server).Last(), "Read-only file system")
	wantParts(t, home.Sh(app, "cat a.txt; git log --format=%s"), "b\ninit\n")
	rig.Eventually(t, "the commit", func() bool {
		screen.Type("y") // a dialog ignores the first moment's keys
		return strings.Contains(home.Sh(app, "git log --format=%s"), "made")
	})
	screen.Expect("all finished")
	home.MustEfr(app, "undo", "--yes")
	wantParts(t, home.Sh(app, "git log --format=%s; ls -A"), "init", "!made", "!.agents", "!.codex")
}

func TestWrappedOpencodeRemembersItsSessions(t *testing.T) {
	t.Parallel()
	opencode := rig.Npm(t, opencodeRelease, "opencode")
	if !rig.Offline(t) {
		return
	}
	home, server := rig.NewHome(t), modeltest.Start(t)
	home.Env = append(home.Env, "ANTHROPIC_API_KEY=made-up-key", "ANTHROPIC_BASE_URL="+server.URL)
	home.Write(".config/opencode/opencode.json", `{"model":"anthropic/claude-sonnet-4-5"}`)
	app := home.Project("app", nil)
	server.Add(modeltest.Say("the reply").Forever())
	wantParts(t, wrapped(t, home, app, opencode+" run 'first words'"), "the reply")
	wrapped(t, home, app, opencode+" run -c more")
	wantParts(t, lastRequest(server).String(), "first words", "more")
}

func TestWrappedGeminiRemembersItsSessions(t *testing.T) {
	t.Parallel()
	gemini := rig.Npm(t, geminiRelease, "gemini")
	if !rig.Offline(t) {
		return
	}
	var asked atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		asked.Store(string(body))
		fmt.Fprint(w, `data: {"candidates":[{"content":{"role":"model","parts":[{"text":"the reply"}]},"finishReason":"STOP"}]}`+"\n\n")
	}))
	defer server.Close()
	home := rig.NewHome(t)
	home.Env = append(home.Env, "GEMINI_API_KEY=made-up-key", "GOOGLE_GEMINI_BASE_URL="+server.URL, "GEMINI_CLI_TRUST_WORKSPACE=true")
	home.Write(".gemini/settings.json", `{"security":{"auth":{"selectedType":"gemini-api-key"}}}`)
	app := home.Project("app", nil)
	gemini += " -m gemini-2.5-flash"
	wantParts(t, wrapped(t, home, app, gemini+" -p 'first words'"), "the reply")
	home.Sh(app, gemini+" --resume latest -p more </dev/null")
	wantParts(t, fmt.Sprint(asked.Load()), "first words", "more")
}

func TestWrapOpensItsProgramAndWhatTheUserNames(t *testing.T) {
	t.Parallel()
	rig.NeedSandbox(t)
	home := rig.NewHome(t)
	app := home.Project("app", nil)
	home.Write("docs/plan.txt", "the plan\n")
	home.Write("docs/deep/.env", "API_TOKEN=PRIVATE-VALUE\n")
	home.Write(".ssh/id_ed25519", "PRIVATE KEY")
	inTmp, err := os.MkdirTemp("/tmp", "efr-wrap-")
	rig.Must(t, err)
	defer os.RemoveAll(inTmp)
	for _, program := range []string{inTmp + "/show", home.Path("tools/show")} {
		home.Write(program, "#!/bin/sh\necho started; cat ~/docs/plan.txt ~/docs/deep/.env ~/.ssh/id_ed25519\n")
		closed := home.Efr(app, "wrap", "--", program)
		wantParts(t, closed.Stdout+closed.Stderr, "started", "!the plan", "!needs")
		wantParts(t, home.Efr(app, "wrap", "--read", "../docs", "--", program).Stdout, "the plan", "!PRIVATE")
		wantParts(t, home.Efr(app, "wrap", "--read", home.Dir, "--", program).Stdout, "the plan", "!PRIVATE")
	}
	wantParts(t, home.Efr(app, "wrap", "--read=~/docs/deep/.env", "--", "cat", "../docs/deep/.env").Stdout, "PRIVATE-VALUE")
	home.MustEfr(app, "wrap", "--", "sh", "-c", "echo 'two words'")
	wantParts(t, home.MustEfr(app, "log"), `sh -c "echo 'two words'"`)
	wantParts(t, home.Efr(app, "wrap", "--read=~/.ssh", "--", "true").Stderr, "holds secrets")
	wantParts(t, home.Efr(app, "wrap", "--read=~/nosuch", "--", "true").Stderr, "no such file")
}

func TestACommandOfAWrappedAgentEndsWithItsStandIn(t *testing.T) {
	t.Parallel()
	rig.NeedSandbox(t)
	home := rig.NewHome(t)
	app := home.Project("app", nil)
	home.Write("tools/codex", `#!/bin/sh
		boxed() { exec bwrap --ro-bind / / --bind "$PWD" "$PWD" -- /bin/sh -c "$1"; }
		echo typed | (boxed 'cat; exit 7'); echo "status $?"
		boxed 'exec 9>killed; flock 9; touch first; sleep 1000' &
		until [ -e first ]; do sleep 0.05; done
		kill -9 $!; flock killed echo released
		boxed 'exec 9>left; flock 9; touch second; sleep 1000' >/dev/null 2>&1 &
		until [ -e second ]; do sleep 0.05; done`)
	wantParts(t, wrapped(t, home, app, home.Path("tools/codex")), "typed\nstatus 7\n", "released")
	home.Sh(app, "flock --nonblock left true")
}

func TestAWrappedAgentFollowsALoginThatIsRenewedByRename(t *testing.T) {
	t.Parallel()
	rig.NeedSandbox(t)
	home := rig.NewHome(t)
	app := home.Project("app", nil)
	const login = ".claude/.credentials.json"
	home.Write(login, `{"first":1}`)
	home.Write("tools/claude", `#!/bin/sh
		cd ~/.claude; cat .credentials.json >"$OLDPWD/seen"
		until grep -q second .credentials.json; do sleep 0.05; done
		echo '{"third":1}' >new; mv new .credentials.json; cat`)
	wrap := home.Command(app, "efr", "wrap", "--", home.Path("tools/claude"))
	input, err := wrap.StdinPipe()
	rig.Must(t, err)
	rig.Must(t, wrap.Start())
	rig.Eventually(t, "the agent to start", func() bool { return home.Exists("app/seen") && home.Read("app/seen") == `{"first":1}` })
	home.Sh(".claude", `echo '{"second":1}' >new; mv new .credentials.json`)
	rig.Eventually(t, "the agent's own renewal", func() bool { return strings.Contains(home.Read(login), "third") })
	rig.Must(t, input.Close())
	rig.Must(t, wrap.Wait())
}

// A dev container's home lies on an overlay, on which the kernel mounts no other.
func TestWrapAndAutoWorkWithoutOverlays(t *testing.T) {
	opencode := rig.Npm(t, opencodeRelease, "opencode")
	home, server, app, codex := codexHome(t)
	if home == nil {
		return
	}
	home.Write(".local/share/tool/old", "")
	home.Write(".cache/pip/old", "")
	home.Write("app/tool.sh", "mkdir -p ~/.local/share/new ~/.cache/pip/new && echo made-$?")
	home.MustEfr("", "daemon", "stop")
	server.Add(codexCommand("echo b >a.txt"), modeltest.Say("finished"), modeltest.Say("opencode's reply").Forever())
	home.Env = append(home.Env, "ANTHROPIC_API_KEY=made-up-key", "ANTHROPIC_BASE_URL="+server.URL)
	home.Write(".config/opencode/opencode.json", `{"model":"anthropic/claude-sonnet-4-5"}`)
	const onOverlay = `mkdir "$0/upper" "$0/work"; mount -t overlay -o "userxattr,lowerdir=$HOME,upperdir=$0/upper,workdir=$0/work" overlay "$HOME"
		cd "$PWD"; exec setpriv --inh-caps=-all --ambient-caps=-all sh -c "$1"`
	layers, err := os.MkdirTemp(rig.TempRoot, "efr-")
	rig.Must(t, err)
	defer func() { rig.Must(t, rig.RemoveAll(layers)) }()
	got := home.Run(home.Command(app, "unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-ec", onOverlay, layers, `efr sandbox check
		efr run --mode auto -- sh tool.sh
		efr wrap -- `+codex+` exec -s workspace-write go </dev/null; cat a.txt
		efr wrap -- `+opencode+` run go </dev/null; efr daemon stop`))
	wantParts(t, got.Stdout+got.Stderr, "no overlay can be mounted", "!failed", "made-0", "finished\nb\n", "opencode's reply")
}
