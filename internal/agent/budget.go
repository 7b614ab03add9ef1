package agent

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"

	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/tools"
)

// budget counts the requests of a turn, those of its delegates too.
type budget struct {
	mu sync.Mutex
	// made counts the requests, and renewals the times that the user has let the turn make more.
	made, renewals int
	// costRenewals is how many times the limit of cost the user has let the turn spend.
	costRenewals int
	// warned says that the user knows that this limit cannot be kept.
	warned bool
}

// These start the ids of the questions whether to go on. An id is the same after a pause, so the answer finds it.
const goOnID, payOnID = "go-on-", "pay-on-"

func (b *budget) recall(event *efrv1.Event) {
	if event.GetModelReplied() != nil {
		b.made++
	}
	switch finished := event.GetCallFinished(); {
	case finished.GetOutcome() != efrv1.Outcome_OUTCOME_OK:
	case strings.HasPrefix(finished.CallId, goOnID):
		b.renewals++
	case strings.HasPrefix(finished.CallId, payOnID):
		b.costRenewals, _ = strconv.Atoi(finished.CallId[strings.LastIndexByte(finished.CallId, '-')+1:]) // efr wrote it
	}
}

// countRequest counts a request. It asks the user each time that turn.max_requests have been made, and each time
// that the limit of cost has been spent.
func (l *loop) countRequest(ctx context.Context) error {
	b, limits := &l.budget, l.turn.Setup.Config.Turn
	b.mu.Lock()
	defer b.mu.Unlock()
	if limits.MaxRequests > 0 && b.made >= limits.MaxRequests*(b.renewals+1) {
		used := fmt.Sprintf("%d requests to the model (turn.max_requests)", b.made)
		if err := l.askToGoOn(ctx, fmt.Sprint(goOnID, l.turn.ID, "-", b.renewals), "made", used); err != nil {
			return err
		}
		b.renewals++
	}
	b.made++

	limit, source := l.turn.Started.Settings.GetMaxCost(), "--max-cost"
	if limit == 0 && limits.MaxCost != nil {
		limit, source = float64(*limits.MaxCost), "turn.max_cost"
	}
	if !(limit > 0) {
		return nil
	}
	cost, partial, unpriced := l.turn.Meter.Known()
	if len(l.endpoint.Price) == 0 && l.endpoint.Provider != "openrouter" { // which tells the cost of each request
		unpriced = l.endpoint.Name
	}
	if (partial || unpriced != "") && !b.warned {
		b.warned = true
		missing := "a request for which the provider reported no tokens"
		if unpriced != "" {
			missing = fmt.Sprintf("the requests to %s, whose price efr does not know; set input and output in [prices.%[1]q]", unpriced)
		}
		l.turn.Stage(l.actor, gate.Notice(source+" does not count "+missing, true))
	}
	if times := int(min(cost/limit, math.MaxInt32)); times > b.costRenewals {
		used := fmt.Sprintf("$%.4g (%s is $%g)", cost, source, limit)
		if err := l.askToGoOn(ctx, fmt.Sprint(payOnID, l.turn.ID, "-", times), "cost", used); err != nil {
			return err
		}
		b.costRenewals = times
	}
	return nil
}

func (l *loop) askToGoOn(ctx context.Context, id, verb, used string) error {
	question := tools.GoOn{Text: fmt.Sprintf("This turn has %s %s. Go on?", verb, used)}
	call := &efrv1.Call{Id: id, Tool: question.Spec().Name, Input: "{}"}
	finished, err := l.turn.Do(ctx, gate.Request{Call: call, Tool: question, ByEfr: true})
	if err == nil && finished.Outcome != efrv1.Outcome_OUTCOME_OK {
		return fmt.Errorf("the turn was stopped after %s; a prompt goes on from here", used)
	}
	return err
}
