package gitrepo

import (
	"testing"

	"github.com/efr-dev/efr/internal/rules"
)

func TestMarksOfFormat1StillCount(t *testing.T) {
	places := &rules.Places{Layout: rules.Layout{DataDir: "testdata"}}
	for address, want := range map[string]bool{"git@example.org:other.git": true, "git@example.org:app.git": false} {
		if got := SetByAgent(places, Setting{Key: "remote.origin.url", Value: address}); got != want {
			t.Errorf("whether the agent set %s is %v", address, got)
		}
	}
}
