package login

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// FuzzSSH checks that nothing which could run a program of the call's choice is handed on to ssh.
func FuzzSSH(f *testing.F) {
	for _, line := range []string{
		"-o SendEnv=GIT_PROTOCOL -p 22 git@example.org git-upload-pack", "-oProxyCommand=x host", "-o ProxyCommand=x host", "-F x host",
		"-- -oProxyCommand=x y", "-l $(x) host", "ssh://a@b:1;x", "-J x host",
	} {
		f.Add(line)
	}
	unsafe := regexp.MustCompile(`(?i)command|provider|include|^-[FJEI]|[;$|&\s]\W`)
	f.Fuzz(func(t *testing.T, text string) {
		line, err := readSSH(strings.Split(text, " "))
		if err != nil {
			return
		}
		if slices.ContainsFunc(line.flags, unsafe.MatchString) || strings.HasPrefix(line.host, "-") || strings.ContainsAny(line.host+line.user+line.port, "$;|&`'\" \n") {
			t.Errorf("%q is read as %+v", text, line)
		}
	})
}
