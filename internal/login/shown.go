package login

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/plan"
	"github.com/efr-dev/efr/internal/sandbox/wire"
	"github.com/efr-dev/efr/internal/shellquote"
	"github.com/efr-dev/efr/internal/spawn"
	"github.com/efr-dev/efr/internal/standin"
)

// stubbed are the programs whose place on the call's PATH a stub takes.
var stubbed = []string{"ssh", "scp", "sftp"}

// Stubs reports whether the call finds a program in [plan.LentDir].
func Stubs(program string) bool { return slices.Contains(stubbed, program) }

// writeShown writes the stubs, and a config for gh that holds no token.
func (l *Loan) writeShown() error {
	stub := func(socket, name string) string {
		return fmt.Sprintf(`exec %s %s %s %s "$@"`, shellquote.Word(l.Stub), wire.Stub, shellquote.Word(socket), name)
	}
	inside := func(name string) string { return stub(plan.LentDir+"/socket", name) }
	// installed is the user's own program, for all that needs no secret.
	installed := func(name string) string {
		program, err := spawn.In(l.Places).Find(name, l.Env)
		if err != nil {
			return "/usr/bin/" + name
		}
		return shellquote.Word(program.Path())
	}
	scripts := map[string]string{
		"askpass.sh": "cd " + shellquote.Word(l.dir) + " && " + stub("askpass", "askpass"),
		"shown/ssh":  `case $1 in -V) exec ` + installed("ssh") + ` "$@" ;; esac` + "\n" + inside("ssh"),
		// The old protocol names its paths in the remote command, where they can be held to the grant.
		"shown/scp":  "exec " + installed("scp") + " -O -S " + plan.LentDir + `/ssh "$@"`,
		"shown/sftp": "exec " + installed("sftp") + " -S " + plan.LentDir + `/ssh "$@"`,
		// Git names the file to sign last, and reads the signature from beside it.
		"shown/sign-ssh": `[ "$2" = sign ] || exec ` + installed("ssh-keygen") + ` "$@"` + "\nfor file; do :; done\n" + inside("sign-ssh") + ` <"$file" >"$file.sig"`,
		// Git wants some key before it signs. efrd picks the real one.
		"shown/some-key": "echo key::ssh-lent efr",
		"shown/sign-gpg": `[ "$2" = -bsau ] || exec ` + installed("gpg") + ` "$@"` + "\n" + inside("sign-gpg"),
	}
	if len(l.Grant.Signals) > 0 {
		// What picks none of the user's processes is meant for the sandbox's own.
		for name, own := range map[string]string{"kill": "kill", "pkill": "exec " + installed("pkill"), "killall": "exec " + installed("killall")} {
			scripts["shown/"+name] = "(" + inside("signal") + ") 2>/dev/null || " + own + ` "$@"`
		}
	}
	err := os.MkdirAll(filepath.Join(l.Dir(), "gh"), 0o700)
	for name, script := range scripts {
		err = errors.Join(err, os.WriteFile(filepath.Join(l.dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	}
	return errors.Join(err, l.writeForgeConfig())
}

// Variables returns the variables that lead a call's programs to the loan, given those that it has.
func (l *Loan) Variables(env []string) []string {
	path, _ := rules.LookupEnv(env, "PATH")
	count, _ := rules.LookupEnv(env, "GIT_CONFIG_COUNT")
	added := []string{
		"PATH=" + plan.LentDir + ":" + path, "GIT_CONFIG_COUNT=" + count,
		"GIT_SSH_COMMAND=" + plan.LentDir + "/ssh", "GIT_SSH_VARIANT=ssh", "GH_CONFIG_DIR=" + plan.LentDir + "/gh", "GH_NO_UPDATE_NOTIFIER=1",
	}
	settings := gitrepo.Config{
		{Key: "gpg.ssh.program", Value: plan.LentDir + "/sign-ssh"},
		{Key: "gpg.ssh.defaultkeycommand", Value: plan.LentDir + "/some-key"},
		{Key: "gpg.openpgp.program", Value: plan.LentDir + "/sign-gpg"},
		{Key: "lfs.ssh.automultiplex", Value: "false"},
	}
	// A proxy of git's own is efrd's to take. The call's git must come to the sandbox's.
	ours, _ := rules.LookupEnv(env, "https_proxy")
	for _, s := range l.projectConfig {
		if strings.HasSuffix(s.Key, ".proxy") {
			settings = append(settings, gitrepo.Setting{Key: s.Key, Value: ours})
		}
	}
	for _, setting := range settings {
		added = gitrepo.WithSetting(added, setting.Key, setting.Value)
	}
	return added
}

// writeForgeConfig gives gh a config that names the user's accounts, with a stand-in for each token.
func (l *Loan) writeForgeConfig() error {
	type account struct {
		gitrepo.ForgeAccount `yaml:",inline"`
		Token                string `yaml:"oauth_token"`
	}
	accounts := map[string]account{}
	for _, use := range l.servers {
		if use.Kind == rules.Forge {
			accounts[use.Host] = account{Token: standin.Login}
		}
	}
	for host, known := range l.forge.Accounts {
		accounts[host] = account{known, standin.Login}
	}
	config, configErr := yaml.Marshal(map[string]string{"version": "1", "git_protocol": cmp.Or(l.forge.Protocol, "https")})
	hosts, hostsErr := yaml.Marshal(accounts)
	return errors.Join(configErr, hostsErr,
		os.WriteFile(filepath.Join(l.Dir(), "gh/config.yml"), config, 0o600), os.WriteFile(filepath.Join(l.Dir(), "gh/hosts.yml"), hosts, 0o600))
}
