package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/spawn"
)

// sshArgs is what efr takes from a command line of ssh. Every other option is dropped, or refused.
type sshArgs struct {
	user, host, port, identity string
	// flags are those of its options that change nothing about who is reached, or with what.
	flags     []string
	subsystem bool
	command   string
}

var (
	plainWord = regexp.MustCompile(`^(\w[\w.:@%-]*)?$`)
	// plainSetting matches the -o options that are passed on.
	plainSetting = regexp.MustCompile(`(?i)^((BatchMode|ConnectTimeout|LogLevel|ServerAlive(Interval|CountMax)|IdentitiesOnly)[= ]\w+|StrictHostKeyChecking[= ](yes|accept-new))$`)
)

func readSSH(args []string) (given sshArgs, err error) {
	const withValue, passedOn, dropped = "plio", "46CnqtTv", "akx"
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		switch {
		case arg == "--" && given.host == "":
		case arg == "--":
			given.command = strings.Join(args, " ")
			args = nil
		case !strings.HasPrefix(arg, "-") && given.host == "":
			given.host = cmp.Or(arg, "-")
		case !strings.HasPrefix(arg, "-"):
			given.command = strings.Join(append([]string{arg}, args...), " ")
			args = nil
		case len(arg) > 1 && strings.Contains(withValue, arg[1:2]):
			value := arg[2:]
			if value == "" && len(args) > 0 {
				value, args = args[0], args[1:]
			}
			given.set(arg[1], value)
		case arg == "-s":
			given.subsystem = true
		case strings.Trim(arg[1:], dropped) == "":
		case strings.Trim(arg[1:], passedOn) == "":
			given.flags = append(given.flags, arg)
		default:
			return given, fmt.Errorf("ssh %.20s is not lent; it takes needs.outside", arg)
		}
	}
	if address, isURL := strings.CutPrefix(given.host, "ssh://"); isURL {
		parsed := gitrepo.ParseAddress("ssh://" + address)
		given.user, given.host, given.port = cmp.Or(parsed.User, given.user), parsed.Host, cmp.Or(parsed.Port, given.port)
	} else if at := strings.LastIndexByte(given.host, '@'); at >= 0 {
		given.user, given.host = given.host[:at], given.host[at+1:]
	}
	// The user's ssh config may put each of these into a shell command.
	if given.host == "" || !plainWord.MatchString(given.host) || !plainWord.MatchString(given.user) || !plainWord.MatchString(given.port) {
		return given, errors.New("the destination is not a plain name")
	}
	return given, nil
}

func (given *sshArgs) set(option byte, value string) {
	switch port, isPort := strings.CutPrefix(strings.Replace(value, " ", "=", 1), "Port="); {
	case option == 'p':
		given.port = value
	case option == 'l':
		given.user = value
	case option == 'i':
		given.identity = value
	case isPort:
		given.port = port
	case plainSetting.MatchString(value):
		given.flags = append(given.flags, "-o", value)
	}
}

func (l *Loan) ssh(ctx context.Context, r stubRequest) error {
	if len(r.args) == 2 && r.args[0] == "-G" && plainWord.MatchString(r.args[1]) { // gh asks where an alias leads
		_, err := fmt.Fprintln(r.out, "hostname", l.SSHHost(r.args[1]))
		return err
	}
	given, err := readSSH(r.args)
	asked, service := readRemoteCommand(given.command, given.subsystem)
	asked.User, asked.Host, asked.Port, asked.Identity = given.user, given.host, given.port, given.identity
	if err != nil {
		return l.refuse(asked, err.Error())
	}
	granted, err := l.permit(ctx, asked)
	if err != nil {
		return err
	}
	if asked.Kind == rules.GitSSH && granted.ServerIsHere && !granted.ThisMachine && l.ServingMayRunCode(asked.Repository) {
		return l.refuse(asked, "the server is this machine, and would run outside the sandbox what a call can write; run it as a command of its own")
	}
	cmd, err := l.sshCommand(ctx, given, granted, service)
	if err != nil {
		return l.refuse(asked, err.Error())
	}
	if r.protocol == "version=2" {
		cmd.Env = append(cmd.Env, "GIT_PROTOCOL="+r.protocol)
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = r.in, r.out, r.errs
	switch {
	case strings.HasPrefix(service, "git-receive-pack"):
		return l.relayPush(ctx, cmd, r, asked)
	case strings.HasPrefix(service, "git-lfs-authenticate"):
		asked.WorkTree = granted.WorkTree
		return l.relayLFSLogin(cmd, r, asked)
	}
	return cmd.Run()
}

// sshCommand builds the real command. For git it is the one that the user's own git would run.
func (l *Loan) sshCommand(ctx context.Context, given sshArgs, granted rules.LoginUse, remote string) (*spawn.Cmd, error) {
	trust := spawn.In(l.Places)
	if trust.Writable(l.Places.Home + "/.ssh/config") {
		return nil, errors.New("your ssh config lies where a call can write")
	}
	args := append([]string{"-e", "none", "-x", "-o", "ClearAllForwardings=yes", "-o", "SendEnv=GIT_PROTOCOL"}, given.flags...)
	var own []string
	identity := granted.Identity
	if granted.Kind == rules.GitSSH {
		own, identity = l.gitSSHCommand(granted.WorkTree)
	}
	for option, value := range map[string]string{"-l": given.user, "-p": given.port, "-i": identity} {
		if value != "" {
			args = append(args, option, value)
		}
	}
	if given.subsystem {
		args = append(args, "-s")
	}
	args = append(args, "--", given.host)
	if remote != "" {
		args = append(args, remote)
	}
	if own != nil {
		return l.command(ctx, own[0], append(own[1:], args...)...)
	}
	return l.command(ctx, "ssh", args...)
}

var keyOption = regexp.MustCompile(`-i\s*["']?([^\s"']+)`)

// gitSSHCommand returns the command that the user has set for git's ssh, or nil. From a repository's own
// config it takes only the key: a call may have written that config.
func (l *Loan) gitSSHCommand(workTree string) (command []string, identity string) {
	env := spawn.In(l.Places).Env(l.Env)
	config, _ := gitrepo.In(l.Places).Effective(cmp.Or(workTree, "/")) // then plain ssh must do
	text, _ := rules.LookupEnv(env, "GIT_SSH_COMMAND")
	if text == "" && config.Get("core.sshcommand") != config.OutsideRepository().Get("core.sshcommand") {
		if key := keyOption.FindStringSubmatch(config.Get("core.sshcommand")); key != nil {
			identity = l.Places.Expand(key[1])
		}
	}
	if text = cmp.Or(text, config.OutsideRepository().Get("core.sshcommand")); text != "" {
		return []string{"sh", "-c", text + ` "$@"`, "ssh"}, identity
	}
	if program, _ := rules.LookupEnv(env, "GIT_SSH"); program != "" {
		return []string{program}, identity
	}
	return nil, identity
}
