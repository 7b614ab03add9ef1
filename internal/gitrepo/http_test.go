package gitrepo

import (
	"os/exec"
	"strings"
	"testing"
)

func TestHTTPSettingsAreMatchedAsGitDoes(t *testing.T) {
	config := Config{
		{Key: "http.https://forge.test/team/app.proxy", Value: "repository"}, {Key: "http.https://forge.test/team/.proxy", Value: "team"},
		{Key: "http.https://me@forge.test.proxy", Value: "user"}, {Key: "http.https://FORGE.test:443.proxy", Value: "host"},
		{Key: "http.https://*.test.proxy", Value: "wildcard"}, {Key: "http.proxy", Value: "any"},
	}
	env := []string{"GIT_CONFIG_NOSYSTEM=1"}
	for _, s := range config {
		env = WithSetting(env, s.Key, s.Value)
	}
	for _, address := range []string{
		"https://forge.test/team/app", "https://forge.test/team/app2", "https://forge.test/teams", "https://me@forge.test/x",
		"https://other.test/x", "https://a.b.test/x", "http://forge.test/team/app", "https://forge.test:444/team/app",
	} {
		git := exec.Command("git", "config", "--get-urlmatch", "http.proxy", address)
		git.Env, git.Dir = env, "/"
		want, err := git.Output()
		if got := config.HTTP(ParseAddress(address)).Get("http.proxy"); err != nil || got != strings.TrimSpace(string(want)) {
			t.Errorf("%s gets %q, and from git %q, %v", address, got, want, err)
		}
	}
}
