package login

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// FuzzSSH checks that nothing which could run a program of the call's choice is handed on to ssh.
func FuzzSSH(f *testing.F) {
	for _, given := range []string{
		"-o SendEnv=GIT_PROTOCOL -p 22 git@example.org git-upload-pack", "-oProxyCommand=x host", "-o ProxyCommand=x host", "-F x host",
		"-- -oProxyCommand=x y", "-l $(x) host", "ssh://a@b:1;x", "-J x host",
	} {
		f.Add(given)
	}
	unsafe := regexp.MustCompile(`(?i)command|provider|include|^-[FJEI]|[;$|&\s]\W`)
	f.Fuzz(func(t *testing.T, text string) {
		given, err := readSSH(strings.Split(text, " "))
		if err != nil {
			return
		}
		if slices.ContainsFunc(given.flags, unsafe.MatchString) || strings.HasPrefix(given.host, "-") || strings.ContainsAny(given.host+given.user+given.port, "$;|&`'\" \n") {
			t.Errorf("%q is read as %+v", text, given)
		}
	})
}
