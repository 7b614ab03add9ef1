package store

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

func TestTheLatestConversationsAreTheFirstOfAll(t *testing.T) {
	s, random := fresh(t), rand.New(rand.NewPCG(1, 2))
	for step, second := range random.Perm(60) { // in no order of time, as imports come
		id := string(rune('a' + random.IntN(8)))
		turn := started(id, NewID(), efrv1.Origin_ORIGIN_RUN)
		turn.Time = timestamppb.New(time.Unix(int64(second), 0))
		if step%10 == 9 {
			must(t, s.Delete(id))
		} else {
			must(t, s.Append(turn))
		}
		if step < 5 {
			continue
		}
		all, err := s.Conversations("")
		must(t, err)
		limit := 1 + random.IntN(9)
		latest, err := s.Latest(limit)
		must(t, err)
		if !slices.EqualFunc(latest, all[:min(limit, len(all))], func(a, b *efrv1.Conversation) bool { return proto.Equal(a, b) }) {
			t.Fatalf("step %d: the latest %d are %v, of %v", step, limit, latest, all)
		}
	}
}

// BenchmarkLatest lists 50 of 10,000 conversations, as the phone's page does.
func BenchmarkLatest(b *testing.B) {
	s := fresh(b)
	var turns []*efrv1.Event
	for range 10_000 {
		turns = append(turns, started(NewID(), NewID(), efrv1.Origin_ORIGIN_RUN))
	}
	must(b, s.Append(turns...))
	for name, limit := range map[string]int{"50": 50, "all": 0} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := s.Latest(limit)
				must(b, err)
			}
		})
	}
}
