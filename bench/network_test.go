package bench

import (
	"crypto/rand"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"path/filepath"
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
	reportSeconds(b, home, app, "npm ci --no-audit --no-fund")
}

// BenchmarkColdInstall installs from the user's own registries with an empty cache, so the proxy opens TLS for every file.
func BenchmarkColdInstall(b *testing.B) {
	for _, c := range []struct {
		program, prepare, install string
		files                     map[string]string
	}{
		{
			"npm", "npm install --no-audit --no-fund", `npm ci --no-audit --no-fund --cache "$cache"`,
			map[string]string{"package.json": `{"dependencies": {"express": "4.21.2", "lodash": "4.17.21", "typescript": "5.6.3"}}`},
		},
		{
			"uv", "true", `uv venv -q --clear && uv pip install -q --link-mode copy --cache-dir "$cache" -r requirements.txt`,
			map[string]string{"requirements.txt": "django==5.1.4\nnumpy==2.2.1\nrequests==2.32.3\n"},
		},
		{
			"go", "go mod tidy", `GOMODCACHE="$cache" GOFLAGS=-modcacherw go mod download`,
			map[string]string{
				"go.mod":  "module app\n\ngo 1.22\n\nrequire github.com/gin-gonic/gin v1.10.0\n",
				"main.go": "package main\n\nimport _ \"github.com/gin-gonic/gin\"\n\nfunc main() {}\n",
			},
		},
	} {
		b.Run(c.program, func(b *testing.B) {
			rig.NeedSandbox(b)
			home := rig.NewHome(b)
			if c.program == "uv" {
				path, _ := rig.LookupEnv(home.Env, "PATH")
				home.Env = append(home.Env, "PATH="+path+":"+filepath.Dir(rig.Pip(b, rig.Uv, "uv")))
			} else {
				rig.NeedProgram(b, c.program)
			}
			c.files[".gitignore"] = "node_modules\n.venv\n"
			c.files["install"] = "#!/bin/sh -e\ncache=$(mktemp -d)\n" + c.install + "\nrm -r \"$cache\"\n"
			app := home.Project("app", c.files)
			home.Sh(app, c.prepare)
			reportSeconds(b, home, app, "./install")
		})
	}
}

func reportSeconds(b *testing.B, home *rig.Home, dir, line string) {
	inside, outside := insideAndOutside(b, home, dir, line, func(_ string, took time.Duration) float64 { return took.Seconds() })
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
	rand.Read(data)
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
			reportSpeed(b, home, app)
		})
	}
}

// reportSpeed compares what a project's script "get" prints, which is a speed in bytes a second.
func reportSpeed(b *testing.B, home *rig.Home, app string) {
	inside, outside := insideAndOutside(b, home, app, "./get", func(output string, _ time.Duration) float64 {
		speed, err := strconv.ParseFloat(output, 64)
		rig.Must(b, err)
		return speed / 1e6
	})
	b.ReportMetric(inside, "MB/s-proxy")
	b.ReportMetric(outside, "MB/s-direct")
	b.ReportMetric(inside/outside, "x-direct")
}

// servePrivateRegistry returns a project whose script "get" downloads from a registry that the user has a token for. The
// proxy opens TLS there, adds the token, and searches the answer for an echo of it.
func servePrivateRegistry(b *testing.B, handler http.Handler) (*rig.Home, string) {
	mux := http.NewServeMux()
	mux.Handle("/file", handler)
	server := httptest.NewUnstartedServer(mux)
	server.EnableHTTP2 = true
	server.StartTLS()
	home, app := serveAllowed(b, server, false, "-o /dev/null -w '%{speed_download}' "+server.URL+"/file?size=$1")
	home.Config("")
	home.Write("registry.pem", rig.PEM(server.Certificate().Raw))
	home.Write(".npmrc", fmt.Sprintf("registry=%s/\ncafile=%s\n//%s/:_authToken=made-up-registry-token\n", server.URL, home.Path("registry.pem"), server.Listener.Addr()))
	return home, app
}

// BenchmarkOpenedDownload is a download whose TLS the proxy opens, paced to 1 Gbit/s and with no limit.
func BenchmarkOpenedDownload(b *testing.B) {
	for name, rate := range map[string]float64{"link": 1e9 / 8, "unpaced": math.MaxFloat64} {
		b.Run(name, func(b *testing.B) {
			home, app := servePrivateRegistry(b, serveNoise(128<<20, rate))
			reportSpeed(b, home, app)
		})
	}
}

// BenchmarkDownloadMemory measures the peak of efrd's memory after it has opened a download of 64 MiB, and one of 2 GiB.
func BenchmarkDownloadMemory(b *testing.B) {
	home, app := servePrivateRegistry(b, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.FormValue("size"))
		serveNoise(size, math.MaxFloat64)(w, r)
	}))
	peakAfter := func(size int) float64 {
		home.MustEfr(app, "run", "--mode", "auto", "--", fmt.Sprint("./get ", size))
		return statusField(b, statusFile(b, home), "VmHWM") / 1024
	}
	for b.Loop() {
		b.ReportMetric(peakAfter(64<<20), "MiB-small")
		b.ReportMetric(peakAfter(2<<30), "MiB-large")
	}
	b.ReportMetric(0, "ns/op")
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
