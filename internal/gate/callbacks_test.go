package gate

import (
	"context"
	"fmt"
	"strings"
	"testing"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/tools"
)

// permitOf runs a call that does nothing, and returns its lines to the gate, which a job keeps.
func (r *road) permitOf(turn *Turn) (permit tools.Permit) {
	_, err := turn.Do(r.t.Context(), request(&tools.Prepared{
		Effects: []rules.Effect{{Kind: rules.ReadJobs, Source: rules.FromAgent}}, AsksForLogins: true,
		Run: func(_ context.Context, given tools.Permit) (tools.Result, error) {
			permit = given
			return tools.Result{}, nil
		},
	}))
	must(r.t, err)
	return permit
}

func wantRefusal(t *testing.T, reach tools.Reach, reason string) {
	t.Helper()
	if reach.Allowed || !strings.Contains(reach.Reason, reason) {
		t.Errorf("it is %+v, want a refusal for %q", reach, reason)
	}
}

func TestACallTriesOnlySoManyHosts(t *testing.T) {
	r := newRoad(t)
	permit := r.permitOf(r.begin(efrv1.Mode_MODE_FULL, 0))
	for i := range maxHosts {
		if reach := permit.Reach(t.Context(), fmt.Sprintf("%d.example.org:443", i)); !reach.Allowed {
			t.Fatalf("host %d: %+v", i, reach)
		}
	}
	wantRefusal(t, permit.Reach(t.Context(), "example.org:443"), "too many hosts")
}

func TestNoHostIsReachedUnaskedOrUnlogged(t *testing.T) {
	r := newRoad(t)
	ended := r.begin(efrv1.Mode_MODE_CAUTIOUS, efrv1.Approvals_APPROVALS_WAIT)
	ofJob := r.permitOf(ended)
	must(t, ended.End(&efrv1.TurnEnded{}))
	wantRefusal(t, ofJob.Reach(t.Context(), "example.org:443"), "nobody can be asked")

	asking, allowing := r.permitOf(r.begin(efrv1.Mode_MODE_CAUTIOUS, efrv1.Approvals_APPROVALS_WAIT)), r.permitOf(r.begin(efrv1.Mode_MODE_FULL, 0))
	must(t, r.Log.Close())
	wantRefusal(t, asking.Reach(t.Context(), "example.org:443"), "not open")
	wantRefusal(t, allowing.Reach(t.Context(), "example.org:443"), "not open")
}

func TestALoginThatARunningCallAsksForFollowsTheRules(t *testing.T) {
	r := newRoad(t)
	r.configure("[network]\ndeny = ['bad.example.org']\n")
	permit := r.permitOf(r.begin(efrv1.Mode_MODE_FULL, 0))
	lend := func(host string) error {
		return permit.Lend(t.Context(), rules.LoginUse{Kind: rules.GitSSH, Program: "git", Host: host})
	}
	must(t, lend("example.org"))
	wantPart(t, fmt.Sprint(lend("bad.example.org")), "network.deny")
	_, err := permit.Password(t.Context(), "Passphrase:", false)
	wantPart(t, fmt.Sprint(err), "no terminal")
}
