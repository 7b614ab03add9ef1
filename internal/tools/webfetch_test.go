package tools

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/efr-dev/efr/internal/rules"
)

func prepareFetch(t *testing.T, address string) (*Prepared, error) {
	scope := &Scope{Policy: rules.Policy{Places: rules.NewPlaces(rules.Layout{Home: t.TempDir()})}}
	return WebFetch{}.Prepare(t.Context(), scope, fmt.Appendf(nil, `{"url":%q}`, address))
}

func TestWebFetchReadsTheHost(t *testing.T) {
	for address, want := range map[string]string{
		"https://Docs.Example.org./a?b":          "docs.example.org:443",
		"\thttp://[::1]:8080/\n":                 "[::1]:8080",
		"https://bücher.example":                 "xn--bcher-kva.example:443",
		"https://good.example@other.example/":    "sends no login",
		"file:///etc/passwd":                     "starts with https://",
		"example.org/page":                       "starts with https://",
		"ftp://example.org/":                     "use http or https",
		"http://2130706433/":                     "neither a host name nor an address",
		"https://a/" + strings.Repeat("x", 9000): "the limit is 8192",
	} {
		call, err := prepareFetch(t, address)
		got := fmt.Sprint(err)
		if err == nil {
			got = call.Effects[0].Host
		}
		if !strings.Contains(got, want) {
			t.Errorf("%.50s: %s; want %s", address, got, want)
		}
	}
}

func TestWebFetch(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a refused host was reached") }))
	defer other.Close()
	mux := http.NewServeMux()
	serve := func(path, contentType, body string) {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", contentType)
			_, _ = io.WriteString(w, body)
		})
	}
	serve("/page", "text/html", "<meta charset=iso-8859-1><h1>Caf\xe9</h1><script>x()</script>")
	serve("/late", "text/html", "<script>"+strings.Repeat(" ", 2000)+"</script>Café")
	serve("/json", "application/json", `{"a":"<b>é"}`)
	serve("/image", "image/png", "\x89PNG\r\n\x1a\n\x00")
	mux.Handle("/moved", http.RedirectHandler("/json", http.StatusFound))
	mux.Handle("/away", http.RedirectHandler(other.URL, http.StatusFound))
	mux.Handle("/file", http.RedirectHandler("file:///etc/passwd", http.StatusFound))
	mux.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	mux.HandleFunc("/hang", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	mux.HandleFunc("/endless", func(w http.ResponseWriter, r *http.Request) {
		for r.Context().Err() == nil {
			_, _ = io.WriteString(w, r.URL.RawQuery+strings.Repeat("é", 5000))
		}
	})
	server := httptest.NewServer(mux)
	defer server.Close()

	for _, c := range []struct {
		path, want string
		failed     bool
	}{
		{"/page", "(200 OK)\n\n# Café", false},
		{"/late", "\n\nCafé", false},
		{"/moved", "/json (200 OK)\n\n{\"a\":\"<b>é\"}", false},
		{"/endless", "é\n[cut here", false},
		{"/endless?<html>", "é\n[cut here", false},
		{"/absent", "404 Not Found", true},
		{"/image", "image/png, not text", true},
		{"/away", "efr refused the connection to " + other.Listener.Addr().String() + ": not on the list", true},
		{"/file", "use http or https", true},
		{"/loop", "more than 10 redirects", true},
		{"/hang", "no whole answer within 50ms", true},
	} {
		permit := Permit{MaxBytes: 1001, Reach: func(_ context.Context, host string) Reach {
			return Reach{Allowed: host == server.Listener.Addr().String(), Private: true, Reason: "not on the list"}
		}}
		if c.path == "/hang" {
			permit.Timeout = 50 * time.Millisecond
		}
		call, err := prepareFetch(t, server.URL+c.path)
		if err != nil {
			t.Fatal(err)
		}
		got, err := call.Run(t.Context(), permit)
		if err != nil || !strings.Contains(got.Text, c.want) || got.Failed != c.failed || len(got.Text) > 1001 {
			t.Errorf("%s: %+v, %v; want %q", c.path, got, err, c.want)
		}
	}
}
