package gate

import (
	"cmp"
	"context"
	"errors"
	"sync"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/rules"
)

// maxTogether bounds the calls of one reply that run at the same time.
const maxTogether = 8

// A batchKind says beside which other calls of a reply a call may run.
type batchKind uint8

const (
	alone batchKind = iota
	readers
	delegates
)

func (c decidedCall) batchKind() batchKind {
	switch effects := c.prepared.Effects; {
	case c.ruling.Decision < rules.Sandbox, c.prepared.MovesShell:
		return alone
	case rules.Has(effects, rules.Delegate):
		return delegates
	case rules.OnlyRead(effects):
		return readers
	}
	return alone
}

// DoAll takes the calls of one reply through the gate, in order. Neighbours that only read run at the same
// time, and so do delegates. A call that has not finished has a nil result.
func (t *Turn) DoAll(ctx context.Context, requests []Request) ([]*efrv1.CallFinished, error) {
	results, failures := make([]*efrv1.CallFinished, len(requests)), make([]error, len(requests))
	var running sync.WaitGroup
	current, size := alone, 0
	for i, req := range requests {
		call := t.decide(ctx, req)
		if size > 0 && (call.batchKind() != current || size == maxTogether) {
			running.Wait()
			call, size = t.decide(ctx, req), 0 // those may have changed what it means
		}
		if size == 0 {
			if failures[i] = cmp.Or(errors.Join(failures...), ctx.Err()); failures[i] != nil {
				return results, failures[i]
			}
		}
		announced := t.consult(ctx, call)
		current = call.batchKind()
		if current == alone {
			results[i], failures[i] = t.carryOut(ctx, announced)
			continue
		}
		size++
		running.Go(func() { results[i], failures[i] = t.carryOut(ctx, announced) })
	}
	running.Wait()
	return results, errors.Join(failures...)
}
