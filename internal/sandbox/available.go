package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/sandbox/cache"
	"github.com/efr-dev/efr/internal/sandbox/plan"
	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// oldestABI is the first Landlock on which every promise holds.
const oldestABI = 2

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

// abiVariable, in efrd's environment, has it use no newer Landlock ABI, and keep its promises as on a
// kernel of that age. Tests and benchmarks set it.
const abiVariable = "EFR_LANDLOCK_ABI"

func landlockABI() int {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	if most, err := strconv.Atoi(os.Getenv(abiVariable)); err == nil && most >= oldestABI {
		return min(abi, most)
	}
	return abi
}

// Kernel returns what a plan must know of this machine, and why no supervisor can be had if none can.
func (m *Manager) Kernel() (kernel plan.Kernel, lack string) {
	if m.abi >= plan.SocketABI {
		return plan.Kernel{ABI: m.abi}, ""
	}
	lack = m.supervisorLack()
	return plan.Kernel{ABI: m.abi, Supervisor: lack == ""}, lack
}

// trySupervisor returns why no supervisor can be had, or "".
func (m *Manager) trySupervisor() string {
	helper, err := m.HelperProgram()
	if err != nil {
		return err.Error()
	}
	lack, err := helper.Command(context.Background(), string(wire.Probe), "supervise", "").Output()
	if err != nil {
		return err.Error()
	}
	return strings.TrimSpace(string(lack))
}

func checkABI(found, needed int) error {
	if needed < 1 {
		needed = oldestABI
	}
	if found >= needed {
		return nil
	}
	u := &Unavailable{
		Short: fmt.Sprintf("Landlock ABI %d found", found),
		Fix:   "use Linux " + linuxWithABI[oldestABI] + " or newer",
	}
	if found >= oldestABI {
		u.Fix = "every promise holds on this kernel; go back to the default with: efr config unset sandbox.min_landlock_abi"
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
	// supervisorLack is [Manager.trySupervisor], tried once.
	supervisorLack func() string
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
	cache.Mounter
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
	helper, err := m.HelperProgram()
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
	if err := m.adopt(newFreshBwrap(bwrap, helper.Path(), m.options.Dir), helper.Path()); err != nil {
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
		// Only a profile in /etc/apparmor.d is loaded again at the next boot.
		return "AppArmor restricts user namespaces; install bubblewrap's profile with: sudo apt install apparmor-profiles && " +
			"sudo install -m 644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && " +
			"sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"
	}
	return "see why this fails: bwrap --unshare-all --ro-bind / / --proc /proc true"
}

func (m *Manager) tryLauncher(l launcher, helper string) error {
	box := m.newBox("trial")
	defer box.Close()
	helper = safepath.Resolve(helper)
	kernel, _ := m.Kernel()
	p, launch := box.newProcess(), plan.Sandboxed(plan.Layout{Tmp: box.Tmp(), Shm: box.shm(), Exposed: []string{helper}}, kernel)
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

// Launcher says how calls get their namespaces.
type Launcher struct {
	// Fresh says that each call starts a bubblewrap of its own, and Overlays that it may try to mount them.
	Fresh, Overlays bool
}

// Launcher returns how calls start here, or an [*Unavailable].
func (m *Manager) Launcher() (Launcher, error) {
	with, err := m.ready()
	if fresh, ok := with.(*freshBwrap); ok {
		return Launcher{Fresh: true, Overlays: fresh.overlays}, nil
	}
	return Launcher{Overlays: true}, err
}

// CheckABI returns an [*Unavailable] if the kernel's Landlock is older than the user asks for.
func (m *Manager) CheckABI(needed int) error { return checkABI(m.abi, needed) }
