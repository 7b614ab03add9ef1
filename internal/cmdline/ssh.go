package cmdline

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/cmdline/programs"
	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
)

// remotePath returns the path of "user@host:path", as scp and rsync read it, and whether a word has that form.
func remotePath(word string) (file string, remote bool) {
	if strings.Contains(word, "://") {
		return "", true
	}
	if host, file, found := strings.Cut(word, ":"); found && host != "" && !strings.Contains(host, "/") {
		return file, true
	}
	return word, false
}

func (in *invocation) sshSettings() {
	for _, setting := range in.values("-o") {
		key, value, _ := strings.Cut(strings.Replace(setting, " ", "=", 1), "=")
		if key = strings.ToLower(key); strings.Contains(key, "command") || strings.Contains(key, "provider") || key == "include" || !known(key) {
			in.runsUnread("the option makes ssh run other code")
		}
		in.mention(value)
	}
}

var sshClient = beforeCommand(programs.SSHOptions + "-p= -L= -R= -D= -W= -b= -E=write -e= -m= -O= -Q= -S= -w= -B= -I=code -f")

func ssh(in *invocation) {
	words := in.leadingOptions(sshClient)
	if len(words) == 0 {
		return
	}
	// More options may follow the host.
	before := in.options
	in.parse(sshClient, words[1:])
	in.options = append(in.options, before...)
	in.sshSettings()
	use := in.sshUse(words[0], in.last("-p"))
	use.Args = in.operands
	if in.has("-L", "-R", "-D", "-W", "-w", "-J", "-F") || in.command.Program != "ssh" {
		in.does(rules.Login) // a tunnel cannot be lent
	}
	in.useLogin(rules.Upload, use, false)
	remote := strings.Join(in.operands, " ")
	if remote == "" && known(in.input) {
		remote = in.input
	}
	if in.deletesThere(remote) {
		in.useLogin(rules.RemoteDelete, use, false)
	}
	if in.has("-f") {
		in.does(rules.Detach)
	}
}

func copyRemote(in *invocation) {
	in.sshSettings()
	if shell := strings.Fields(in.last("-e")); len(shell) > 0 {
		if shell[0] != "ssh" || strings.Contains(strings.ToLower(in.last("-e")), "command") {
			in.runsUnread("it runs another program to connect")
		}
		in.useAll("path", slices.DeleteFunc(shell[1:], func(word string) bool { return strings.Contains(word, ".ssh/") }))
	}
	if len(in.operands) == 0 {
		return
	}
	sources, dest := in.operands[:max(len(in.operands)-1, 1)], in.operandsFrom(max(len(in.operands)-1, 1))
	for _, source := range sources {
		if _, remote := remotePath(source); remote {
			in.copies(source, in.has("--remove-source-files"), in.has("--remove-source-files"))
		} else {
			in.pack(in.has("--remove-source-files"), []string{source})
		}
		if len(dest) > 0 {
			in.arrive(source, dest[0])
		}
	}
}

// arrive records where scp or rsync puts one source.
func (in *invocation) arrive(source, dest string) {
	if _, remote := remotePath(dest); remote || in.has("-n") {
		if remote {
			in.copies(dest, true, in.has("--delete") && !in.has("-n"))
		}
		return
	}
	name, _ := remotePath(source)
	if !strings.HasSuffix(name, "/") && known(name) && (in.isFolder(dest) || in.isFolder(source) || strings.HasSuffix(dest, "/")) {
		dest += "/" + path.Base(name)
	}
	if in.isFolder(dest) || in.isFolder(source) {
		in.touch(fills, dest)
	} else {
		in.touch(rewrites, dest)
	}
	if in.has("--delete") {
		found, _ := in.locate(dest, true)
		in.touch(deletes, in.markPaths([]string{dest}, filter{some: !found.Folder || !in.Places.GuardsFolder(found.Path)}))
	}
}

// sshUse is a use of the user's SSH login at "user@host", or at an ssh:// address.
func (in *invocation) sshUse(destination, port string) *rules.LoginUse {
	address := gitrepo.ParseAddress(destination + ":")
	if _, rest, isURL := strings.Cut(destination, "://"); isURL {
		address = gitrepo.ParseAddress("ssh://" + rest)
	}
	use := &rules.LoginUse{
		Kind: rules.SSH, Program: in.command.Program, Write: true, Identity: in.last("-i"),
		User: cmp.Or(address.User, in.last("-l")), Host: address.Host, Port: cmp.Or(address.Port, port),
	}
	in.overSSH(use)
	return use
}

// copies records the remote end of scp or rsync.
func (in *invocation) copies(word string, writes, deletes bool) {
	if strings.HasPrefix(word, "rsync://") || strings.Contains(word, "::") {
		in.reach(rules.Upload, "") // rsync's own protocol knows no SSH login
		return
	}
	destination, file, _ := strings.Cut(word, ":")
	port, shell := in.last("-P"), strings.Fields(in.last("-e"))
	optionOfShell := func(name string) string {
		if i := slices.Index(shell, name); i >= 0 && i+1 < len(shell) {
			return in.expandHome(shell[i+1])
		}
		return ""
	}
	use := in.sshUse(destination, cmp.Or(port, optionOfShell("-p")))
	use.Write, use.Deletes, use.Args = writes, deletes, []string{file}
	use.Identity = cmp.Or(use.Identity, optionOfShell("-i"))
	if in.command.Program == "scp" && !strings.Contains(destination, "@") {
		use.User = "" // its -l is a limit of speed
	}
	switch {
	case deletes:
		in.useLogin(rules.RemoteDelete, use, false)
	case writes:
		in.useLogin(rules.Upload, use, false)
	default:
		in.useLogin(rules.Login, use, false)
	}
}
