package agent

import (
	"fmt"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// maxFailures leaves room for a few honest retries, as of a server that is still starting.
const maxFailures = 5

// failures counts how often each call has failed since any call last succeeded.
type failures map[failure]int

type failure struct{ tool, input string }

// note returns an error when the model goes round in circles.
func (f failures) note(call *efrv1.Call, finished *efrv1.CallFinished) error {
	if finished.Outcome == efrv1.Outcome_OUTCOME_OK {
		clear(f)
		return nil
	}
	same := failure{call.Tool, call.Input}
	if f[same]++; f[same] >= maxFailures {
		return fmt.Errorf("the turn was stopped: the same call of %s failed %d times with no progress; tell the model how to go on", call.Tool, maxFailures)
	}
	return nil
}
