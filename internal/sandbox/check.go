package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// checkTimeout bounds all the trials of one check.
const checkTimeout = time.Minute

// Status is the outcome of one trial.
type Status string

// The outcomes.
const (
	Holds  Status = "ok"
	Weaker Status = "weaker" // auto runs, with a gap
	Broken Status = "failed"
)

// Finding is one line of a [Report].
type Finding struct {
	Name   string
	Status Status
	Detail string
	Fix    string
}

// Report is what [Manager.Check] found.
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

// gaps names what the mounts, namespaces and seccomp cannot make up for below a Landlock ABI.
var gaps = []struct {
	closedBy     int
	name, detail string
}{
	{fullABI, "Unix sockets", "the host's sockets are masked one by one as a call starts, so one that is made later, " +
		"or bound by a relative path or in another network namespace, can be reached outside /tmp and the runtime directory"},
	{6, "signals", "a read-only line in cautious can signal your other processes; a call in auto cannot see them"},
	{3, "truncation", "a read-only line in cautious can empty a file by opening it with O_TRUNC; a call in auto cannot"},
	{2, "renames", "moving a file to another directory fails with EXDEV, which breaks some builds"},
}

// Check tries each layer of the sandbox and then each promise, in a made-up home.
func (m *Manager) Check(ctx context.Context, minABI int) Report {
	report := Report{LandlockABI: m.abi}
	add := func(findings ...Finding) { report.Findings = append(report.Findings, findings...) }
	add(layerFinding("Landlock", fmt.Sprintf("ABI %d", m.abi), checkABI(m.abi, minABI)))
	with, err := m.ready()
	add(layerFinding("bubblewrap and seccomp", "a call starts in new namespaces, under a filter", err))
	if !report.Usable() {
		return report
	}
	if fresh, ok := with.(*freshBwrap); ok {
		add(fresh.finding())
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	findings, err := m.tryPromises(ctx, minABI)
	if add(findings...); err != nil {
		add(Finding{Name: "trial calls", Status: Broken, Detail: err.Error(), Fix: "see efr daemon logs"})
	}
	for _, gap := range gaps {
		if m.abi < gap.closedBy {
			add(Finding{Name: gap.name, Status: Weaker, Detail: gap.detail, Fix: "use Linux " + linuxWithABI[gap.closedBy] + " or newer"})
		}
	}
	return report
}

func layerFinding(name, detail string, err error) Finding {
	if u, ok := errors.AsType[*Unavailable](err); ok {
		return Finding{Name: name, Status: Broken, Detail: u.Long, Fix: u.Fix}
	}
	return Finding{Name: name, Status: Holds, Detail: detail}
}

func (f *freshBwrap) finding() Finding {
	detail := "only bubblewrap may make namespaces here, so each call starts its own: calls start more slowly, and one " +
		"is stopped if a masked or protected file is replaced while it runs"
	if !f.overlays {
		return Finding{Name: "launcher", Status: Weaker, Detail: detail + "; tool caches start cold", Fix: "for warm caches, install bubblewrap 0.11 or newer"}
	}
	return Finding{Name: "launcher", Status: Weaker, Detail: detail}
}
