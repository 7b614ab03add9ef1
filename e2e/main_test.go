// Package e2e drives efr's real programs as an ordinary user. Only the model is scripted.
package e2e

import (
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
