package rules

import "testing"

func TestADeniedPortOfThisMachineHasNoOtherName(t *testing.T) {
	names := []string{"127.0.0.1", "localhost", "LOCALHOST.", "db.localhost", "127.8.9.1", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0", "[::]"}
	for _, denied := range names {
		network := Network{Deny: []string{denied + ":5432"}}
		for _, name := range names {
			if !network.Denies(name+":5432") || network.Denies(name+":5433") {
				t.Errorf("with %s:5432 denied, %s must be denied on that port alone", denied, name)
			}
			if !RefusesHost(denied, name+":80") {
				t.Errorf("%s does not cover %s:80", denied, name)
			}
		}
		if network.Denies("example.org:5432") {
			t.Errorf("%s:5432 covers another machine", denied)
		}
	}
}
