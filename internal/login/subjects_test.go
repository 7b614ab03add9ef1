package login

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/efr-dev/efr/internal/proxy/protocol"
	"github.com/efr-dev/efr/internal/rules"
)

// teach has a forge answer a request, and returns what the call then reads.
func teach(t *testing.T, known *subjects, asked rules.LoginUse, query *protocol.GraphQL, body string) string {
	resp, err := known.learn(asked, query, &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))})
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	passed, _ := io.ReadAll(resp.Body)
	return string(passed)
}

func TestAnIDIsLearntByWhatTheQueryAskedFor(t *testing.T) {
	const branch = `{repository(owner:"a",name:"b"){pullRequests{nodes{id headRefName %s}}}}`
	const ofBranch = `{"repository":{"pullRequests":{"nodes":[{"id":"X","headRefName":"f","isCrossRepository":%v,"headRepositoryOwner":{"login":"o"}}]}}}`
	for _, c := range []struct{ query, data, want string }{
		{`{r:repository(owner:"a",name:"b"){...F}} fragment F on Repository{id}`, `{"r":{"id":"X"}}`, "a/b [the repository]"},
		{`{repository(owner:"a",name:"b"){pullRequest(number:5){id}}}`, `{"repository":{"pullRequest":{"id":"X"}}}`, "a/b [5]"},
		{`{repository(owner:"a",name:"b"){pullRequest(number:5){id:title}}}`, `{"repository":{"pullRequest":{"id":"X"}}}`, " []"},
		{`{repository(owner:"a",name:"b"){pullRequest(number:6){id number:title}}}`, `{"repository":{"pullRequest":{"id":"X","number":"5"}}}`, "a/b [6]"},
		{`{repository(owner:"a",name:"b"){pullRequest:parent{id}}}`, `{"repository":{"pullRequest":{"id":"X"}}}`, " []"},
		{fmt.Sprintf(branch, "isCrossRepository"), fmt.Sprintf(ofBranch, false), "a/b [head branch f]"},
		{fmt.Sprintf(branch, "isCrossRepository headRepositoryOwner{login}"), fmt.Sprintf(ofBranch, true), "a/b [head branch o:f]"},
		{fmt.Sprintf(branch, "headRepositoryOwner{login}"), fmt.Sprintf(ofBranch, true), "a/b [head branch o:f]"},
		{fmt.Sprintf(branch, "headRepositoryOwner{login}"), strings.Replace(fmt.Sprintf(ofBranch, false), `"o"`, `"a"`, 1), "a/b [head branch f]"},
		{fmt.Sprintf(branch, ""), fmt.Sprintf(ofBranch, true), "a/b []"},
		{fmt.Sprintf(branch, "isCrossRepository @skip(if:true)"), fmt.Sprintf(ofBranch, "null"), " []"},
	} {
		body, _ := json.Marshal(map[string]string{"query": c.query})
		query, err := protocol.ParseGraphQL(body)
		if err != nil {
			t.Fatal(err)
		}
		var known subjects
		passed := teach(t, &known, rules.LoginUse{Host: "h"}, query, `{"data":`+c.data+`}`)
		repository, names := known.node("h", "X")
		if got := fmt.Sprint(repository, " ", names); got != c.want || !strings.Contains(passed, c.data) {
			t.Errorf("%s teaches %q, want %q", c.query, got, c.want)
		}
	}
}

func TestAReleaseIsKnownByItsTag(t *testing.T) {
	var known subjects
	for endpoint, body := range map[string]string{
		"repos/a/b/releases/tags/v1":  `{"id":1,"tag_name":"v1","name":"v2","assets":[{"id":3}]}`,
		"repos/a/b/releases/assets/3": `{"id":2,"tag_name":"v1"}`,
	} {
		teach(t, &known, rules.LoginUse{Host: "h", Repository: "a/b", Method: http.MethodGet, Endpoint: endpoint}, nil, body)
	}
	for endpoint, want := range map[string]string{"releases/1": "[v1]", "releases/1/assets": "[v1]", "releases/assets/3": "[v1]", "releases/2": "[]"} {
		if got := fmt.Sprint(known.at("h", "repos/A/b/"+endpoint)); got != want {
			t.Errorf("%s is known as %s", endpoint, got)
		}
	}
}
