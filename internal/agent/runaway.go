package agent

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"

	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/tools"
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
		switch inReply[same] = true; {
		case r[same] < maxRepeats:
		case succeeded:
			return fmt.Errorf("the turn was stopped: the same call of %s gave the same result %d times; tell the model how to go on", call.Tool, maxRepeats)
		default:
			return fmt.Errorf("the turn was stopped: the same call of %s failed %d times with no progress; tell the model how to go on", call.Tool, maxRepeats)
		}
	}
	return nil
}

// budget counts the requests of a turn, those of its delegates too.
type budget struct {
	mu sync.Mutex
	// made counts the requests, and renewals the times that the user has let the turn go on.
	made, renewals int
}

// goOnID starts the id of the question whether to go on. It is the same after a pause, so the answer finds it.
const goOnID = "go-on-"

func (b *budget) recall(event *efrv1.Event) {
	if event.GetModelReplied() != nil {
		b.made++
	}
	if finished := event.GetCallFinished(); strings.HasPrefix(finished.GetCallId(), goOnID) && finished.Outcome == efrv1.Outcome_OUTCOME_OK {
		b.renewals++
	}
}

// spend counts a request, and asks the user each time that turn.max_requests have been made.
func (l *loop) spend(ctx context.Context) error {
	b, limit := &l.budget, l.turn.Setup.Config.Turn.MaxRequests
	b.mu.Lock()
	defer b.mu.Unlock()
	if limit > 0 && b.made >= limit*(b.renewals+1) {
		question := tools.GoOn{Text: fmt.Sprintf("This turn has made %d requests to the model (turn.max_requests). Go on?", b.made)}
		call := &efrv1.Call{Id: fmt.Sprint(goOnID, l.turn.ID, "-", b.renewals), Tool: question.Spec().Name, Input: "{}"}
		finished, err := l.turn.Do(ctx, gate.Request{Call: call, Tool: question})
		if err != nil {
			return err
		}
		if finished.Outcome != efrv1.Outcome_OUTCOME_OK {
			return fmt.Errorf("the turn was stopped after %d requests to the model (turn.max_requests); a prompt goes on from here", b.made)
		}
		b.renewals++
	}
	b.made++
	return nil
}
