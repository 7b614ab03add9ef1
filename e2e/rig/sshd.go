package rig

import (
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
)

// Remote is a real sshd on loopback, with a home's key allowed in, and a folder that no sandbox of that home
// can write. The home's ssh calls it "forge".
type Remote struct {
	// Dir is the account's home there.
	Dir string
}

// NewRemote starts the server, and gives the home a key with a passphrase, which may be empty.
func NewRemote(t testing.TB, home *Home, passphrase string) Remote {
	t.Helper()
	NeedSandbox(t)
	const sshd = "/usr/sbin/sshd"
	NeedProgram(t, sshd)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	port := listener.Addr().(*net.TCPAddr).Port
	Must(t, listener.Close())
	r := Remote{Dir: filepath.Join(filepath.Dir(home.Dir), "remote")}
	// The account may have no shell and another home, so both ends are told of their own.
	home.Sh("", fmt.Sprintf(`r=%s; mkdir -p $r .ssh bin
		ssh-keygen -qt ed25519 -N '%s' -f .ssh/id_ed25519; ssh-keygen -qt ed25519 -N '' -f $r/host_key
		cp .ssh/id_ed25519.pub $r/allowed
		echo "git:x:$(id -u):$(id -g)::$r:/bin/sh" >$r/passwd
		echo "[127.0.0.1]:%[3]d $(cat $r/host_key.pub)" >.ssh/known_hosts
		printf 'Host forge other\nUser git\nHostName 127.0.0.1\nPort %[3]d\nIdentityFile %%s\nUserKnownHostsFile %%s\n' ~/.ssh/id_ed25519 ~/.ssh/known_hosts >.ssh/config
		printf '#!/bin/sh\nexec /usr/bin/ssh -F %%s "$@"\n' ~/.ssh/config >bin/ssh; chmod +x bin/ssh`, r.Dir, passphrase, port))
	path, _ := LookupEnv(home.Env, "PATH")
	home.Env = append(home.Env, "PATH="+home.Path("bin")+":"+path)
	server := home.Command("", "bwrap", "--dev-bind", "/", "/", "--ro-bind", r.Dir+"/passwd", "/etc/passwd", "--die-with-parent", "--unshare-pid",
		sshd, "-D", "-f", "/dev/null", "-h", r.Dir+"/host_key", "-o", fmt.Sprint("ListenAddress=127.0.0.1:", port),
		"-o", "AuthorizedKeysFile="+r.Dir+"/allowed", "-o", "StrictModes=no", "-o", "PidFile=none")
	Must(t, server.Start())
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	Eventually(t, "sshd to listen", func() bool {
		conn, err := net.Dial("tcp", listener.Addr().String())
		return err == nil && conn.Close() == nil
	})
	return r
}

// LookupEnv returns the last value that an environment gives a variable.
func LookupEnv(env []string, name string) (value string, set bool) {
	for _, entry := range env {
		if rest, found := strings.CutPrefix(entry, name+"="); found {
			value, set = rest, true
		}
	}
	return value, set
}
