package proxy

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"

	"github.com/efr-dev/efr/internal/proxy/protocol"
	"github.com/efr-dev/efr/internal/rules"
)

// maxReadBody bounds the body of a POST that may be a read, also once it is unpacked. An audit of ten thousand
// packages takes a tenth of it.
const maxReadBody = 16 << 20

// postedReads lists the reads that are POSTs, by how their path ends, each with the parser that its body must pass.
// The path alone proves nothing: a server may take its last parts for the name of a branch or a file.
var postedReads = map[string]func(body []byte) bool{
	"/git-upload-pack":            protocol.IsFetch,
	"/info/lfs/objects/batch":     protocol.IsLFSDownload,
	auditPath + "advisories/bulk": protocol.IsBulkAudit,
	auditPath + "audits":          protocol.IsTreeAudit,
	auditPath + "audits/quick":    protocol.IsTreeAudit,
}

const auditPath = "/-/npm/v1/security/"

// methodOverrides are the headers by which frameworks let a request be another method than it says.
var methodOverrides = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}

// HidesItsMethod reports whether a server may do something else with a request than its method says.
func HidesItsMethod(req *http.Request) bool {
	has := func(name string) bool { return len(req.Header[name]) > 0 }
	return slices.ContainsFunc(methodOverrides, has) || has("Upgrade") || req.URL.Query().Has("_method")
}

// PlainPath reports whether every server reads a request's path as efr does.
func PlainPath(req *http.Request) bool {
	p := req.URL.Path
	return (p == "/" || path.Clean(p) == strings.TrimSuffix(p, "/")) && !strings.ContainsAny(p, "\\;\x00")
}

// IsGraphQL reports whether a path is that of a forge's GraphQL API.
func IsGraphQL(urlPath string) bool {
	return slices.Contains([]string{"/graphql", "/api/graphql", "/api/v3/graphql"}, strings.ToLower(path.Clean(urlPath)))
}

// IsRead reports whether a request only reads. It may read the body, and leaves one that can be sent again and again.
func IsRead(req *http.Request) bool {
	switch {
	case HidesItsMethod(req):
		return false
	case req.Method == http.MethodGet, req.Method == http.MethodHead:
		return req.ContentLength == 0 && (!IsGraphQL(req.URL.Path) || req.URL.RawQuery == "")
	case req.Method != http.MethodPost, !PlainPath(req), req.URL.RawQuery != "":
		return false
	}
	hostPort, _ := HostPort(req.URL) // then it is not sent
	if strings.Contains(req.URL.Path, auditPath) && slices.Contains(rules.GitHubHosts, hostPort) {
		return false
	}
	passes := parserFor(req.URL.EscapedPath())
	if passes == nil {
		return false
	}
	body, err := ReadBody(req)
	return err == nil && passes(body)
}

func parserFor(urlPath string) func([]byte) bool {
	if IsGraphQL(urlPath) {
		return func(body []byte) bool {
			request, err := protocol.ParseGraphQL(body)
			return err == nil && request.Operation.Operation == ast.Query
		}
	}
	for ending, passes := range postedReads {
		if strings.HasSuffix(urlPath, ending) {
			return passes
		}
	}
	return nil
}

var errTooLarge = fmt.Errorf("its body is larger than the %d MiB that efr reads", maxReadBody>>20)

// ReadBody returns a request's body, unpacked, and leaves the request as it was for the server.
func ReadBody(req *http.Request) ([]byte, error) {
	if req.Body == nil {
		return nil, nil
	}
	stream := req.Body
	raw, err := readAtMost(stream)
	if err != nil {
		req.Body = readCloser{io.MultiReader(bytes.NewReader(raw), stream), stream}
		return nil, err
	}
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(raw)), nil }
	req.Body, _ = req.GetBody()
	switch strings.Join(req.Header.Values("Content-Encoding"), ",") {
	case "":
		return raw, nil
	case "gzip":
		unpacked, err := gzip.NewReader(bytes.NewReader(raw))
		if err != nil {
			return nil, err
		}
		return readAtMost(unpacked)
	}
	return nil, errors.New("its body is in an encoding that efr does not read")
}

func readAtMost(from io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(from, maxReadBody+1))
	if err == nil && len(data) > maxReadBody {
		err = errTooLarge
	}
	return data, err
}

type readCloser struct {
	io.Reader
	io.Closer
}
