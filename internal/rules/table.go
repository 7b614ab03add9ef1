package rules

import (
	"maps"
	"regexp"
	"strings"

	"github.com/efr-dev/efr/internal/catalog"
)

// knownPlaces lists the places that efr knows without being told. They are spelled as in the [catalog].
var knownPlaces = []struct {
	is    place
	paths []string
}{
	// Keys, password stores and keyrings.
	{secret, strings.Fields(`
		~/.ssh/* $GNUPGHOME $PASSWORD_STORE_DIR ~/.pki ~/.age ~/.gnome2/keyrings
		$XDG_DATA_HOME/keyrings $XDG_DATA_HOME/kwalletd $XDG_DATA_HOME/gopass $XDG_DATA_HOME/python_keyring
		$XDG_CONFIG_HOME/op $XDG_CONFIG_HOME/1Password $XDG_CONFIG_HOME/Bitwarden $XDG_CONFIG_HOME/keepassxc
		$XDG_CONFIG_HOME/sops/age $XDG_CONFIG_HOME/age $XDG_DATA_HOME/rbw $SOPS_AGE_KEY_FILE
		~/.netrc $NETRC ~/.authinfo ~/.authinfo.gpg ~/.Xauthority ~/.msmtprc ~/.smbcredentials
		/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssl/private /etc/security/opasswd
		/etc/ssh/ssh_host_rsa_key /etc/ssh/ssh_host_ecdsa_key /etc/ssh/ssh_host_ed25519_key`)},
	{secret, []string{"$XDG_CONFIG_HOME/Bitwarden CLI"}},
	{secret, strings.Fields("~/.git-credentials $XDG_CONFIG_HOME/git/credentials")},
	{secret, catalog.Collect(catalog.Tool.AllSecrets)},
	// Browser and mail profiles.
	{secret, strings.Fields(`
		~/.mozilla ~/.thunderbird ~/.librewolf $XDG_CONFIG_HOME/mozilla $XDG_CONFIG_HOME/google-chrome
		$XDG_CONFIG_HOME/google-chrome-beta $XDG_CONFIG_HOME/chromium $XDG_CONFIG_HOME/BraveSoftware
		$XDG_CONFIG_HOME/microsoft-edge $XDG_CONFIG_HOME/vivaldi $XDG_CONFIG_HOME/opera
		~/snap/firefox ~/snap/chromium ~/.var/app/org.mozilla.firefox ~/.var/app/com.google.Chrome
		~/.var/app/org.chromium.Chromium ~/.var/app/com.brave.Browser`)},
	// Histories. A shell seldom exports HISTFILE, so its plugin hands it on as EFR_HISTFILE.
	{secret, strings.Fields(`
		$HISTFILE $EFR_HISTFILE $ZDOTDIR/.zsh_history $ZDOTDIR/.zhistory ~/.histfile ~/.bash_history ~/.sh_history ~/.history
		$XDG_STATE_HOME/zsh/history $XDG_STATE_HOME/bash/history $XDG_DATA_HOME/fish/fish_history
		$XDG_DATA_HOME/atuin ~/.python_history ~/.node_repl_history ~/.psql_history ~/.mysql_history
		~/.sqlite_history ~/.rediscli_history ~/.irb_history ~/.zsh_sessions ~/.bash_sessions`)},
	// What a shell, a login or the system starts by itself.
	{startup, strings.Fields(`
		$ZDOTDIR/.zshenv $ZDOTDIR/.zprofile $ZDOTDIR/.zshrc $ZDOTDIR/.zlogin $ZDOTDIR/.zlogout
		~/.zshrc.local ~/.zshrc.d ~/.oh-my-zsh/custom $XDG_CONFIG_HOME/zsh $XDG_CONFIG_HOME/fish
		~/.profile ~/.bashrc ~/.bashrc.d ~/.bash_profile ~/.bash_login ~/.bash_logout ~/.bash_aliases
		~/.cshrc ~/.tcshrc ~/.kshrc ~/.xinitrc ~/.xprofile ~/.xsession ~/.xsessionrc ~/.pam_environment
		$XDG_CONFIG_HOME/autostart/* $XDG_CONFIG_HOME/environment.d $XDG_CONFIG_HOME/systemd/user/*
		$XDG_CONFIG_HOME/containers/systemd $XDG_DATA_HOME/systemd/user $XDG_DATA_HOME/dbus-1/services
		/etc/profile /etc/profile.d /etc/zsh /etc/bash.bashrc /etc/environment /etc/rc.local /etc/init.d
		/etc/systemd /etc/xdg/autostart /etc/crontab /etc/cron.d /etc/cron.hourly /etc/cron.daily
		/etc/cron.weekly /etc/cron.monthly /var/spool/cron`)},
	// Settings from which git, an editor or another tool runs code. efrd's own git goes by the first ones.
	{protected, strings.Fields(`
		~/.gitconfig $GIT_CONFIG_GLOBAL $XDG_CONFIG_HOME/git/config
		~/.vimrc $XDG_CONFIG_HOME/nvim/* ~/.emacs ~/.emacs.d/init.el ~/.tmux.conf $XDG_CONFIG_HOME/tmux/tmux.conf
		~/.direnvrc $XDG_CONFIG_HOME/direnv/* $XDG_DATA_HOME/direnv/allow ~/.gdbinit`)},
	{protected, catalog.Collect(func(t catalog.Tool) []string { return t.Protected })},
}

// variableDefaults says where, below the home, a variable of knownPlaces points when it is not set.
var variableDefaults = func() map[string]string {
	defaults := map[string]string{
		"XDG_CONFIG_HOME": "/.config", "XDG_DATA_HOME": "/.local/share", "XDG_STATE_HOME": "/.local/state",
		"XDG_CACHE_HOME": "/.cache", "ZDOTDIR": "", "GNUPGHOME": "/.gnupg", "PASSWORD_STORE_DIR": "/.password-store",
	}
	for _, tool := range catalog.Tools {
		maps.Copy(defaults, tool.Folders)
	}
	return defaults
}()

// runsUnseen names the files and folders of a project that an editor, a shell or another agent runs
// code from with no one looking. [entryRunsUnseen] adds those that no fixed name stands for.
var runsUnseen = setOf(".vscode .idea .zed .helix .fleet .nvim.lua .nvimrc .lazy.lua .exrc .dir-locals.el " +
	strings.Join(catalog.Collect(func(t catalog.Tool) []string { return t.ProtectedInProject }), " "))

// miseConfig matches the last two parts of the paths from which mise sets up a shell at each prompt.
var miseConfig = regexp.MustCompile(`/\.?(mise|rtx)(\.[^/]+)?\.toml$|^\.?mise/(config(\.[^/]+)?\.toml|conf\.d)$`)

// basicCommands are those that a person or a prompt runs without a thought. A new program of such a name in a
// folder on PATH runs code unseen. Languages and their tools are left out, since a virtual environment is there to shadow them.
var basicCommands = setOf(`sh bash zsh fish dash env sudo su doas pkexec run0 ssh scp sftp ssh-add ssh-agent gpg git gh efr efrd efr-sandbox
	bwrap direnv mise starship tmux screen ls dir cat cp mv rm ln mkdir rmdir touch chmod chown stat du df ps top htop kill pkill pgrep
	grep egrep rg find fd sed awk gawk cut tr sort uniq wc head tail tee less more man diff xargs which whoami id date uname hostname tty
	stty tput clear basename dirname readlink realpath mktemp sleep timeout nice nohup tar gzip gunzip zip unzip curl wget rsync
	vi vim nvim nano emacs code make docker kubectl systemctl journalctl apt apt-get dpkg dnf pacman passwd file jq`)

// gitRunsUnseen names the entries of a git directory that hold code, or that lead git to other ones.
var gitRunsUnseen = setOf("config config.worktree hooks commondir")

// runsWhenAsked names the files that run code at the user's next build, install or commit.
var runsWhenAsked = setOf(`Makefile makefile GNUmakefile justfile Justfile Taskfile.yml Rakefile CMakeLists.txt
	configure meson.build package.json setup.py pyproject.toml conftest.py tox.ini noxfile.py build.rs
	build.gradle build.gradle.kts gradlew mvnw pom.xml Gemfile Dockerfile compose.yaml compose.yml
	docker-compose.yml docker-compose.yaml flake.nix shell.nix .pre-commit-config.yaml
	lefthook.yml .husky .githooks .devcontainer .gitlab-ci.yml .npmrc .yarnrc.yml .pnpmfile.cjs .gdbinit`)

// runsWhenAskedAt lists, by their last parts, further paths of that sort. The last two hold the steps of
// a stopped rebase or cherry-pick: git must write them in the sandbox, and runs their "exec" lines.
var runsWhenAskedAt = strings.Fields(`.github/workflows .cargo/config .cargo/config.toml .mvn/extensions.xml .venv/bin venv/bin
	rebase-merge/git-rebase-todo sequencer/todo`)

// packageFolders hold other people's code, whose settings no editor or shell of the user's opens.
var packageFolders = setOf("node_modules site-packages")

// envTemplates are the endings of .env files that hold no values.
var envTemplates = setOf("example sample template dist defaults")

// systemFolders are the top-level directories of the system. Those marked true hold nothing but the
// system's own directories, at any depth.
var systemFolders = map[string]bool{
	"bin": true, "boot": true, "dev": true, "etc": true, "lib": true, "lib32": true, "lib64": true, "libx32": true,
	"proc": true, "sbin": true, "sys": true, "usr": true, "nix": true, "snap": true,
	"home": false, "media": false, "mnt": false, "opt": false, "root": false, "run": false, "srv": false,
	"tmp": false, "var": false,
}

func setOf(words string) map[string]bool {
	set := make(map[string]bool)
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}
