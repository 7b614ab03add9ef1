package rules

import (
	"regexp"
	"strings"
)

// knownPlaces lists the places that efr knows without being told. A row starts with "/", "~" or a
// variable, and a final "/*" also enters what the links in that directory lead to.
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
	// Clouds, clusters, containers and databases.
	{secret, strings.Fields(`
		~/.aws/* $AWS_SHARED_CREDENTIALS_FILE $AZURE_CONFIG_DIR $XDG_CONFIG_HOME/gcloud $CLOUDSDK_CONFIG
		$GOOGLE_APPLICATION_CREDENTIALS ~/.oci ~/.boto ~/.s3cfg ~/.fly ~/.vault-token ~/.databrickscfg
		$XDG_CONFIG_HOME/doctl $XDG_CONFIG_HOME/hcloud $XDG_CONFIG_HOME/rclone $XDG_CONFIG_HOME/netlify
		$XDG_CONFIG_HOME/.wrangler $XDG_DATA_HOME/com.vercel.cli ~/.cloudflared ~/.kaggle
		~/.terraformrc ~/.terraform.d/credentials.tfrc.json ~/.pulumi/credentials.json
		~/.kube $KUBECONFIG $XDG_CONFIG_HOME/helm/registry $DOCKER_CONFIG/config.json ~/.dockercfg
		$XDG_CONFIG_HOME/containers/auth.json $XDG_RUNTIME_DIR/containers/auth.json
		~/.minikube $MINIKUBE_HOME/.minikube $MINIKUBE_HOME/ca.key $MINIKUBE_HOME/certs $MINIKUBE_HOME/profiles
		~/.docker/machine ~/.talos $XDG_CONFIG_HOME/k3d $XDG_CONFIG_HOME/argocd/config $XDG_CONFIG_HOME/helm/repositories.yaml
		$XDG_CONFIG_HOME/configstore/firebase-tools.json $XDG_CONFIG_HOME/firebase $XDG_CONFIG_HOME/stripe
		~/.supabase/access-token ~/.railway/config.json ~/.wrangler/config ~/.netlify/config.json ~/.doppler ~/.sentryclirc
		$XDG_CONFIG_HOME/linode-cli $XDG_CONFIG_HOME/scw $XDG_CONFIG_HOME/openstack $XDG_CONFIG_HOME/ngrok ~/.mc/config.json
		~/.pgpass $PGPASSFILE ~/.pg_service.conf ~/.my.cnf ~/.mylogin.cnf ~/.dbt/profiles.yml ~/.snowflake ~/.snowsql/config`)},
	// Forges and registries.
	{secret, strings.Fields(`
		~/.git-credentials $XDG_CONFIG_HOME/git/credentials $XDG_CONFIG_HOME/gh/hosts.yml $GH_CONFIG_DIR/hosts.yml
		$XDG_CONFIG_HOME/hub $XDG_CONFIG_HOME/glab-cli $XDG_CONFIG_HOME/tea
		~/.npmrc ~/.yarnrc.yml ~/.pypirc $XDG_CONFIG_HOME/pypoetry/auth.toml $XDG_DATA_HOME/uv/credentials
		$CARGO_HOME/credentials $CARGO_HOME/credentials.toml ~/.gem/credentials $XDG_DATA_HOME/gem/credentials
		~/.m2/settings.xml ~/.m2/settings-security.xml ~/.gradle/gradle.properties
		~/.composer/auth.json $XDG_CONFIG_HOME/composer/auth.json $NPM_CONFIG_USERCONFIG $XDG_CONFIG_HOME/pnpm/rc
		$XDG_CONFIG_HOME/pnpm/auth.ini ~/.bunfig.toml $BUNDLE_USER_HOME/config $BUNDLE_USER_CONFIG ~/.hex/hex.config
		~/.nuget/NuGet/NuGet.Config $XDG_CONFIG_HOME/dart/pub-credentials.json ~/.sbt/.credentials ~/.ivy2/.credentials
		$XDG_CACHE_HOME/huggingface/token $XDG_CACHE_HOME/huggingface/stored_tokens ~/.huggingface/token`)},
	// Other agents.
	{secret, strings.Fields(`
		$CLAUDE_CONFIG_DIR/.credentials.json ~/.claude.json $CODEX_HOME/auth.json ~/.gemini/oauth_creds.json
		~/.gemini/.env ~/.qwen/oauth_creds.json $XDG_CONFIG_HOME/github-copilot $XDG_DATA_HOME/opencode/auth.json
		$XDG_CONFIG_HOME/cursor/auth.json $XDG_CONFIG_HOME/goose/secrets.yaml ~/.cline/data/secrets.json
		~/.aider.conf.yml ~/.ollama/id_ed25519`)},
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
	// Settings from which git, an editor or another agent runs code. efrd's own git and gh go by the first ones.
	{protected, strings.Fields(`
		~/.gitconfig $GIT_CONFIG_GLOBAL $XDG_CONFIG_HOME/git/config $XDG_CONFIG_HOME/gh/config.yml
		~/.vimrc $XDG_CONFIG_HOME/nvim/* ~/.emacs ~/.emacs.d/init.el ~/.tmux.conf $XDG_CONFIG_HOME/tmux/tmux.conf
		~/.direnvrc $XDG_CONFIG_HOME/direnv/* $XDG_DATA_HOME/direnv/allow ~/.gdbinit $CARGO_HOME/config.toml
		$CLAUDE_CONFIG_DIR/settings.json $CLAUDE_CONFIG_DIR/hooks $CODEX_HOME/config.toml`)},
}

// variableDefaults says where, below the home, a variable of knownPlaces points when it is not set.
var variableDefaults = map[string]string{
	"XDG_CONFIG_HOME": "/.config", "XDG_DATA_HOME": "/.local/share", "XDG_STATE_HOME": "/.local/state",
	"XDG_CACHE_HOME": "/.cache", "ZDOTDIR": "", "GNUPGHOME": "/.gnupg", "PASSWORD_STORE_DIR": "/.password-store",
	"AZURE_CONFIG_DIR": "/.azure", "DOCKER_CONFIG": "/.docker", "CARGO_HOME": "/.cargo",
	"CLAUDE_CONFIG_DIR": "/.claude", "CODEX_HOME": "/.codex", "BUNDLE_USER_HOME": "/.bundle",
	"PYENV_ROOT": "/.pyenv", "NVM_DIR": "/.nvm", "RUSTUP_HOME": "/.rustup", "VOLTA_HOME": "/.volta", "ASDF_DATA_DIR": "/.asdf",
	"RBENV_ROOT": "/.rbenv", "SDKMAN_DIR": "/.sdkman", "GOPATH": "/go",
}

// runsUnseen names the files and folders of a project that an editor, a shell or another agent runs
// code from with no one looking. [entryRunsUnseen] adds those that no fixed name stands for.
var runsUnseen = setOf(`.vscode .idea .zed .helix .fleet .nvim.lua .nvimrc .lazy.lua .exrc .dir-locals.el
	.claude .codex .cursor .gemini .windsurf .continue .roo .kiro .qwen .amazonq .opencode opencode.json .mcp.json .aider.conf.yml
	.tool-versions .miserc.toml`)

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
var runsWhenAskedAt = strings.Fields(`.github/workflows .cargo/config .cargo/config.toml .mvn/extensions.xml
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
