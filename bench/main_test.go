// Package bench measures efr's real programs beside their peers, as an ordinary user.
package bench

import (
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
