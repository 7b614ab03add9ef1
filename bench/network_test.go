package bench

import (
	"crypto/rand"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/efr-dev/efr/e2e/rig"
)

// insideAndOutside runs a line in turn in auto and as the user. It returns the median of each, of a
// measure that is taken from the line's output and the time it took.
func insideAndOutside(b *testing.B, home *rig.Home, dir, line string, measure func(string, time.Duration) float64) (inside, outside float64) {
	run := func(sandboxed bool) float64 {
		start := time.Now()
		if sandboxed {
			return measure(home.MustEfr(dir, "run", "--mode", "auto", "--", line), time.Since(start))
		}
		return measure(home.Sh(dir, line), time.Since(start))
	}
	run(false)
	run(true)
	var in, out []float64
	for b.Loop() {
		// A median needs more than the one round that a slow line would get.
		for range rounds {
			in, out = append(in, run(true)), append(out, run(false))
		}
	}
	b.ReportMetric(0, "ns/op")
	return median(in), median(out)
}

func BenchmarkWarmNpmCi(b *testing.B) { onEachKernel(b, warmNpmCi) }

func warmNpmCi(b *testing.B, home *rig.Home) {
	rig.NeedSandbox(b)
	rig.NeedProgram(b, "npm")
	app := home.Project("app", map[string]string{
		".gitignore":   "node_modules\n",
		"package.json": `{"dependencies": {"express": "4.21.2", "lodash": "4.17.21", "typescript": "5.6.3"}}`,
	})
	home.Sh(app, "npm install --no-audit --no-fund")
	inside, outside := insideAndOutside(b, home, app, "npm ci --no-audit --no-fund",
		func(_ string, took time.Duration) float64 { return took.Seconds() })
	b.ReportMetric(inside, "s-auto")
	b.ReportMetric(outside, "s-outside")
	b.ReportMetric(inside/outside, "x-outside")
}

// serveAllowed returns a project that may reach a server, and a script for it. The script's curl uses
// the proxy for loopback too, where there is one, unless it is to go through the forwarded port.
func serveAllowed(b *testing.B, server *httptest.Server, forwarded bool, options string) (*rig.Home, string) {
	rig.NeedSandbox(b)
	rig.NeedProgram(b, "curl")
	b.Cleanup(server.Close)
	home := rig.NewHome(b)
	home.Config(fmt.Sprintf("[network]\nallow = [%q]\n", server.Listener.Addr()))
	home.Env = append(home.Env, "http_proxy=", "https_proxy=", "HTTPS_PROXY=", "all_proxy=", "ALL_PROXY=")
	if !forwarded {
		options = "--noproxy '' " + options
	}
	return home, home.Project("app", map[string]string{"get": "#!/bin/sh\nexec curl -sSfk " + options + "\n"})
}

// serveNoise sends some random bytes, at no more than a rate in bytes a second.
func serveNoise(size int, rate float64) http.HandlerFunc {
	const piece = 1 << 20
	data := make([]byte, piece)
	rand.Read(data) // a search for a token would race through zeros
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(size))
		start := time.Now()
		for sent := 0.0; sent < float64(size); sent += piece {
			time.Sleep(time.Duration(sent/rate*float64(time.Second)) - time.Since(start))
			_, _ = w.Write(data)
		}
	}
}

// BenchmarkDownload fetches from a server on loopback: as fast as a 2.5 Gbit/s link, and with no limit,
// where the client, the server and the proxy compete for the processors.
func BenchmarkDownload(b *testing.B) {
	const link, unlimited = 2.5e9 / 8, math.MaxFloat64
	for _, way := range []struct {
		name      string
		start     func(http.Handler) *httptest.Server
		forwarded bool
		rate      float64
	}{
		{"https-link", httptest.NewTLSServer, false, link},
		{"http-link", httptest.NewServer, false, link},
		{"https", httptest.NewTLSServer, false, unlimited},
		{"http", httptest.NewServer, false, unlimited},
		{"forward", httptest.NewServer, true, unlimited},
	} {
		b.Run(way.name, func(b *testing.B) {
			server := way.start(serveNoise(512<<20, way.rate))
			home, app := serveAllowed(b, server, way.forwarded, "-o /dev/null -w '%{speed_download}' "+server.URL)
			inside, outside := insideAndOutside(b, home, app, "./get", func(output string, _ time.Duration) float64 {
				speed, err := strconv.ParseFloat(output, 64)
				rig.Must(b, err)
				return speed / 1e6
			})
			b.ReportMetric(inside, "MB/s-proxy")
			b.ReportMetric(outside, "MB/s-direct")
			b.ReportMetric(inside/outside, "x-direct")
		})
	}
}

// BenchmarkParallelConnections gets no answer before all its connections are open at once.
func BenchmarkParallelConnections(b *testing.B) {
	const count = 200
	var mu sync.Mutex
	open, all := 0, make(chan struct{})
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		round := all
		open++
		if open%count == 0 {
			close(all)
			all = make(chan struct{})
		}
		mu.Unlock()
		select {
		case <-round:
			fmt.Fprintln(w, "held")
		case <-r.Context().Done():
		}
	}))
	home, app := serveAllowed(b, server, false,
		fmt.Sprintf("--max-time 120 --parallel --parallel-immediate --parallel-max %d '%s/[1-%[1]d]'", count, server.URL))
	inside, outside := insideAndOutside(b, home, app, "./get", func(output string, took time.Duration) float64 {
		if held := strings.Count(output, "held"); held != count {
			b.Fatalf("%d of %d connections held", held, count)
		}
		return took.Seconds()
	})
	b.ReportMetric(count, "connections")
	b.ReportMetric(inside/outside, "x-direct")
}
