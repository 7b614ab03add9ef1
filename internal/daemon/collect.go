package daemon

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
	"github.com/efr-dev/efr/internal/tools"
	"github.com/efr-dev/efr/internal/tools/agentstate"
)

// trimSoon looks for old conversations in the background, at most once an hour. An idle daemon has no timer.
func (d *Daemon) trimSoon() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.trimmed) < time.Hour || d.ctx.Err() != nil {
		return
	}
	d.trimmed = time.Now()
	d.work.Go(func() {
		if err := d.conversations.Trim(time.Now()); err != nil {
			slog.Warn("delete old conversations", "error", err)
		}
	})
}

func (s undoService) Collect(ctx context.Context, req *efrv1.CollectRequest) (*efrv1.CollectResponse, error) {
	d := s.daemon
	done, err := d.busy()
	if err != nil {
		return nil, err
	}
	defer done()
	holdings, before, err := d.holdings(ctx)
	if err != nil || !req.Free {
		return &efrv1.CollectResponse{Holdings: holdings}, err
	}
	d.conversations.FreeScratch(func(string, time.Time) bool { return true })
	d.conversations.Shells().RetireIdle()
	d.sandbox.Free()
	tools.RemoveDeadSockets()
	if err := cmp.Or(d.snapshots.Free(ctx), agentstate.Free(d.paths.Secrets()), d.conversations.Trim(time.Now())); err != nil {
		return nil, precondition(err)
	}
	_, after, err := d.holdings(ctx)
	return &efrv1.CollectResponse{Holdings: holdings, FreedBytes: max(before-after, 0)}, err
}

// holdings lists what efr keeps on disk, and its size in all.
func (d *Daemon) holdings(ctx context.Context) (list []*efrv1.Holding, total int64, err error) {
	snapshots, err := d.snapshots.Usage(ctx)
	for _, project := range slices.Sorted(maps.Keys(snapshots.Turns)) {
		list = append(list, &efrv1.Holding{Kind: "undo", Project: []byte(project), Bytes: snapshots.Turns[project]})
	}
	if snapshots.Unused > 0 {
		list = append(list, &efrv1.Holding{Kind: "unused", Bytes: snapshots.Unused})
	}
	boxes := d.sandbox.Holdings()
	others := []*efrv1.Holding{
		{Kind: "scratch", Bytes: hostfs.Size(d.paths.Scratch()) + boxes.Temporary},
		{Kind: "caches", Bytes: boxes.Caches},
		{Kind: "quarantine", Bytes: boxes.Quarantine, Stays: true},
		{Kind: "log", Bytes: hostfs.Size(d.paths.Database()), Stays: true},
	}
	agents := agentstate.Usages(d.paths.Secrets())
	for _, project := range slices.Sorted(maps.Keys(agents)) {
		others = append(others,
			&efrv1.Holding{Kind: "agent-copies", Project: []byte(project), Bytes: agents[project].Spare},
			&efrv1.Holding{Kind: "agent-state", Project: []byte(project), Bytes: agents[project].Own, Stays: true})
	}
	total = snapshots.Total
	for _, holding := range others {
		total += holding.Bytes
	}
	return slices.Concat(list, []*efrv1.Holding{{Kind: "baseline", Bytes: snapshots.Baseline, Stays: true}}, others), total, err
}
