package store

import (
	"cmp"
	"maps"
	"slices"
	"time"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// Costs sums the requests to models since a moment, by day, project and model. The events come latest first,
// and are read only until the start of each turn that made such a request.
func Costs(back Events, since time.Time) ([]*efrv1.Cost, error) {
	type row struct{ day, project, model string }
	rows := map[row]*efrv1.Cost{}
	// A turn's project is in its first event, which comes last.
	unplaced := map[string][]*efrv1.Event{}
	for event, err := range back {
		if err != nil {
			return nil, err
		}
		recent := !event.Time.AsTime().Before(since)
		if !recent && len(unplaced) == 0 {
			break
		}
		if usage := cmp.Or(event.GetModelReplied().GetUsage(), event.GetSpent()); usage != nil && recent {
			unplaced[event.TurnId] = append(unplaced[event.TurnId], &efrv1.Event{Time: event.Time, Kind: &efrv1.Event_Spent{Spent: usage}})
		}
		started := event.GetTurnStarted()
		if started == nil {
			continue
		}
		for _, request := range unplaced[event.TurnId] {
			usage := request.GetSpent()
			at := row{request.Time.AsTime().Local().Format(time.DateOnly), started.Project, cmp.Or(usage.Model, started.Settings.GetModel())}
			if rows[at] == nil {
				rows[at] = &efrv1.Cost{Day: at.day, Project: at.project, Model: at.model}
			}
			addRequest(rows[at], usage)
		}
		delete(unplaced, event.TurnId)
	}
	return slices.SortedFunc(maps.Values(rows), func(a, b *efrv1.Cost) int {
		return cmp.Or(cmp.Compare(a.Day, b.Day), cmp.Compare(a.Project, b.Project), cmp.Compare(a.Model, b.Model))
	}), nil
}

func addRequest(sum *efrv1.Cost, usage *efrv1.Usage) {
	sum.Requests++
	sum.InputTokens += usage.InputTokens
	sum.CachedTokens += usage.CachedTokens
	sum.OutputTokens += usage.OutputTokens
	if usage.CostUsd == nil {
		sum.UnpricedRequests++
	} else {
		sum.CostUsd = new(sum.GetCostUsd() + *usage.CostUsd)
	}
}
