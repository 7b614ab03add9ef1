package sandbox

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// fullABI is the first Landlock that holds every promise: it is the one that knows Unix sockets.
const fullABI = 9

// linuxWithABI names the release that brought each Landlock ABI.
var linuxWithABI = map[int]string{1: "5.13", 2: "5.19", 3: "6.2", 4: "6.7", 5: "6.10", 6: "6.12", 7: "6.15", 8: "7.0", 9: "7.1"}

// Unavailable says why auto cannot run here.
type Unavailable struct {
	// Short is such as "Landlock ABI 6 found".
	Short string
	// Long is such as "Landlock ABI 6 found; auto needs 9 (Linux 7.1)".
	Long string
	// Fix is the way out.
	Fix string
}

func (u *Unavailable) Error() string { return u.Long }

// Available returns nil if auto can run, else an [*Unavailable]. It is cheap after a success.
func (m *Manager) Available(minABI int) error {
	if err := checkABI(m.abi, minABI); err != nil {
		return err
	}
	_, err := m.ready()
	return err
}

func landlockABI() int {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	return abi
}

func checkABI(found, needed int) error {
	if needed < 1 {
		needed = fullABI
	}
	if found >= needed {
		return nil
	}
	u := &Unavailable{
		Short: fmt.Sprintf("Landlock ABI %d found", found),
		Fix:   fmt.Sprintf("use a newer kernel, or accept a weaker sandbox with: efr config set sandbox.min_landlock_abi %d", found),
	}
	if found >= fullABI {
		u.Fix = "go back to the default with: efr config unset sandbox.min_landlock_abi"
	} else if found == 0 {
		u.Short = "no Landlock found"
		u.Fix = "add landlock to the lsm= list of the kernel's command line; in a container, allow the landlock system calls"
	}
	u.Long = fmt.Sprintf("%s; auto needs %d", u.Short, needed)
	if release, ok := linuxWithABI[needed]; ok {
		u.Long += " (Linux " + release + ")"
	}
	return u
}

// launching is the part of a [Manager] that starts helpers.
type launching struct {
	// abi is the kernel's Landlock ABI, or 0.
	abi int
	// alwaysFresh skips the keeper, as on a system that refuses it.
	alwaysFresh bool
	reapers     pool

	starting sync.Mutex // guards launcher
	launcher launcher
}

func (l *launching) close() {
	l.reapers.close()
	l.starting.Lock()
	defer l.starting.Unlock()
	if l.launcher != nil {
		l.launcher.close()
	}
}

// A launcher gives a sandboxed call its namespaces.
type launcher interface {
	// launch starts the call's helper, and returns the descriptors to send after the call's own.
	launch(p *Process, mounts []wire.Mount) ([]int, error)
	overlayer
	alive() bool
	close()
}

// ready returns a launcher that has run a call, the fast one if this system lets it.
func (m *Manager) ready() (launcher, error) {
	m.starting.Lock()
	defer m.starting.Unlock()
	if m.launcher != nil && m.launcher.alive() {
		return m.launcher, nil
	}
	if m.launcher != nil {
		m.launcher.close()
	}
	m.launcher = nil
	helper, err := m.helperProgram()
	if err != nil {
		return nil, &Unavailable{Short: helperName + " not found", Long: helperName + " not found", Fix: "install " + helperName + " beside efrd"}
	}
	bwrap, err := m.program("bwrap")
	if err != nil {
		return nil, &Unavailable{
			Short: "bubblewrap not found", Long: "bubblewrap not found; auto needs bwrap on PATH",
			Fix: "install the bubblewrap package, such as with: sudo apt install bubblewrap",
		}
	}
	if !m.alwaysFresh {
		if k, err := startKeeper(bwrap, helper.Path()); err == nil && m.adopt(k, helper.Path()) == nil {
			return k, nil
		}
	}
	if err := m.adopt(newFreshBwrap(bwrap, helper.Path()), helper.Path()); err != nil {
		return nil, &Unavailable{Short: "bubblewrap cannot start a sandbox", Long: "bubblewrap cannot start a sandbox: " + err.Error(), Fix: namespaceFix(readSetting)}
	}
	return m.launcher, nil
}

// adopt makes a launcher the manager's if a trial call runs in it.
func (m *Manager) adopt(l launcher, helper string) error {
	err := m.tryLauncher(l, helper)
	if err != nil {
		l.close()
		return err
	}
	m.launcher = l
	return nil
}

func readSetting(path string) (string, bool) {
	data, err := os.ReadFile(path)
	return strings.TrimSpace(string(data)), err == nil
}

// namespaceFix finds out what keeps bubblewrap from making namespaces.
func namespaceFix(read func(path string) (string, bool)) string {
	is := func(path, want string) bool {
		value, ok := read(path)
		return ok && value == want
	}
	_, docker := read("/.dockerenv")
	_, podman := read("/run/.containerenv")
	switch {
	case is("/proc/sys/user/max_user_namespaces", "0"):
		return "allow user namespaces with: sudo sysctl user.max_user_namespaces=15000"
	case is("/proc/sys/kernel/unprivileged_userns_clone", "0"):
		return "allow user namespaces with: sudo sysctl kernel.unprivileged_userns_clone=1"
	case docker || podman:
		return "this is a container; start it with --security-opt seccomp=unconfined --security-opt apparmor=unconfined " +
			"--security-opt systempaths=unconfined"
	case is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1"):
		return "AppArmor restricts user namespaces; install apparmor-profiles and load bubblewrap's profile with: " +
			"sudo apparmor_parser -r /usr/share/apparmor/extra-profiles/bwrap-userns-restrict"
	}
	return "see why this fails: bwrap --unshare-all --ro-bind / / --proc /proc true"
}

func (m *Manager) tryLauncher(l launcher, helper string) error {
	box := m.newBox("trial")
	defer box.Close()
	helper = resolve(helper)
	p, launch := box.newProcess(), box.bareLaunch(helper)
	launch.Argv, launch.Dir = []string{helper, string(wire.Probe)}, "/"
	if err := p.launch(l, launch, Command{}); err != nil {
		return err
	}
	exit, err := p.await()
	if err == nil && exit.Code != 0 {
		return errors.New("a trial command failed in it")
	}
	return err
}
