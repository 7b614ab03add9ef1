package protocol

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

func packet(text string) string { return fmt.Sprintf("%04x%s", len(text)+4, text) }

var (
	object = strings.Repeat("a", 40)
	create = strings.Repeat("0", 40) + " " + object

	fetches = map[string]bool{
		packet("command=ls-refs\n") + "0001" + packet("peel\n") + "0000":  true,
		packet("want "+object+" thin-pack\n") + "0000" + packet("done\n"): true,
		"0000": true,
		"":     false, `{"body":"x"}`: false, packet("want "+object) + "0000{}": false, packet(create+" refs/heads/main") + "0000": false,
	}
)

func TestIsFetch(t *testing.T) {
	for body, want := range fetches {
		if got := IsFetch([]byte(body)); got != want {
			t.Errorf("IsFetch(%q) = %v", body, got)
		}
	}
}

// FuzzFetch checks that no body is both a fetch and JSON that an API could act on.
func FuzzFetch(f *testing.F) {
	for body := range fetches {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		if IsFetch([]byte(body)) && json.Valid([]byte(body)) {
			t.Errorf("%q is both", body)
		}
	})
}

func TestAPushsOptionsAreRead(t *testing.T) {
	start := packet(create+" refs/heads/main\x00report-status push-options") + "0000" + packet("ci.skip") + "0000"
	push, err := ReadPush(strings.NewReader(start + "PACK"))
	if err != nil || string(push.Raw) != start || fmt.Sprint(push.Updates, push.Options) != "[{ "+object+" refs/heads/main}] [ci.skip]" {
		t.Errorf("ReadPush = %+v, %v", push, err)
	}
}

// FuzzPush checks that each ref which the server would take is one that the grant is held against.
func FuzzPush(f *testing.F) {
	f.Add(packet(create+" refs/heads/main\x00report-status") + packet(create+" refs/tags/v1") + "0000PACK")
	f.Add(packet("push-cert\x00") + packet(create+" refs/heads/main\n") + "0000")
	f.Fuzz(func(t *testing.T, stream string) {
		push, err := ReadPush(strings.NewReader(stream))
		if err != nil {
			return
		}
		commands := 0
		for rest := string(push.Raw); !strings.HasPrefix(rest, "0000"); {
			length, _ := strconv.ParseUint(rest[:4], 16, 16)
			if !strings.HasPrefix(rest[4:length], "shallow ") {
				commands++
			}
			rest = rest[length:]
		}
		if !strings.HasPrefix(stream, string(push.Raw)) || commands != len(push.Updates) {
			t.Errorf("%q has %d commands, of which %d were read", stream, commands, len(push.Updates))
		}
	})
}

var lfsBodies = map[string]bool{
	`{"operation":"download","objects":[{"oid":"upload","size":1}],"ref":{"name":"x"}}`: true,
	`{"operation":"upload"}`:                             false,
	`{"operation":"upload","operation":"download"}`:      false,
	`{"op\u0065ration":"upload","operation":"download"}`: false,
	`{"operation":"download","Operation":"upload"}`:      false,
	`{"operation":"download"}{"operation":"upload"}`:     false,
	`{"operation":"download","body":"x"}`:                false,
	`null`:                                               false,
}

func TestIsLFSDownload(t *testing.T) {
	for body, want := range lfsBodies {
		if got := IsLFSDownload([]byte(body)); got != want {
			t.Errorf("IsLFSDownload(%s) = %v", body, got)
		}
	}
}

// FuzzLFS checks a download against two servers' readings: one that takes the first key, and Go's lenient one.
func FuzzLFS(f *testing.F) {
	for body := range lfsBodies {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		if !IsLFSDownload([]byte(body)) {
			return
		}
		var lenient struct{ Operation string }
		_ = json.Unmarshal([]byte(body), &lenient)
		decoder, first := json.NewDecoder(strings.NewReader(body)), ""
		_, _ = decoder.Token()
		for first == "" && decoder.More() {
			key, _ := decoder.Token()
			var value any
			_ = decoder.Decode(&value)
			if key == "operation" {
				first = fmt.Sprint(value)
			}
		}
		if lenient.Operation != "download" || first != "download" {
			t.Errorf("%s is also read as %q and %q", body, lenient.Operation, first)
		}
	})
}

// graphQLBodies maps a request to its operation and fields, or to "" if it is refused.
var graphQLBodies = map[string]string{
	`{"query":"{viewer{login}}"}`: "query viewer",
	`{"query":"query Q{search(query:\"mutation {x(input:1)}\"){n}} # mutation"}`: "query search",
	`{"query":"mutation{addComment:mergePullRequest(input:{}){id}}"}`:            "mutation mergePullRequest",
	`{"query":"mutation{a{id} ...F} fragment F on Mutation{...{b{id}}}"}`:        "mutation a b",
	`{"query":"query A{a} query B{b}","operationName":"B"}`:                      "query b",
	`{"query":"query A{a} mutation B{b}","operationName":"A"}`:                   "",
	`{"query":"mutation{...F} fragment F on M{a} fragment F on M{b}"}`:           "",
	`{"query":"mutation{...F} fragment F on M{...F ...F}"}`:                      "",
	`{"query":"{a} #\r mutation{b}"}`:                                            "",
	`{"query":"mutation{b}","query":"{a}"}`:                                      "",
	`{"query":"{a}","extensions":{"persistedQuery":1}}`:                          "",
	`[{"query":"{a}"}]`: "",
	`{"query":"` + strings.Repeat("{a", maxTokens) + `"}`: "",
}

func describe(body string) string {
	request, err := ParseGraphQL([]byte(body))
	if err != nil {
		return ""
	}
	fields, err := request.Fields(request.Operation.SelectionSet)
	if err != nil {
		return ""
	}
	text := string(request.Operation.Operation)
	for _, field := range fields {
		text += " " + field.Name
	}
	return text
}

func TestParseGraphQL(t *testing.T) {
	for body, want := range graphQLBodies {
		if got := describe(body); got != want {
			t.Errorf("%.100s is read as %q, want %q", body, got, want)
		}
	}
}

func TestAnArgumentIsReadOnlyWhereItIsPlain(t *testing.T) {
	for body, want := range map[string]string{
		`{"query":"mutation{a(input:{id:\"X\"})}"}`:                                 "X",
		`{"query":"mutation($i:I){a(input:$i)}","variables":{"i":{"id":"X"}}}`:      "X",
		`{"query":"mutation($v:ID=\"Y\"){a(input:{id:$v})}","variables":{"v":"X"}}`: "X",
		`{"query":"mutation($v:ID=\"Y\"){a(input:{id:$v})}"}`:                       "",
		`{"query":"mutation{a(input:{id:\"X\",id:\"Y\"})}"}`:                        "",
	} {
		request, err := ParseGraphQL([]byte(body))
		if err != nil {
			t.Fatal(err)
		}
		if got := request.Argument(request.Operation.SelectionSet[0].(*ast.Field), "input", "id"); got != want {
			t.Errorf("%s gives %q", body, got)
		}
	}
}

// FuzzGraphQL checks that a request which is read as a query holds no other kind of operation for a lenient server.
func FuzzGraphQL(f *testing.F) {
	for body := range graphQLBodies {
		f.Add(body[:min(len(body), 200)])
	}
	f.Fuzz(func(t *testing.T, body string) {
		if !strings.HasPrefix(describe(body), "query") {
			return
		}
		var lenient struct{ Query string }
		_ = json.Unmarshal([]byte(body), &lenient)
		document, err := parser.ParseQuery(&ast.Source{Input: lenient.Query})
		if err != nil {
			t.Fatalf("%s: %v", body, err)
		}
		for _, operation := range document.Operations {
			if operation.Operation != ast.Query {
				t.Errorf("%s holds a %s", body, operation.Operation)
			}
		}
	})
}
