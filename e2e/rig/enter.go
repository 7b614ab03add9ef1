package rig

import (
	"os"
	"strings"
	"testing"
)

// Enter gives the test's own process the home's environment, for code that finds efrd by itself.
func (h *Home) Enter(t *testing.T) {
	t.Helper()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); personal.MatchString(entry) && name != binVar {
			t.Setenv(name, "")
		}
	}
	for _, entry := range h.Env {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
}
