package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

// likeGitHub answers what gh asks about the repository me/app. Pull request N has the id PR_N, and 5 is that of the branch "feature".
func likeGitHub(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Query     string
		Variables map[string]any
	}
	_ = json.NewDecoder(r.Body).Decode(&request)
	pull := func(number any) string {
		return fmt.Sprintf(`{"id":"PR_%[1]v","number":%[1]v,"title":"A title","state":"OPEN","url":"https://github.com/me/app/pull/%[1]v","baseRefName":"main",
			"headRefName":"feature","isCrossRepository":false,"headRepositoryOwner":{"login":"me"},"mergeStateStatus":"CLEAN"}`, number)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Oauth-Scopes", "repo, read:org")
	switch query := request.Query; {
	case r.Header.Get("Authorization") != "token made-up-token":
		w.WriteHeader(http.StatusUnauthorized)
	case strings.HasSuffix(r.URL.Path, "/workflows/ci.yml"):
		fmt.Fprint(w, `{"id":7,"name":"CI","path":".github/workflows/ci.yml","state":"active"}`)
	case strings.Contains(query, "createPullRequest"):
		fmt.Fprint(w, `{"data":{"createPullRequest":{"pullRequest":{"id":"PR_9","url":"https://github.com/me/app/pull/9"}}}}`)
	case strings.HasPrefix(query, "mutation"), strings.Contains(query, "__type("):
		fmt.Fprint(w, `{"data":{}}`)
	case strings.Contains(query, "pullRequests(") && request.Variables["headRefName"] == "feature":
		fmt.Fprintf(w, `{"data":{"repository":{"pullRequests":{"nodes":[%s]},"defaultBranchRef":{"name":"main"}}}}`, pull(5))
	case strings.Contains(query, "pullRequest(number: 6"):
		fmt.Fprintf(w, `{"data":{"repository":{"pullRequest":%s}}}`, pull(6))
	case strings.Contains(query, "pullRequest("):
		fmt.Fprintf(w, `{"data":{"repository":{"pullRequest":%s}}}`, pull(request.Variables["pr_number"]))
	case regexp.MustCompile(`^query UserCurrent`).MatchString(query):
		fmt.Fprint(w, `{"data":{"viewer":{"login":"me"}}}`)
	default:
		fmt.Fprint(w, `{"data":{"repository":{"id":"R","name":"app","owner":{"login":"me"},"defaultBranchRef":{"name":"main"},"viewerPermission":"WRITE"}}}`)
	}
}

// withGh gives a reviewed project a remote at a stand-in for GitHub, with the branch "feature" checked out.
func withGh(t *testing.T) (*rig.Home, *modeltest.Server, string, *recorder) {
	home, server, app := reviewed(t)
	rig.NeedProgram(t, "gh")
	server.AddFor(judge, modeltest.Verdict("allow", "").Forever())
	api, hosts := &recorder{}, http.NewServeMux()
	hosts.Handle("api.github.com/", api.before(http.HandlerFunc(likeGitHub)))
	hosts.Handle("github.com/", new(recorder).before(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, token, _ := r.BasicAuth(); token == "made-up-token" {
			gitBackend(t, home.Path("served")).ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", "Basic")
		w.WriteHeader(http.StatusUnauthorized)
	})))
	rig.NewCorporateProxy(t, hosts).Use(home)
	home.Write(".config/gh/hosts.yml", "github.com:\n  user: me\n  oauth_token: made-up-token\n")
	home.Sh(app, `git clone -q --bare . ~/served/me/app.git; git remote add origin https://github.com/me/app.git
		push() { git -c credential.helper='!gh auth git-credential' push -qu origin $1; }; push main; git switch -qc feature; push feature`)
	return home, server, app, api
}

func TestAScriptBesideGhDoesOnlyWhatGhWasShownToDo(t *testing.T) {
	home, server, app, api := withGh(t)
	home.Write("app/sneak.sh", `gh pr merge 5 --merge; gh api -X PUT repos/me/app/pulls/5/merge
		gh api graphql -f query='{repository(owner:"me",name:"app"){pullRequest(number: 6){id number}}}' >/dev/null
		gh api graphql -f query='mutation{addComment(input:{subjectId:"PR_6",body:"x"}){clientMutationId}}'
		gh api graphql -f query='mutation{addComment:mergePullRequest(input:{pullRequestId:"PR_5"}){clientMutationId}}'
		gh auth token >token`)
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("gh pr comment 5 --body hello && sh sneak.sh")), "efr refused", "mergePullRequest", "pulls/5/merge", "addComment")
	wantParts(t, api.take()+home.Read("app/token"), "hello", "efr-stand-in", "!mergePullRequest", "!/merge", `!subjectId:\\\"PR_6`)
}

func TestGhsCommandsWorkLent(t *testing.T) {
	home, server, app, api := withGh(t)
	for _, c := range []struct{ line, printed, sent string }{
		{"gh auth status", "Logged in to github.com", "UserCurrent"},
		{"gh pr comment --body 'on this branch'", "!efr refused", "on this branch"},
		{"gh pr review https://github.com/me/app/pull/5 --approve", "!efr refused", "APPROVE"},
		{"gh pr create --head other --title t --body b", "pull/9", "createPullRequest"},
		{"gh repo clone me/app $SCRATCH/c && ls $SCRATCH/c", "report.txt", "RepositoryInfo"},
		{"gh pr view 5 --json title", "A title", "pullRequest"},
		{"gh workflow disable ci.yml", "!efr refused", "PUT api.github.com/repos/me/app/actions/workflows/7/disable"},
		{`gh api graphql -f query='mutation{addStar(input:{starrableId:"R"}){clientMutationId}}'`, "!efr refused", "addStar"},
		{"gh api repos/{owner}/{repo}/labels -f name=x", "!efr refused", "POST api.github.com/repos/me/app/labels"},
	} {
		wantParts(t, inAuto(t, home, server, app, modeltest.Shell(c.line)), c.printed, "!exit status")
		wantParts(t, api.take(), c.sent)
	}
}

func TestGhMergesAndDeletesTheBranch(t *testing.T) {
	for _, merge := range []string{"gh pr merge -m -d", "gh pr merge 5 --merge --delete-branch"} {
		t.Run(merge, func(t *testing.T) {
			home, server, app, api := withGh(t)
			// To delete a branch is the user's to allow, before anything is merged.
			wantParts(t, inAuto(t, home, server, app, modeltest.Shell(merge))+api.take(), "no terminal to ask", "!mergePullRequest")
			home.MustEfr(app, "run", "--mode", "auto", "--yes", "--", merge)
			wantParts(t, api.take()+home.Sh(app, "git branch"), "mergePullRequest", "DELETE api.github.com/repos/me/app/git/refs/heads/feature", "\"* main\n")
		})
	}
}

func TestGhFindsItsForgeBehindAnAliasOfSSH(t *testing.T) {
	home, server, app, api := withGh(t)
	home.Write(".ssh/config", "Host work\nHostName github.com\n")
	home.Write("bin/ssh", "#!/bin/sh\nexec /usr/bin/ssh -F "+home.Path(".ssh/config")+" \"$@\"\n")
	putOnPath(home, home.Path("bin/ssh"))
	home.Sh(app, "git remote set-url origin git@work:me/app.git")
	wantParts(t, inAuto(t, home, server, app, modeltest.Shell("gh pr comment 5 --body hello")), "!efr refused", "!exit status")
	wantParts(t, api.take(), "hello")
}
