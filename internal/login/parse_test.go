package login

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func packet(text string) string { return fmt.Sprintf("%04x%s", len(text)+4, text) }

// FuzzUpdates checks that each ref which the server would take is one that the grant is held against.
func FuzzUpdates(f *testing.F) {
	ids := strings.Repeat("0", 40) + " " + strings.Repeat("a", 40)
	f.Add(packet(ids+" refs/heads/main\x00report-status") + packet(ids+" refs/tags/v1") + "0000PACK")
	f.Add(packet("push-cert\x00") + packet(ids+" refs/heads/main\n") + "0000")
	f.Fuzz(func(t *testing.T, stream string) {
		updates, raw, err := readUpdates(strings.NewReader(stream))
		if err != nil {
			return
		}
		commands := 0
		for rest := string(raw); rest != "0000"; {
			length, _ := strconv.ParseUint(rest[:4], 16, 16)
			if !strings.HasPrefix(rest[4:length], "shallow ") {
				commands++
			}
			rest = rest[length:]
		}
		if !strings.HasPrefix(stream, string(raw)) || commands != len(updates) {
			t.Errorf("%q has %d commands, of which %d were read", stream, commands, len(updates))
		}
	})
}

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
