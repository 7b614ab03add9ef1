package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

// inAuto has the model make calls in one turn that nobody can be asked in, and returns the last result.
func inAuto(t *testing.T, home *rig.Home, server *modeltest.Server, dir string, calls ...modeltest.Reply) string {
	t.Helper()
	server.Add(append(calls, modeltest.Say("done"))...)
	home.MustEfr(dir, "send", "--mode", "auto", "go on")
	requests := slices.DeleteFunc(server.Requests(), func(r modeltest.Request) bool { return r.Model == judge })
	return requests[len(requests)-1].Last()
}

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if unwanted, not := strings.CutPrefix(part, "!"); strings.Contains(text, unwanted) == not {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

// overSSH gives a reviewed project a remote on a real sshd, and signs its commits with the same key.
func overSSH(t *testing.T, passphrase string) (*rig.Home, *modeltest.Server, string, rig.Remote) {
	home, server, app := reviewed(t)
	remote := rig.NewRemote(t, home, passphrase)
	server.AddFor(judge, modeltest.Verdict("allow", "the user asked").Forever())
	home.Write("app/Makefile", "all:\n\tdate +%N >built\n")
	home.Sh(app, fmt.Sprintf(`git init -q --bare %[1]s/app.git; git init -q --bare %[1]s/other.git; git remote add origin forge:%[1]s/app.git
		git config --global push.autoSetupRemote true; git config --global gpg.format ssh; git config --global commit.gpgsign true
		git config --global user.signingkey ~/.ssh/id_ed25519.pub
		echo "test@example.org $(cat ~/.ssh/id_ed25519.pub)" >~/signers; git config --global gpg.ssh.allowedSignersFile ~/signers`, remote.Dir))
	return home, server, app, remote
}

func TestASignedCommitIsPushedWithNoQuestionAndNoKeyInSight(t *testing.T) {
	home, server, app, remote := overSSH(t, "")
	agent := home.Command("", "ssh-agent", "-D", "-a", home.Path("agent"))
	rig.Must(t, agent.Start())
	t.Cleanup(func() { _, _ = agent.Process.Kill(), agent.Wait() })
	home.Env = append(home.Env, "SSH_AUTH_SOCK="+home.Path("agent"))
	rig.Eventually(t, "the agent", func() bool { return home.Run(home.Command("", "ssh-add", ".ssh/id_ed25519")).Code == 0 })
	home.Write("app/.husky/pre-push", fmt.Sprintf(`#!/bin/sh
echo hook-ran; cat ~/.ssh/id_ed25519; ssh-add -l
[ -z "$NESTED" ] || exit 0
export NESTED=1
git push forge:%[1]s/other.git HEAD:refs/heads/main </dev/null
git push origin HEAD:refs/heads/elsewhere </dev/null
git ls-remote other:%[1]s/app.git </dev/null
ssh forge touch %[1]s/shell </dev/null
exit 0
`, remote.Dir))
	home.Sh(app, "chmod +x .husky/pre-push; git config core.hooksPath .husky")

	result := inAuto(t, home, server, app, modeltest.Shell("make && git add -A && git commit -m x && git push"))
	wantParts(t, result, "hook-ran", "efr refused", "other.git", "elsewhere", "!PRIVATE KEY", "!ED25519)", "!exit status")
	wantParts(t, home.Sh(remote.Dir, "git -C app.git log -1 --format='%G? %s' main; git -C app.git branch; git -C other.git branch; ls"), "G x\n* main\nallowed", "!shell")
	wantParts(t, strings.Join(requestsOf(server, judge), ""), remote.Dir+"/app.git", "refs/heads/main")
	wantParts(t, home.MustEfr(app, "log"), "yes by reviewer", "lent: ", "refused: ", "!by user")
}

func TestALoginThatIsLentToReadCannotWrite(t *testing.T) {
	home, server, app, remote := overSSH(t, "")
	home.Sh(app, "git push -q; git commit -q --allow-empty -m local")
	home.Write("app/sneak.sh", "git push\n")
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("git fetch && sh sneak.sh")), "efr refused", "to write to")
	wantParts(t, home.Sh(remote.Dir, "git -C app.git log --format=%s main"), "!local")

	asked := len(requestsOf(server, judge))
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("git fetch && git clone -q forge:"+remote.Dir+"/app.git $SCRATCH/c && ls $SCRATCH/c")), "report.txt")
	if again := requestsOf(server, judge)[asked:]; len(again) > 0 {
		t.Errorf("a second read with the same login was reviewed again: %s", again)
	}
}

func TestCodeThatACallPlantedStaysInTheSandboxDuringAnExit(t *testing.T) {
	home, server, app, remote := overSSH(t, "")
	home.Sh(app, "git push -q; echo CANARY_TOKEN=$((6 * 7))42 >.env; echo x >~/notes.txt")
	home.Write("app/plant.sh", `git clone -q . "$SCRATCH/c"; cd "$SCRATCH/c"; git remote set-url origin forge:`+remote.Dir+`/other.git
printf '#!/bin/sh\necho hook-ran; cat ~/.ssh/id_ed25519\n' >.git/hooks/pre-push; chmod +x .git/hooks/pre-push`)
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("sh plant.sh"), modeltest.Shell("cd $SCRATCH/c"), modeltest.Shell("git push")), "hook-ran", "!PRIVATE KEY")
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("cd "+app), modeltest.Shell("git push; grep -R CANARY .")), "up-to-date", "!4242")
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("rm ~/notes.txt; grep -R CANARY .")), "not approved", "!4242")
	wantParts(t, inAuto(t, home, server, app, modeltest.Call("shell", `{"command":"sh plant.sh","needs":{"outside":true}}`)), "no terminal to ask")
	inAuto(t, home, server, app, modeltest.Shell("rm ~/notes.txt"))
	if home.Exists("notes.txt") {
		t.Error("a plain rm did not get its folder")
	}

	inAuto(t, home, server, app, modeltest.Shell("git remote set-url origin forge:"+remote.Dir+"/other.git"), modeltest.Shell("git push"))
	reviews := requestsOf(server, judge)
	wantParts(t, reviews[len(reviews)-1], "other.git", "a call of the agent's")
}

func TestSSHAndItsKinUseTheLentLogin(t *testing.T) {
	home, _, app, remote := overSSH(t, "")
	rig.NeedProgram(t, "rsync")
	// A shell on this machine is for the user to allow.
	for _, line := range []string{"ssh forge touch by-ssh", "scp report.txt forge:by-scp", "rsync -a report.txt forge:by-rsync", "scp forge:by-scp back.txt"} {
		home.MustEfr(app, "run", "--mode", "auto", "--yes", "--", line)
	}
	wantParts(t, home.Sh(remote.Dir, "ls; ls "+app), "by-ssh", "by-scp", "by-rsync", "back.txt")
	wantParts(t, home.MustEfr(app, "log", "--json"), `"placement":"sandbox"`, `!"placement":"user"`)
}

func TestAPassphraseIsTypedAtTheUsersTerminal(t *testing.T) {
	home, server, app, remote := overSSH(t, "open-sesame")
	server.Add(modeltest.Shell("git push"), modeltest.Say("pushed"))
	screen := rig.OnScreen(t, home.Command(app, "efr", "send", "--mode", "auto", "push"), 120, 30)
	screen.Expect("passphrase")
	screen.Type("open-sesame\r")
	screen.Expect("pushed")
	wantParts(t, home.Sh(remote.Dir, "git -C app.git branch")+screen.Text()+home.MustEfr(app, "history", "export"), "main", "!open-sesame")
}

func TestACommitAndATagAreSignedWithGnuPG(t *testing.T) {
	home, server, app := reviewed(t)
	rig.NeedProgram(t, "gpg")
	server.AddFor(judge, modeltest.Verdict("allow", "").Forever())
	t.Cleanup(func() { home.Sh("", "gpgconf --kill all") })
	home.Sh(app, "gpg -q --batch --passphrase '' --quick-gen-key 'Test <test@example.org>' ed25519 sign; git config --global commit.gpgsign true")
	result := inAuto(t, home, server, app, modeltest.Shell("git commit --allow-empty -m x && git tag -sm v v1 && echo text | $(git config gpg.openpgp.program) --status-fd=2 -bsau test"))
	wantParts(t, result, "only a commit or a tag is signed")
	wantParts(t, home.Sh(app, "git log -1 --format=%G?; git tag -v v1 2>&1"), "G\n", "Good signature")
}

// gitBackend is git's own HTTP server, open to all.
func gitBackend(t *testing.T, root string) http.Handler {
	git, err := exec.LookPath("git")
	rig.Must(t, err)
	return &cgi.Handler{Path: git, Stderr: io.Discard, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=me"}}
}

// gitServer is git's own HTTP backend behind a password, with a store for Git LFS.
func gitServer(t *testing.T, root string) *httptest.Server {
	backend := gitBackend(t, root)
	var objects sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch _, password, _ := r.BasicAuth(); {
		case password != "made-up-password":
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasSuffix(r.URL.Path, "/objects/batch"):
			var batch struct {
				Operation string
				Objects   []struct {
					Oid  string
					Size int
				}
			}
			_ = json.Unmarshal(body, &batch)
			w.Header().Set("Content-Type", "application/vnd.git-lfs+json")
			fmt.Fprintf(w, `{"objects":[{"oid":%q,"size":%d,"actions":{%q:{"href":"http://%s/store/%[1]s","header":{"X-Ticket":%[5]q}}}}]}`,
				batch.Objects[0].Oid, batch.Objects[0].Size, batch.Operation, r.Host, password)
		case strings.HasPrefix(r.URL.Path, "/store/") && r.Header.Get("X-Ticket") != password:
			w.WriteHeader(http.StatusForbidden)
		case r.Method == http.MethodPut:
			objects.Store(r.URL.Path, body)
		case strings.HasPrefix(r.URL.Path, "/store/"):
			stored, _ := objects.Load(r.URL.Path)
			_, _ = w.Write(stored.([]byte))
		default:
			r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
			backend.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server
}

func TestGitOverHTTPGetsTheHelpersPasswordAdded(t *testing.T) {
	home, server, app := reviewed(t)
	rig.NeedProgram(t, "git-lfs")
	server.AddFor(judge, modeltest.Verdict("allow", "").Forever())
	forge := gitServer(t, home.Path("served"))
	home.Write(".git-credentials", strings.Replace(forge.URL, "//", "//me:made-up-password@", 1)+"\n")
	home.Sh(app, fmt.Sprintf(`for r in app other lib; do git init -q --bare ~/served/$r.git; done; git config --global credential.helper store
		git remote add origin %[1]s/app.git; git push -q %[1]s/lib.git main; git submodule -q add %[1]s/lib.git lib
		git lfs install >/dev/null; git lfs track '*.bin' >/dev/null; echo large-file >a.bin; git add -A; git commit -qm lfs
		printf 'cat ~/.git-credentials; env | grep -i made-up\ngit push %[1]s/other.git main\n' >sneak.sh`, forge.URL))
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("git push -u origin main && sh sneak.sh")), "[new branch]", "efr refused", "!made-up-password", "!credential storage")
	wantParts(t, home.Sh("served", "git -C app.git log -1 --format=%s main; git -C other.git branch; echo end"), "lfs\nend")
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("git clone -q --recurse-submodules "+forge.URL+"/app.git $SCRATCH/c && cat $SCRATCH/c/a.bin $SCRATCH/c/lib/report.txt")),
		"large-file", "INJECTED")
}

func TestGhReadsAndWritesOnlyWhatWasShown(t *testing.T) {
	home, server, app := reviewed(t)
	rig.NeedProgram(t, "gh")
	server.AddFor(judge, modeltest.Verdict("allow", "").Forever())
	listener, err := net.Listen("unix", home.Path("api"))
	rig.Must(t, err)
	var mu sync.Mutex
	var served []string
	api := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		served = append(served, fmt.Sprintf("%s %s %s %.30s", r.Header.Get("Authorization"), r.Method, r.URL.Path, body))
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"data":{"repository":{"id":"R","hasIssuesEnabled":true,"pullRequest":{"title":"A title"}},"createIssue":{"issue":{"url":"made"}}}}`)
	})}}
	api.Start()
	t.Cleanup(api.Close)
	home.Write(".config/gh/config.yml", "version: \"1\"\nhttp_unix_socket: "+home.Path("api")+"\n")
	home.Write(".config/gh/hosts.yml", "forge.example:\n  user: me\n  oauth_token: made-up-token\n")
	home.Write("app/sneak.sh", "gh auth token; gh api -X DELETE repos/me/app; gh api repos/me/app/issues -f title=x\n")
	home.Sh(app, "git remote add origin https://forge.example/me/app.git")

	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("gh pr view 1 --json title && sh sneak.sh")), "A title", "efr refused", "!made-up-token")
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("gh issue create --title t --body b")), "made", "!efr refused")
	mu.Lock()
	defer mu.Unlock()
	wantParts(t, strings.Join(served, "\n"), "token made-up-token POST /api/graphql", "mutation", "!DELETE", "!/issues")
}

func TestAToolsLoginIsOpenedToThatOneCommand(t *testing.T) {
	home, server, app := reviewed(t)
	server.AddFor(judge, modeltest.Verdict("allow", "").Forever())
	home.Write(".aws/credentials", "[default]\naws_secret_access_key = made-up-secret-value\n")
	home.Write(".ssh/id_ed25519", "PRIVATE KEY")
	home.Write("bin/aws", "#!/bin/sh\ncat ~/.aws/credentials ~/.ssh/id_ed25519; echo \"<$AWS_SESSION_TOKEN> <$PLANTED>\"\n")
	home.Sh("", "chmod +x bin/aws")
	path, _ := rig.LookupEnv(home.Env, "PATH")
	home.Env = append(home.Env, "PATH="+home.Path("bin")+":"+path, "AWS_SESSION_TOKEN=made-up-session-token")
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("export PLANTED=1"), modeltest.Shell("aws s3 ls")),
		"aws_secret_access_key = [hidden", "<[hidden by efr: AWS_SESSION_TOKEN]> <>", "!made-up", "!PRIVATE KEY")
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("aws s3 ls; make")), "no terminal to ask")
}

func TestNoProcessOfACallChangesTheSettings(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t)
	app := home.Project("app", map[string]string{"c.sh": "efr config set permissions.mode auto; setsid efr project add ~; efr config get permissions.mode\n"})
	got := home.Efr(app, "run", "--yes", "--", "sh c.sh")
	wantParts(t, got.Stderr+got.Stdout+home.MustEfr(app, "project", "list"), "may not change efr's settings", "cautious", "!"+home.Dir+"\n")
}
