package login

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"

	"github.com/efr-dev/efr/internal/proxy"
	"github.com/efr-dev/efr/internal/proxy/protocol"
	"github.com/efr-dev/efr/internal/rules"
)

// readForgeRequest reads a request into one use, or into one for each of its mutations.
func (l *Loan) readForgeRequest(req *http.Request, use rules.LoginUse) ([]rules.LoginUse, *protocol.GraphQL, error) {
	if !proxy.PlainPath(req) || proxy.HidesItsMethod(req) {
		return nil, nil, errors.New("its path or its method is not plain")
	}
	if proxy.IsGraphQL(req.URL.Path) {
		return l.readGraphQL(req, use)
	}
	endpoint := strings.Trim(req.URL.Path, "/")
	for _, start := range []string{"api/v3", "api/uploads"} {
		if rest, found := strings.CutPrefix(endpoint, start); found {
			endpoint = strings.TrimPrefix(rest, "/")
		}
	}
	use.Method, use.Endpoint = req.Method, endpoint
	use.Write, use.Deletes = req.Method != http.MethodGet && req.Method != http.MethodHead, req.Method == http.MethodDelete
	if !use.Write && req.ContentLength != 0 {
		return nil, nil, errors.New("it is a GET with a body")
	}
	if parts := strings.Split(endpoint, "/"); len(parts) >= 3 && parts[0] == "repos" {
		use.Repository = parts[1] + "/" + parts[2]
	}
	use.Subjects = l.subjects.at(use.Host, endpoint)
	if use.Write && makesPublic(req, use) {
		use.Args = []string{rules.MakesPublic}
	}
	return []rules.LoginUse{use}, nil, nil
}

// makesPublic reports whether a request makes a repository or a gist, or changes one, and may leave it public.
func makesPublic(req *http.Request, use rules.LoginUse) bool {
	isSettings := use.Method == http.MethodPatch && use.Endpoint == "repos/"+use.Repository
	isNewRepository := use.Repository == "" && strings.HasSuffix(use.Endpoint, "/repos")
	if !isSettings && !isNewRepository && use.Endpoint != "gists" {
		return false
	}
	body, _ := proxy.ReadBody(req) // then it does not parse
	fields, err := protocol.ParseObject(body)
	switch {
	case err != nil, req.URL.RawQuery != "":
		return true
	case isSettings:
		return fields["visibility"] != nil || fields["private"] != nil
	case isNewRepository:
		return string(fields["private"]) != "true" || strings.EqualFold(fields.Text("visibility"), "public")
	}
	return fields["public"] != nil && string(fields["public"]) != "false"
}

// targetKeys are the keys of a mutation's input that name what it changes. The first that it has counts.
var targetKeys = strings.Fields("id subjectId pullRequestId issueId labelableId lockableId assignableId contentId itemId repositoryId")

func (l *Loan) readGraphQL(req *http.Request, read rules.LoginUse) (uses []rules.LoginUse, _ *protocol.GraphQL, _ error) {
	body, err := proxy.ReadBody(req)
	if err != nil || req.Method != http.MethodPost || req.URL.RawQuery != "" {
		return nil, nil, errors.New("it is no GraphQL request")
	}
	query, err := protocol.ParseGraphQL(body)
	if err != nil || query.Operation.Operation == ast.Query {
		return []rules.LoginUse{read}, query, err
	}
	fields, err := query.Fields(query.Operation.SelectionSet)
	if err != nil || query.Operation.Operation != ast.Mutation {
		return nil, nil, cmp.Or(err, errors.New("it is neither a query nor a mutation"))
	}
	for _, field := range fields {
		use := read
		use.Write, use.Method, use.Endpoint, use.Deletes = true, rules.Mutation, field.Name, strings.HasPrefix(field.Name, "delete")
		input := func(key string) string { return query.Argument(field, "input", key) }
		if at := slices.IndexFunc(targetKeys, func(key string) bool { return input(key) != "" }); at >= 0 {
			use.Repository, use.Subjects = l.subjects.node(read.Host, input(targetKeys[at]))
		}
		switch field.Name {
		case "addPullRequestReview":
			if event := input("event"); event != "COMMENT" && event != "REQUEST_CHANGES" {
				use.Args = []string{rules.Approves}
			}
		case "createRepository", "cloneTemplateRepository":
			if visibility := input("visibility"); visibility != "PRIVATE" && visibility != "INTERNAL" {
				use.Args = []string{rules.MakesPublic}
			}
		}
		uses = append(uses, use)
	}
	return uses, query, nil
}
