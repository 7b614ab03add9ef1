package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
	"golang.org/x/net/idna"

	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/proxy"
	"github.com/efr-dev/efr/internal/proxy/trust"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/spawn"
	"github.com/efr-dev/efr/internal/tools/readable"
)

const (
	fetchTimeout = time.Minute
	// maxFetchURL also bounds what a request can carry away.
	maxFetchURL = 8 << 10
	// maxFetchPage is far above maxFetchText, since a page is mostly markup.
	maxFetchPage = 5 << 20
	maxFetchText = 64 << 10
	fetchCut     = "\n[cut here; to read it all, save it with curl in the shell]"
)

// WebFetch is the web_fetch tool. It sends a GET with no cookie and no login.
type WebFetch struct{}

// Spec describes the tool to the model.
func (WebFetch) Spec() model.Tool {
	return model.Tool{
		Name:        "web_fetch",
		Description: "Fetch an http or https address and return it as text; HTML is reduced to its readable content. To save a file, use curl in the shell.",
		Schema:      json.RawMessage(`{"type":"object","properties":{"url":{"type":"string"}},"required":["url"]}`),
	}
}

// Prepare reads the address.
func (WebFetch) Prepare(_ context.Context, scope *Scope, input []byte) (*Prepared, error) {
	var in struct {
		URL string `json:"url"`
	}
	if err := readFields(input, &in, "url"); err != nil {
		return nil, err
	}
	address, hostPort, err := readAddress(in.URL)
	if err != nil {
		return nil, err
	}
	return &Prepared{
		Summary: address.String(),
		Effects: []rules.Effect{{Kind: rules.Connect, Source: rules.FromWebTool, Part: hostPort, Host: hostPort}},
		Run: func(ctx context.Context, permit Permit) (Result, error) {
			return fetch(ctx, scope, permit, address), nil
		},
	}, nil
}

func readAddress(text string) (address *url.URL, hostPort string, err error) {
	if len(text) > maxFetchURL {
		return nil, "", fmt.Errorf("url has %d bytes, and the limit is %d", len(text), maxFetchURL)
	}
	if address, err = url.Parse(strings.TrimSpace(text)); err != nil {
		return nil, "", err
	}
	if address.Host == "" {
		return nil, "", fmt.Errorf("url is %q; give a whole address that starts with https:// or http://", text)
	}
	// "https://trusted.example@other.example" would mislead whoever is asked.
	if address.User != nil {
		return nil, "", errors.New("url has a user name before its host; web_fetch sends no login")
	}
	if name, err := idna.Lookup.ToASCII(address.Hostname()); err == nil {
		address.Host = strings.TrimSuffix(net.JoinHostPort(name, address.Port()), ":")
	}
	hostPort, err = proxy.HostPort(address)
	return address, hostPort, err
}

func fetch(ctx context.Context, scope *Scope, permit Permit, address *url.URL) Result {
	limit := cmp.Or(permit.Timeout, fetchTimeout)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	clock := time.AfterFunc(limit, func() { cancel(fmt.Errorf("no whole answer within %s", limit)) })
	defer clock.Stop()

	decide := func(ctx context.Context, hostPort string) proxy.Verdict {
		// The time that a question waits is not the server's.
		clock.Stop()
		defer clock.Reset(limit)
		return proxy.Verdict(permit.Reach(ctx, hostPort))
	}
	roots := trust.UsersRoots(scope.Env, nil, spawn.In(scope.Policy.Places).Writable)
	gateway := proxy.NewGateway(proxy.Policy{Decide: decide, Env: scope.Env, Deny: scope.Policy.Network.Deny, TLS: roots.TLS})
	defer gateway.Close()

	req := &http.Request{Method: http.MethodGet, URL: address, Header: http.Header{
		"User-Agent": {"efr"},
		"Accept":     {"text/markdown, text/html;q=0.9, */*;q=0.8"},
	}}
	resp, err := (&http.Client{Transport: gateway, CheckRedirect: checkRedirect}).Do(req.WithContext(ctx))
	if err != nil {
		return failedWith(cmp.Or(context.Cause(ctx), err))
	}
	defer resp.Body.Close()
	heading := fmt.Sprintf("%.300s (%.50s)", resp.Request.URL, resp.Status)
	room := int(cmp.Or(permit.MaxBytes, maxFetchText)) - len(heading+"\n\n"+fetchCut)
	text, err := pageText(resp, max(room, 0))
	if err != nil {
		return failedWith(fmt.Errorf("%s: %w", heading, cmp.Or(context.Cause(ctx), err)))
	}
	return Result{Text: heading + "\n\n" + text, Failed: resp.StatusCode >= http.StatusBadRequest}
}

// checkRedirect leaves the host to the gateway. It keeps one site from learning the address at another.
func checkRedirect(req *http.Request, via []*http.Request) error {
	const maxRedirects = 10
	if len(via) > maxRedirects {
		return fmt.Errorf("more than %d redirects", maxRedirects)
	}
	req.Header.Del("Referer")
	return nil
}

func pageText(resp *http.Response, limit int) (string, error) {
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxFetchPage))
	if err != nil {
		return "", err
	}
	sniffed := http.DetectContentType(body)
	contentType := cmp.Or(resp.Header.Get("Content-Type"), sniffed)
	media, _, _ := mime.ParseMediaType(contentType)
	if !strings.HasPrefix(media, "text/") && !strings.HasPrefix(sniffed, "text/") {
		return "", fmt.Errorf("it is %s, not text; to save it, use curl in the shell", media)
	}
	// The library guesses from the first kilobyte, and takes a UTF-8 page with a plain start for Latin-1.
	text := string(body)
	if encoding, _, declared := charset.DetermineEncoding(body, contentType); declared || !utf8.Valid(body) {
		text, err = encoding.NewDecoder().String(text)
	}
	if err == nil && (media == "text/html" || media == "application/xhtml+xml") {
		text, err = readable.Text(strings.NewReader(text), resp.Request.URL)
	}
	if len(text) > limit || len(body) == maxFetchPage {
		text = strings.ToValidUTF8(text[:min(limit, len(text))], "") + fetchCut
	}
	return text, err
}
