package mcptools

import (
	"fmt"
	"maps"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/proxy"
)

// overHTTP reaches a server with the headers of its table. Unless those hold a login, oauth provides one.
func overHTTP(table config.MCPServer, route proxy.Route, oauth auth.OAuthHandler) (*mcp.StreamableClientTransport, error) {
	expanded, err := table.Headers.Expand(getenv(route.Env))
	if err != nil {
		return nil, err
	}
	headers := http.Header{}
	for name, value := range expanded {
		headers.Set(name, value)
	}
	if table.TokenEnv != "" {
		token := getenv(route.Env)(table.TokenEnv)
		if token == "" {
			return nil, fmt.Errorf("%s, its token_env, is not set in this terminal", table.TokenEnv)
		}
		headers.Set("Authorization", "Bearer "+token)
	}
	if headers.Get("Authorization") != "" {
		oauth = nil
	}
	return &mcp.StreamableClientTransport{
		Endpoint:             table.URL,
		HTTPClient:           &http.Client{Transport: boundedHTTP{route, headers}},
		OAuthHandler:         oauth,
		MaxRetries:           -1,
		DisableStandaloneSSE: true,
	}, nil
}

// boundedHTTP adds headers and bounds each response. The SDK follows no redirect to another origin.
type boundedHTTP struct {
	route   proxy.Route
	headers http.Header
}

func (b boundedHTTP) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	maps.Copy(req.Header, b.headers)
	resp, err := b.route.Transport().RoundTrip(req)
	if advice := b.route.Advice(err); advice != "" {
		return nil, fmt.Errorf("%w; %s", err, advice)
	}
	if err == nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxMessage)
	}
	return resp, err
}
