package machine

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/efr-dev/efr/internal/cmdline"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/spawn"
)

// plainName matches what may be handed to ssh before anyone has approved it. A "Match exec" of the
// user's puts the name into a shell command.
var plainName = regexp.MustCompile(`^(\w[\w.:@-]*)?$`)

func (m machine) SSHTarget(user, host, port string) cmdline.SSHTarget {
	settings := m.sshSettings(user, host, port)
	target := cmdline.SSHTarget{Host: strings.ToLower(cmp.Or(settings["hostname"], host)), Port: cmp.Or(settings["port"], port, "22")}
	// Behind a jump host, "localhost" is that host.
	target.ThisMachine = settings["proxyjump"] == "" && isThisMachine(target.Host)
	return target
}

// sshSettings has ssh itself apply the user's config. It connects nowhere and looks up no name.
func (m machine) sshSettings(user, host, port string) map[string]string {
	trust := spawn.In(m.places)
	if slices.ContainsFunc([]string{user, host, port}, func(word string) bool { return !plainName.MatchString(word) }) {
		return nil
	}
	if trust.Writable(m.places.Home + "/.ssh/config") {
		return nil // the login is not lent either
	}
	args := []string{"-G", "-o", "CanonicalizeHostname=no"}
	if user != "" {
		args = append(args, "-l", user)
	}
	if port != "" {
		args = append(args, "-p", port)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	ssh, err := trust.Command(ctx, m.places.Env, "ssh", append(args, "--", host)...)
	if err != nil {
		return nil
	}
	ssh.WaitDelay = time.Second
	listing, _ := ssh.Output() // a config that ssh refuses connects nowhere
	settings := map[string]string{}
	for line := range strings.Lines(string(listing)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		settings[key] = value
	}
	return settings
}

// numericHost matches the old spellings of an address, such as 127.1 and 0x7f000001.
var numericHost = regexp.MustCompile(`^((0x[0-9a-f]+|[0-9]+)\.?)+$`)

// isThisMachine goes by the machine's own name, addresses and /etc/hosts. It asks no name server.
func isThisMachine(host string) bool {
	host = strings.TrimSuffix(host, ".")
	if address, err := netip.ParseAddr(host); err == nil {
		return isOwnAddress(address)
	}
	own, _ := os.Hostname() // without one, no name is it
	own = strings.ToLower(own)
	if rules.Loopback(host) || numericHost.MatchString(host) || host == own || host == own+".local" {
		return true
	}
	for line := range strings.Lines(strings.ToLower(readSmall("/etc/hosts"))) {
		if fields := strings.Fields(line); len(fields) > 1 && slices.Contains(fields[1:], host) {
			if address, err := netip.ParseAddr(fields[0]); err == nil && isOwnAddress(address) {
				return true
			}
		}
	}
	return false
}

func isOwnAddress(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	if address.IsLoopback() || address.IsUnspecified() {
		return true
	}
	own, err := net.InterfaceAddrs()
	return err != nil || slices.ContainsFunc(own, func(a net.Addr) bool {
		prefix, err := netip.ParsePrefix(a.String())
		return err == nil && prefix.Addr() == address
	})
}
