package rules

import (
	"strings"
	"testing"
)

func TestAGrantOfGhCoversOnlyItsOwnWrites(t *testing.T) {
	gh := func(repository, args string) LoginUse {
		return LoginUse{Kind: Forge, Write: true, Host: "github.com", Repository: repository, Args: strings.Fields(args)}
	}
	for _, c := range []struct {
		granted, asked LoginUse
		want           bool
	}{
		{gh("a/b", "pr create"), gh("A/B", "repos/A/B/pulls"), true},
		{gh("a/b", "pr create"), gh("a/c", "repos/a/c/pulls"), false},
		{gh("a/b", "pr create"), gh("a/b", "repos/a/b/git/refs"), false},
		{gh("a/b", "pr create"), gh("a/b", ""), false},
		{gh("", "user/keys"), gh("", "user/keys"), true},
		{gh("a/b", "api -X POST /repos/{owner}/{repo}/labels?x=1"), gh("a/b", "repos/a/b/labels"), true},
		{gh("a/b", "api -X POST /repos/{owner}/{repo}/labels"), gh("a/b", "repos/a/b/keys"), false},
		{gh("", "api graphql"), gh("", "graphql:addStar"), true},
		{gh("", "api graphql"), gh("", "user/keys"), false},
	} {
		if got := c.granted.Covers(c.asked); got != c.want {
			t.Errorf("a yes to %q covers %q: %v", c.granted.Args, c.asked.Args, got)
		}
	}
}

func TestAGrantOfSSHCoversNoOtherKey(t *testing.T) {
	granted := LoginUse{Kind: SSH, Program: "ssh", Host: "example.org", Args: []string{"uptime"}}
	asked := granted
	asked.Identity = "/home/me/.ssh/other"
	if !granted.Covers(granted) || granted.Covers(asked) {
		t.Errorf("it covers itself: %v, and another key: %v", granted.Covers(granted), granted.Covers(asked))
	}
}

func TestAUseThatNoLineShowedIsDecidedByWhatItDoes(t *testing.T) {
	policy := policyIn(t, Auto)
	for want, use := range map[string]LoginUse{
		"auto: needs your login": {},
		"auto: upload":           {Write: true},
		"auto: publish":          {Write: true, Forces: true},
		"auto: remote delete":    {Write: true, Forces: true, Deletes: true},
	} {
		use.Kind, use.Program, use.Host = GitSSH, "git", "example.org"
		if got := Decide(policy, use.Effects()).Verdicts[0].Rule; got != want {
			t.Errorf("%+v is decided by %q, want %q", use, got, want)
		}
	}
}
