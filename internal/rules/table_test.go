package rules

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// scriptedHome runs a script in an empty home, and returns its places with ~/dotfiles as the project.
func scriptedHome(t *testing.T, script string, env ...string) *Places {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	sh := exec.Command("sh", "-ec", "mkdir dotfiles\n"+script)
	sh.Dir, sh.Env = home, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
	if out, err := sh.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for i := range env {
		env[i] = strings.ReplaceAll(env[i], "~", home)
	}
	return NewPlaces(Layout{Home: home, Env: env, Project: home + "/dotfiles", Projects: []string{home + "/dotfiles"}})
}

func TestSecretsAndTheirBackupsAreHidden(t *testing.T) {
	const secrets = `.zsh_history.bak .zsh_history~ .zsh_history_bad .netrc.old.2 .npmrc-2026-01-02 .ssh.orig own/history own/history.bak
		.docker/config.json.backup .minikube .config/stripe .config/configstore/firebase-tools.json .supabase/access-token .config/pnpm/rc .bundle/config`
	const others = ".zshrc.bak .netrc-notes.md .sshfs .config/configstore/update-notifier.json"
	p := scriptedHome(t, "for f in "+strings.Join(strings.Fields(secrets+" "+others), " ")+`; do mkdir -p "$(dirname $f)"; touch $f; done`, "EFR_HISTFILE=~/own/history")
	for name := range strings.FieldsSeq(secrets + " " + others) {
		path, want := p.Home+"/"+name, slices.Contains(strings.Fields(secrets), name)
		if p.IsSecret(path) != want || slices.Contains(p.Hidden(), path) != want {
			t.Errorf("%s: secret %v, hidden %v; want %v", name, p.IsSecret(path), slices.Contains(p.Hidden(), path), want)
		}
	}
	if !p.IsSecret(p.Home + "/.aws.bak/credentials") {
		t.Error("a backup that does not exist yet is no secret")
	}
}

func TestEveryLoginFileIsASecret(t *testing.T) {
	p := scriptedHome(t, "")
	for program, tool := range LoginTools {
		for _, name := range tool.Files {
			for _, path := range p.Locate(name) {
				if !p.IsSecret(path) {
					t.Errorf("%s of %s is missing from the table of places", name, program)
				}
			}
		}
	}
}

func TestSecretVariables(t *testing.T) {
	for name := range strings.FieldsSeq("TOKEN GH_TOKEN PGPASSWORD OPENAI_API_KEY_WORK API_KEY2 BW_SESSION OP_SESSION_me BW_CLIENTSECRET AWS_ACCESS_KEY_ID db_pass") {
		if !SecretVariable(name) {
			t.Errorf("%s is not secret-like", name)
		}
	}
	for name := range strings.FieldsSeq("PWD OLDPWD KEYTIMEOUT SSH_AUTH_SOCK XDG_SESSION_TYPE DBUS_SESSION_BUS_ADDRESS DESKTOP_SESSION SESSION_MANAGER TOKEN_FILE GNOME_KEYRING_CONTROL") {
		if SecretVariable(name) {
			t.Errorf("%s is secret-like", name)
		}
	}
}

func TestWhatStartupFilesRunIsProtected(t *testing.T) {
	p := scriptedHome(t, `cd dotfiles; mkdir zsh parts
		touch direct tested deep beside by-variable by-default zsh/a.zsh parts/b.sh bash-beside by-crlf README.md commented
		cat > zshrc <<'END'
source ~/dotfiles/direct
[ -f "$HOME/dotfiles/tested" ] && . "$HOME/dotfiles/tested"
# source ~/dotfiles/commented
export DOTS="$HOME/dotfiles"
if true; then source ${DOTS}/by-variable; fi
source "${UNSET:-$HOME/dotfiles}/by-default"
source ${0:A:h}/beside
for f in $DOTS/zsh/*.zsh(N); do source "$f"; done
for part ($DOTS/parts/*.sh) source $part
[[ -f $DOTS/local.zsh ]] && source $DOTS/local.zsh
source $(brew --prefix)/x; source $DOTS; source <(tool init)
END
		echo '. ~/dotfiles/deep; . ~/.zshrc' > direct
		printf '. ~/dotfiles/by-crlf\r\nsource "$(dirname "${BASH_SOURCE[0]}")/bash-beside"\n' > bashrc
		touch gitconfig
		for f in zshrc bashrc gitconfig; do ln -s dotfiles/$f ~/.$f; done`)
	for name := range strings.FieldsSeq("zshrc direct tested deep beside by-variable by-default zsh/a.zsh parts/b.sh bash-beside by-crlf gitconfig") {
		if !slices.Contains(p.Protected(), p.Project+"/"+name) {
			t.Errorf("%s is not protected", name)
		}
	}
	for name := range strings.FieldsSeq("local.zsh zsh/new.zsh") {
		if p.Role(name) != RoleProtected || p.at(p.Project+"/"+name)&startup == 0 {
			t.Errorf("a call may make %s", name)
		}
	}
	for name := range strings.FieldsSeq("README.md commented zsh/notes.txt") {
		if p.Role(name) != RoleOrdinary || p.at(p.Project+"/"+name) != 0 {
			t.Errorf("%s is protected", name)
		}
	}
}

func TestRolesInAProject(t *testing.T) {
	p := scriptedHome(t, "")
	for role, names := range map[Role]string{
		RoleProtected: ".envrc .envrc.local a/.envrc .direnv/flake.rc .idea/workspace.xml app.code-workspace .github/hooks/a.json .git/config .git/modules/a/hooks/b",
		RoleEnv:       ".env .env.local .env~ .env-old .env.local.bak",
		RoleOrdinary:  ".envrc.example .env.example .environment .direnv/python-3.12/bin/pip .github/CODEOWNERS hooks/a .git/refs/heads/config node_modules/a/.idea",
	} {
		for name := range strings.FieldsSeq(names) {
			if got := p.Role(name); got != role {
				t.Errorf("%s has role %d, want %d", name, got, role)
			}
		}
	}
	for name := range strings.FieldsSeq("Makefile .cargo/config.toml sub/.cargo/config .github/workflows/ci.yml .git/rebase-merge/git-rebase-todo .git/worktrees/w/sequencer/todo") {
		if !RunsCodeLater(name) {
			t.Errorf("a change of %s goes unnamed", name)
		}
	}
	if RunsCodeLater("src/config.toml") || RunsCodeLater("node_modules/a/package.json") {
		t.Error("an ordinary file is named")
	}
}
