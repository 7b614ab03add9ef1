package protocol

import (
	"errors"
	"fmt"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

const (
	// maxTokens is a hundred times gh's longest query, and keeps the parser's recursion shallow.
	maxTokens = 50_000
	// maxFields bounds a selection, which fragments that use each other can blow up.
	maxFields = 10_000
)

// GraphQL is a request with one operation.
type GraphQL struct {
	Operation *ast.OperationDefinition
	fragments ast.FragmentDefinitionList
	variables Object
}

// ParseGraphQL reads the JSON body of a request. Where its document has several operations, the request must
// name one, and they must be of one kind, so that no server can pick a mutation where efr has seen a query.
func ParseGraphQL(body []byte) (*GraphQL, error) {
	request, err := ParseObject(body, "query", "variables", "operationName")
	if err != nil {
		return nil, err
	}
	query := request.Text("query")
	// Parsers differ on whether these end a comment.
	if strings.ContainsAny(strings.ReplaceAll(query, "\r\n", "\n"), "\r\u0085\u2028\u2029") {
		return nil, errors.New("its query has an unusual line break")
	}
	document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: query}, maxTokens)
	if err != nil {
		return nil, fmt.Errorf("it is no GraphQL: %.100s", err.Error())
	}
	operation := document.Operations.ForName(request.Text("operationName"))
	if operation == nil {
		return nil, errors.New("it does not say which operation to run")
	}
	for _, other := range document.Operations {
		if other != operation && (other.Operation != ast.Query || operation.Operation != ast.Query || other.Name == operation.Name) {
			return nil, errors.New("it has another operation beside the one that it names")
		}
	}
	for _, fragment := range document.Fragments {
		if document.Fragments.ForName(fragment.Name) != fragment {
			return nil, fmt.Errorf("it has the fragment %.20q twice", fragment.Name)
		}
	}
	return &GraphQL{Operation: operation, fragments: document.Fragments, variables: request.Object("variables")}, nil
}

// Fields returns the fields of a selection, with those of its fragments. A directive is an error, since it may
// keep a field out of the answer.
func (g *GraphQL) Fields(selection ast.SelectionSet) (fields []*ast.Field, err error) {
	pending := append(ast.SelectionSet{}, selection...)
	for i := 0; i < len(pending); i++ {
		if len(pending) > maxFields {
			return nil, errors.New("it selects too many fields")
		}
		var directives ast.DirectiveList
		switch s := pending[i].(type) {
		case *ast.Field:
			fields, directives = append(fields, s), s.Directives
		case *ast.InlineFragment:
			pending, directives = append(pending, s.SelectionSet...), s.Directives
		case *ast.FragmentSpread:
			fragment := g.fragments.ForName(s.Name)
			if fragment == nil {
				return nil, fmt.Errorf("it lacks the fragment %.20q", s.Name)
			}
			pending, directives = append(pending, fragment.SelectionSet...), s.Directives
		}
		if len(directives) > 0 {
			return nil, errors.New("it has a directive")
		}
	}
	return fields, nil
}

// Argument returns a string or a number that a field is given, or with a key, that within an argument which is an
// object. It returns "" if the request does not plainly give one.
func (g *GraphQL) Argument(field *ast.Field, name, key string) string {
	value := only(field.Arguments, func(a *ast.Argument) (*ast.Value, bool) { return a.Value, a.Name == name })
	if value != nil && key != "" {
		if value.Kind == ast.Variable {
			return g.variables.Object(value.Raw).Text(key)
		}
		value = only(value.Children, func(c *ast.ChildValue) (*ast.Value, bool) { return c.Value, c.Name == key })
	}
	switch {
	case value == nil:
	case value.Kind == ast.Variable:
		return g.variables.Text(value.Raw)
	case value.Kind == ast.StringValue, value.Kind == ast.IntValue, value.Kind == ast.EnumValue:
		return value.Raw
	}
	return ""
}

// only returns the value of the item that matches, or nil if none or several do.
func only[Item any](items []Item, matches func(Item) (*ast.Value, bool)) (found *ast.Value) {
	for _, item := range items {
		value, ok := matches(item)
		if ok && found != nil {
			return nil
		}
		if ok {
			found = value
		}
	}
	return found
}
