package config

import (
	"maps"
	"strings"
	"testing"
)

func TestHeadersTakeVariables(t *testing.T) {
	env := map[string]string{"KEY": "k-${ORG}", "ORG": "acme", "BROKEN": "a\r\nHost: b"}
	getenv := func(name string) string { return env[name] }
	got := must(Headers{"Authorization": "Bearer ${KEY}", "X-Org": "${ORG:-x}/$ORG/${UNSET:-acme}${UNSET:-}"}.Expand(getenv))
	if want := map[string]string{"Authorization": "Bearer k-${ORG}", "X-Org": "acme/$ORG/acme"}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for _, name := range []string{"UNSET", "BROKEN"} {
		if _, err := (Headers{"X-Key": "${" + name + "}"}).Expand(getenv); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("with %s: %v", name, err)
		}
	}
}
