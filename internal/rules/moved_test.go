package rules

import "testing"

func TestSameRolesBelowHoldsForEveryPathBelow(t *testing.T) {
	places := &Places{secretPatterns: []string{"**/*.pem", "**/keys/prod"}, protectPatterns: []string{"/p/ci/deploy.sh"}}
	folders := []string{"src", "lib/src", "keys", "a.pem", "ci", "node_modules", ".github", ".direnv", ".vscode", "x/.git", "HEAD", "w.code-workspace"}
	below := []string{"a", ".env", "b.pem", "prod", "deploy.sh", "hooks", "config", ".git/config", ".vscode", "HEAD"}
	for _, from := range folders {
		for _, to := range folders {
			for _, name := range below {
				if SameRolesBelow(places.NotableKey(), from, to) && places.Notable("/p", from+"/"+name) != places.Notable("/p", to+"/"+name) {
					t.Errorf("%s has another role in %s than in %s", name, from, to)
				}
			}
		}
	}
	if !SameRolesBelow(places.NotableKey(), "src", "lib/src") || SameRolesBelow("another key", "src", "lib") {
		t.Error("an ordinary rename must be cheap, and only for the key of Notable")
	}
}
