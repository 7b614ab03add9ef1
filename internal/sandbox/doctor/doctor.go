// Package doctor is efr sandbox check: it tries each layer of the sandbox, and each promise, with real calls.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/efr-dev/efr/internal/sandbox"
	"github.com/efr-dev/efr/internal/sandbox/limits"
)

// checkTimeout bounds all the trials of one check.
const checkTimeout = 3 * time.Minute

// Status is the outcome of one trial.
type Status string

// The outcomes.
const (
	Holds  Status = "ok"
	Weaker Status = "weaker" // auto keeps its promises, but some programs do not run in it, or run more slowly
	Broken Status = "failed"
)

// Finding is one line of a [Report].
type Finding struct {
	Name   string
	Status Status
	Detail string
	Fix    string
}

// Report is what [Check] found.
type Report struct {
	LandlockABI int
	Findings    []Finding
}

// Usable reports whether auto can run and keeps its promises.
func (r Report) Usable() bool {
	for _, f := range r.Findings {
		if f.Status == Broken {
			return false
		}
	}
	return true
}

// Check tries each layer of the sandbox and then each promise, in a made-up home.
func Check(ctx context.Context, m *sandbox.Manager, minABI int) Report {
	kernel, noSupervisor := m.Kernel()
	report := Report{LandlockABI: kernel.ABI}
	add := func(findings ...Finding) { report.Findings = append(report.Findings, findings...) }
	add(layerFinding("Landlock", fmt.Sprintf("ABI %d", kernel.ABI), m.CheckABI(minABI)))
	launcher, err := m.Launcher()
	add(layerFinding("bubblewrap and seccomp", "a call starts in new namespaces, under a filter", err))
	if !report.Usable() {
		return report
	}
	switch {
	case kernel.RefusesUnixSockets():
		add(Finding{
			Name: "supervisor", Status: Weaker, Fix: "use Linux 7.1 or newer, which needs none",
			Detail: "none can be had, so calls get no Unix sockets at all, not even their own: " + noSupervisor,
		})
	case kernel.Supervisor:
		add(Finding{Name: "supervisor", Status: Holds, Detail: "it keeps the promises that this Landlock is too old for"})
	}
	if kernel.ABI == 1 {
		add(Finding{Name: "renames", Status: Weaker, Detail: "moving a file to another directory fails, which breaks some builds", Fix: "use Linux 5.19 or newer"})
	}
	if launcher.Fresh {
		add(freshFinding)
	}
	add(Finding{Name: "limits of memory and processes", Status: Holds, Detail: limits.Means()})
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	findings, err := tryPromises(ctx, m, kernel, minABI)
	add(findings...)
	if err != nil {
		add(Finding{Name: "trial calls", Status: Broken, Detail: err.Error(), Fix: "see efr daemon logs"})
	}
	return report
}

// freshFinding describes a slower launcher, which keeps every promise.
var freshFinding = Finding{Name: "launcher", Status: Holds, Detail: "only bubblewrap may make namespaces here, so each call starts its own: " +
	"calls start more slowly, and one is stopped if a masked or protected file is replaced while it runs"}

func layerFinding(name, detail string, err error) Finding {
	if u, ok := errors.AsType[*sandbox.Unavailable](err); ok {
		return Finding{Name: name, Status: Broken, Detail: u.Long, Fix: u.Fix}
	}
	return Finding{Name: name, Status: Holds, Detail: detail}
}
