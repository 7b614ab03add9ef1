package login

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/vektah/gqlparser/v2/ast"

	"github.com/efr-dev/efr/internal/proxy/protocol"
	"github.com/efr-dev/efr/internal/rules"
)

// A yes names a pull request by its number, and gh's request names it by an id. gh learns the id from the forge just
// before, and so efrd learns it from that same answer. An id that no answer has explained is covered by no such yes.

const (
	maxForgeAnswer = 8 << 20
	maxSubjects    = 100_000
)

// subjects holds what a forge has said about its ids.
type subjects struct {
	mu sync.Mutex
	// known is by a forge's name with a GraphQL id, or with the path of a REST resource.
	known map[[2]string]subject
}

// A subject is a thing of a repository, with the names that a command may have for it.
type subject struct {
	repository string
	names      []string
}

func (s *subjects) node(forge, id string) (repository string, names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.known[[2]string{forge, "id " + id}]
	return found.repository, found.names
}

// at returns the names of the resource that a path is, or is an action on.
func (s *subjects) at(forge, endpoint string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, isKnown := s.known[[2]string{forge, resourceKey(endpoint)}]
	if !isKnown && !strings.Contains(endpoint, "/git/refs/") {
		found = s.known[[2]string{forge, resourceKey(path.Dir(endpoint))}]
	}
	return found.names
}

// resourceKey ignores the letter case of "repos/owner/name", and keeps that of a branch.
func resourceKey(endpoint string) string {
	parts := strings.SplitN(endpoint, "/", 4)
	for i := range min(3, len(parts)) {
		parts[i] = strings.ToLower(parts[i])
	}
	return "/" + strings.Join(parts, "/")
}

func (s *subjects) add(forge, key string, found subject) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known == nil {
		s.known = map[[2]string]subject{}
	}
	if len(s.known) < maxSubjects {
		names := slices.Concat(s.known[[2]string{forge, key}].names, found.names)
		names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
		slices.Sort(names)
		s.known[[2]string{forge, key}] = subject{found.repository, slices.Compact(names)}
	}
}

// learn reads the answer to a request, and returns it for the call.
func (s *subjects) learn(asked rules.LoginUse, query *protocol.GraphQL, resp *http.Response) (*http.Response, error) {
	if resp.StatusCode/100 != 2 || (query == nil && collectionOf(asked) == "") {
		return resp, nil
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxForgeAnswer))
	if err != nil {
		_ = resp.Body.Close()
		return nil, err
	}
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(body), resp.Body), resp.Body}
	if query == nil {
		s.learnResources(asked, body)
		return resp, nil
	}
	var answer protocol.Object
	_ = json.Unmarshal(body, &answer) // then it teaches nothing
	answerWalk{s, asked.Host, query}.root(answer.Object("data"))
	return resp, nil
}

// collectionOf returns the collection that a request is to, if a command names its items otherwise than by id.
func collectionOf(asked rules.LoginUse) string {
	for _, collection := range []string{"releases", "actions/workflows"} {
		rest, within := strings.CutPrefix(asked.Endpoint+"/", "repos/"+asked.Repository+"/"+collection+"/")
		// An asset's contents are whatever somebody has uploaded.
		if within && (strings.Count(rest, "/") <= 1 || strings.HasPrefix(rest, "tags/")) {
			return collection
		}
	}
	return ""
}

func (s *subjects) learnResources(asked rules.LoginUse, body []byte) {
	collection := "repos/" + asked.Repository + "/" + collectionOf(asked) + "/"
	items := protocol.Object{"": body}.Objects("")
	if len(items) == 1 && items[0]["workflows"] != nil {
		items = items[0].Objects("workflows")
	}
	for _, item := range items {
		found := subject{asked.Repository, []string{item.Text("tag_name")}}
		if item["tag_name"] == nil {
			found.names = []string{item.Text("name"), item.Text("path"), path.Base(item.Text("path"))}
		}
		if asked.Method == http.MethodPost {
			found.names = append(found.names, rules.TheNewOne)
		}
		s.add(asked.Host, resourceKey(collection+item.Text("id")), found)
		for _, asset := range item.Objects("assets") {
			s.add(asked.Host, resourceKey(collection+"assets/"+asset.Text("id")), found)
		}
	}
}

// An answerWalk goes through a GraphQL answer along its request. The answer's keys are aliases of the caller's choice, so
// only the request tells what a value is.
type answerWalk struct {
	*subjects
	forge string
	query *protocol.GraphQL
}

// each calls visit for the objects under each field of a selection that has one of some names.
func (w answerWalk) each(selection ast.SelectionSet, in protocol.Object, names string, visit func(*ast.Field, protocol.Object)) {
	fields, _ := w.query.Fields(selection) // then it teaches nothing
	for _, field := range fields {
		if slices.Contains(strings.Fields(names), field.Name) {
			for _, object := range in.Objects(field.Alias) {
				visit(field, object)
			}
		}
	}
}

// scalar returns the JSON of a field's own field, and whether the request has asked for it.
func (w answerWalk) scalar(of *ast.Field, in protocol.Object, name string) (value protocol.Object, selected bool) {
	fields, _ := w.query.Fields(of.SelectionSet) // then it has none
	at := slices.IndexFunc(fields, func(field *ast.Field) bool { return field.Name == name })
	if at < 0 {
		return nil, false
	}
	return protocol.Object{name: in[fields[at].Alias]}, true
}

func (w answerWalk) text(of *ast.Field, in protocol.Object, name string) string {
	value, _ := w.scalar(of, in, name)
	return value.Text(name)
}

func (w answerWalk) record(field *ast.Field, object protocol.Object, found subject) {
	if id := w.text(field, object, "id"); id != "" {
		w.add(w.forge, "id "+id, found)
	}
}

func (w answerWalk) root(data protocol.Object) {
	top := w.query.Operation.SelectionSet
	w.each(top, data, "repository", func(field *ast.Field, repository protocol.Object) {
		name := w.query.Argument(field, "owner", "") + "/" + w.query.Argument(field, "name", "")
		w.record(field, repository, subject{name, []string{rules.TheRepository}})
		w.each(field.SelectionSet, repository, "pullRequest issue issueOrPullRequest", func(field *ast.Field, item protocol.Object) {
			w.item(field, item, subject{name, []string{w.query.Argument(field, "number", "")}})
		})
		w.each(field.SelectionSet, repository, "pullRequests", func(field *ast.Field, list protocol.Object) {
			w.each(field.SelectionSet, list, "nodes", func(field *ast.Field, item protocol.Object) { w.item(field, item, subject{repository: name}) })
		})
	})
	w.each(top, data, "createPullRequest createIssue", func(field *ast.Field, payload protocol.Object) {
		name, _ := w.node(w.forge, w.query.Argument(field, "input", "repositoryId"))
		w.each(field.SelectionSet, payload, "pullRequest issue", func(field *ast.Field, item protocol.Object) {
			w.item(field, item, subject{name, []string{rules.TheNewOne}})
		})
	})
}

// item records a pull request or an issue, with its branch and its comments.
func (w answerWalk) item(field *ast.Field, item protocol.Object, found subject) {
	found.names = append(found.names, w.text(field, item, "number"))
	branch := w.text(field, item, "headRefName")
	// A stranger's fork may have a branch of the same name.
	switch owner, fromFork := w.headOwner(field, item, found.repository); {
	case branch == "":
	case !fromFork:
		found.names = append(found.names, rules.HeadBranch+branch)
		w.add(w.forge, resourceKey("repos/"+found.repository+"/git/refs/heads/"+branch), found)
	case owner != "":
		found.names = append(found.names, rules.HeadBranch+owner+":"+branch)
	}
	w.record(field, item, found)
	w.add(w.forge, resourceKey("repos/"+found.repository+"/pulls/"+w.text(field, item, "number")), found)
	w.each(field.SelectionSet, item, "comments projectItems", func(field *ast.Field, list protocol.Object) {
		w.each(field.SelectionSet, list, "nodes", func(field *ast.Field, part protocol.Object) { w.record(field, part, found) })
	})
}

// headOwner says whose branch a pull request is from. Older versions of gh ask only for the owner. An answer that
// tells neither counts as one from a fork.
func (w answerWalk) headOwner(field *ast.Field, item protocol.Object, repository string) (owner string, fromFork bool) {
	w.each(field.SelectionSet, item, "headRepositoryOwner", func(field *ast.Field, object protocol.Object) {
		owner = w.text(field, object, "login")
	})
	if value, selected := w.scalar(field, item, "isCrossRepository"); selected {
		return owner, string(value["isCrossRepository"]) != "false"
	}
	return owner, !strings.EqualFold(owner, path.Dir(repository))
}
