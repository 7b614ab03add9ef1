package tools

import "context"

// RunByAgent is a tool whose call another agent carries out. Its own run is the wait for that, so that the
// gate's snapshot lies around what the agent does.
type RunByAgent struct {
	Tool
	// Started is closed when the agent may go ahead.
	Started chan<- struct{}
	// Ended tells whether the call has failed.
	Ended <-chan bool
}

// Prepare implements [Tool].
func (t RunByAgent) Prepare(ctx context.Context, scope *Scope, input []byte) (*Call, error) {
	call, err := t.Tool.Prepare(ctx, scope, input)
	if err != nil {
		return nil, err
	}
	call.Preview = nil // the agent matches an edit in its own way
	call.Run = func(ctx context.Context, _ Permit) (Result, error) {
		result := Result{Text: "the other agent ran it"}
		close(t.Started)
		select {
		case result.Failed = <-t.Ended:
		case <-ctx.Done():
		}
		return result, nil
	}
	return call, nil
}
