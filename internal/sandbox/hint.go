package sandbox

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// maxHintInput is how much of the end of an output is searched.
const maxHintInput = 64 << 10

// symptoms are how programs word the errors that confinement causes.
type symptoms struct {
	refused, readOnly, missing, path, privilege, offline, localPort, noServer, bus *regexp.Regexp
}

var knownSymptoms = sync.OnceValue(func() symptoms {
	return symptoms{
		refused:   regexp.MustCompile(`(?i)permission denied|operation not permitted|EACCES|EPERM|cannot connect|can't connect|failed to connect`),
		readOnly:  regexp.MustCompile(`(?i)read-only file ?system|EROFS|resource busy|EBUSY`),
		missing:   regexp.MustCompile(`(?i)no such file|ENOENT|not found|cannot open|can't open`),
		path:      regexp.MustCompile("['\"‘`]([^'\"’`]+)['\"’`]| (/[^:]+)(?::|$)|([^\\s'\"‘’`:,()]*[/.][^\\s'\"‘’`:,()]+)"),
		privilege: regexp.MustCompile(`(?i)no new privileges|must be owned by uid 0|effective uid is not 0|is owned by uid 65534`),
		offline:   regexp.MustCompile(`(?i)network is unreachable|could not resolve host|temporary failure in name resolution|EAI_AGAIN|ENETUNREACH|lookup \S+ on \S+:53`),
		localPort: regexp.MustCompile(`(?i)(?:localhost|127\.0\.0\.1)(?::|\W{0,4} port[ =])(\d+)`),
		noServer:  regexp.MustCompile(`(?i)connection refused|ECONNREFUSED|couldn't connect|could not connect`),
		bus:       regexp.MustCompile(`(?i)failed to connect to (?:\w+ scope )?bus`),
	}
})

// hinter knows enough of a call's confinement to tell which errors it caused. The zero value is for
// a call that had none.
type hinter struct {
	places *rules.Places
	dir    string
	mounts []wire.Mount
	held   bool
	hidden []string // of a held call
}

// Hint returns a sentence or two for the model if the output of a failed call shows that its
// confinement caused the failure, with the needs that would lift it. Else it returns "".
func (p *Process) Hint(output string) string { return p.hints.explain(output) }

func (h hinter) explain(output string) string {
	const maxHints = 3
	if h.places == nil {
		return ""
	}
	var hints []string
	for line := range strings.Lines(output[max(0, len(output)-maxHintInput):]) {
		if hint := h.explainLine(strings.TrimSpace(line)); hint != "" && !slices.Contains(hints, hint) {
			if hints = append(hints, hint); len(hints) == maxHints {
				break
			}
		}
	}
	return strings.Join(hints, "\n")
}

func (h hinter) explainLine(line string) string {
	s := knownSymptoms()
	refused, readOnly := s.refused.MatchString(line), s.readOnly.MatchString(line)
	if h.held {
		return h.explainHeld(line, refused)
	}
	if refused || readOnly || s.missing.MatchString(line) {
		for _, path := range h.pathsIn(line) {
			if hint := h.explainPath(path, readOnly, refused); hint != "" {
				return hint
			}
		}
	}
	switch port := s.localPort.FindStringSubmatch(line); {
	case readOnly && strings.Contains(strings.ToLower(line), "read-only"):
		return "The sandbox caused this: it can write only the project, $SCRATCH and /tmp." + again(rules.Grant{Write: []string{"THE PATH"}})
	case s.privilege.MatchString(line):
		return "The sandbox caused this: nothing in it can become another user." + again(rules.Grant{Outside: true})
	case s.bus.MatchString(line):
		return "The sandbox caused this: it does not reach the system's services." + again(rules.Grant{Sockets: []string{"/run/dbus/system_bus_socket"}})
	case s.offline.MatchString(line):
		return "The sandbox caused this: its only way out is the proxy in $HTTPS_PROXY, and this program does not use it." + again(rules.Grant{Outside: true})
	case port != nil && s.noServer.MatchString(line):
		return "The sandbox has a loopback of its own, so it may have caused this, if the server runs on the user's machine." +
			again(rules.Grant{Hosts: []string{"127.0.0.1:" + port[1]}})
	}
	return ""
}

func (h hinter) explainHeld(line string, refused bool) string {
	if !refused {
		return ""
	}
	for _, path := range h.pathsIn(line) {
		if withinAny(path, h.hidden) {
			return "efr caused this: it keeps " + h.places.Short(path) + " from commands."
		}
	}
	return ""
}

// pathsIn lists what may be paths in an error message, the last first: programs name themselves first.
func (h hinter) pathsIn(line string) (paths []string) {
	const maxPaths = 16
	for _, match := range knownSymptoms().path.FindAllStringSubmatch(line, maxPaths) {
		path := strings.TrimRight(cmp.Or(match[1:]...), ".")
		// Whether a space ends the path or is part of it, only the disk can tell.
		if word, _, spaced := strings.Cut(path, " "); spaced && match[2] != "" && !exists(filepath.Dir(path)) {
			path = word
		}
		paths = append(paths, resolveFrom(h.dir, path))
	}
	slices.Reverse(paths)
	return paths
}

func (h hinter) explainPath(path string, readOnly, refused bool) string {
	var top wire.Mount
	for _, m := range h.mounts {
		if m.Kind > wire.Link && rules.Within(path, m.Target) {
			top = m
		}
	}
	var mode fs.FileMode
	info, err := os.Stat(path)
	if err == nil {
		mode = info.Mode()
	}
	caused := "The sandbox caused this: " + h.places.Short(path)
	switch {
	case mode&fs.ModeSocket != 0:
		return caused + " is a socket outside it." + again(rules.Grant{Sockets: []string{path}})
	case mode&fs.ModeDevice != 0 && !slices.Contains(wire.Devices, path) && top.Kind != wire.Device:
		return caused + " is a device that it does not have." + again(rules.Grant{Devices: []string{path}})
	case readOnly && slices.Contains(h.mounts, wire.Mount{Kind: wire.Pin, Target: path}):
		return caused + " holds a masked or protected file, and so cannot be moved or removed in it." + again(rules.Grant{Outside: true})
	case top.Kind > wire.Protect && rules.EnvFile(filepath.Base(path)):
		return caused + " is masked. A command that names the file asks the user for it."
	case top.Kind > wire.Protect && (err == nil || readOnly):
		return caused + " is hidden from it, and no needs lifts that."
	case top.Kind == wire.Protect && readOnly && strings.HasSuffix(path, "/.git/config"):
		return caused + " is writable only for a line of nothing but git commands. Run git in a call of its own."
	case top.Kind == wire.Protect && readOnly:
		return caused + " is protected, as it runs code outside the sandbox. If the user wants it changed, use the edit tool, which asks."
	case top.Kind != wire.Writable && readOnly:
		return caused + " is read-only in it." + again(rules.Grant{Write: []string{path}})
	case top.Target == tmpDir && err == nil && !readOnly && !refused:
		return caused + " is in the host's /tmp, and the sandbox has a /tmp of its own."
	}
	return ""
}

func again(needs rules.Grant) string {
	text, _ := json.Marshal(needs) // strings and a flag
	return " If the task calls for it, run the command again with needs " + string(text) + "."
}
