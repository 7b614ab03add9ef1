package rules

import (
	"strings"
	"testing"
)

// gh is a yes to a command, which is followed by its options, for the repository a/b.
func gh(command string, subjects ...string) LoginUse {
	args := strings.Split(strings.ReplaceAll(command, " --", ",--"), ",")
	return LoginUse{Kind: Forge, Write: true, Host: "github.com", Repository: "a/b", Args: args, Subjects: subjects}
}

// request is "METHOD endpoint" with the options that it needs, for something of a repository.
func request(text, repository string, subjects ...string) LoginUse {
	words := strings.Fields(text)
	return LoginUse{
		Kind: Forge, Write: true, Host: "github.com", Repository: repository, Method: words[0], Endpoint: words[1], Args: words[2:],
		Subjects: subjects, Deletes: words[0] == "DELETE",
	}
}

func TestAGrantOfGhCoversOnlyItsOwnWrites(t *testing.T) {
	for _, c := range []struct {
		granted, asked LoginUse
		want           bool
	}{
		{gh("pr comment", "5"), request("mutation addComment", "A/B", "5"), true},
		{gh("pr comment", "5"), request("mutation addComment", "a/b", "6"), false},
		{gh("pr comment", "5"), request("mutation addComment", "a/c", "5"), false},
		{gh("pr comment", "5"), request("mutation addComment", ""), false},
		{gh("pr comment", "5"), request("mutation mergePullRequest", "a/b", "5"), false},
		{gh("pr comment", "5"), request("PUT repos/a/b/pulls/5/merge", "a/b", "5"), false},
		{gh("pr comment"), request("mutation addComment", "a/b", "6"), true},
		{gh("pr review", "5"), request("mutation addPullRequestReview --approve", "a/b", "5"), false},
		{gh("pr review --approve", "5"), request("mutation addPullRequestReview --approve", "a/b", "5"), true},
		{gh("pr merge", "5"), request("DELETE repos/a/b/git/refs/heads/x/y", "a/b", "5"), false},
		{gh("pr merge --delete-branch", "5"), request("DELETE repos/a/b/git/refs/heads/x/y", "a/b", "5"), true},
		{gh("pr merge --delete-branch", "5"), request("DELETE repos/a/b/git/refs/heads/main", "a/b"), false},
		{gh("run cancel", "7"), request("POST repos/a/b/actions/runs/7/cancel", "a/b"), true},
		{gh("run cancel", "7"), request("POST repos/a/b/actions/runs/8/cancel", "a/b"), false},
		{gh("run cancel", "7"), request("POST repos/a/b/actions/runs/7/approve", "a/b"), false},
		{gh("secret set", "KEY"), request("PUT orgs/a/actions/secrets/KEY", ""), false},
		{gh("repo edit", TheRepository), request("PATCH repos/a/b", "a/b"), true},
		{gh("repo edit", TheRepository), request("PATCH repos/a/b --public", "a/b"), false},
		{gh("codespace create"), request("POST user/codespaces", ""), false},
		{request("POST repos/a/b/labels", ""), request("POST repos/a/b/labels", "a/b"), true},
		{request("POST repos/a/b/labels", ""), request("PATCH repos/a/b/labels", "a/b"), false},
		{request("POST repos/a/b/labels", ""), request("POST repos/a/b/keys", "a/b"), false},
		{request("mutation addStar", ""), request("mutation mergePullRequest", "a/b"), false},
	} {
		if got := c.granted.Covers(c.asked); got != c.want {
			t.Errorf("a yes to %+v covers %+v: %v", c.granted, c.asked, got)
		}
	}
}

func TestAGrantOfGitCoversNoOtherServiceOrOption(t *testing.T) {
	push := LoginUse{Kind: GitSSH, Program: "git", Host: "example.org", Repository: "a.git", Write: true, Args: []string{"ci.skip"}}
	for name, change := range map[string]func(*LoginUse){
		"an archive": func(u *LoginUse) { u.Program = GitArchive },
		"a lock":     func(u *LoginUse) { u.Program = GitLock },
		"an option":  func(u *LoginUse) { u.Args = []string{"merge_request.merge_when_pipeline_succeeds"} },
	} {
		asked := push
		change(&asked)
		if push.Covers(asked) || !asked.Covers(asked) {
			t.Errorf("a push covers %s, or that does not cover itself", name)
		}
	}
}

func TestAYesToAFetchDoesNotStandForACopy(t *testing.T) {
	fetch := LoginUse{Kind: GitSSH, Program: "git", Host: "example.org"}
	copying := LoginUse{Kind: SSH, Program: "scp", Host: "example.org", Args: []string{"any-file"}}
	policy := policyIn(t, Auto)
	policy.StandingLogins = Grant{Logins: []LoginUse{fetch, copying}}.StandingLogins()
	if again, other := Decide(policy, fetch.Effects()).Decision, Decide(policy, copying.Effects()).Decision; again != Sandbox || other != Review {
		t.Errorf("another fetch is %v, and scp is %v", again, other)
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
