package agent

import (
	"crypto/sha256"
	"fmt"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// maxRepeats leaves room for a few honest retries, as of a server that is still starting.
const maxRepeats = 5

// repeats counts how often each call has given the same result since the model last got anywhere new.
type repeats map[outcome]int

type outcome struct {
	tool, input string
	result      [sha256.Size]byte
}

// note takes the calls of one reply, and returns an error when the model goes round in circles.
func (r repeats) note(calls []*efrv1.Call, results []*efrv1.CallFinished) error {
	inReply := map[outcome]bool{}
	for i, call := range calls {
		same, succeeded := outcome{tool: call.Tool, input: call.Input}, results[i].Outcome == efrv1.Outcome_OUTCOME_OK
		if succeeded {
			same.result = sha256.Sum256([]byte(results[i].Result)) // a failure is the same in whatever words
		}
		if _, seen := r[same]; !seen && succeeded {
			for earlier := range r {
				r[earlier] = 0
			}
		}
		if !inReply[same] {
			r[same]++
		}
		inReply[same] = true
		switch {
		case r[same] < maxRepeats:
		case succeeded:
			return fmt.Errorf("the turn was stopped: the same call of %s gave the same result %d times; tell the model how to go on", call.Tool, maxRepeats)
		default:
			return fmt.Errorf("the turn was stopped: the same call of %s failed %d times with no progress; tell the model how to go on", call.Tool, maxRepeats)
		}
	}
	return nil
}
