package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/efr-dev/efr/e2e/rig"
)

// BenchmarkColdInstall installs from the real registries into an empty cache. In auto the proxy opens TLS for each.
func BenchmarkColdInstall(b *testing.B) {
	for _, c := range []struct {
		program, prepare, line string
		files                  map[string]string
	}{
		{
			program: "npm", prepare: "npm install --no-audit --no-fund", line: `npm ci --no-audit --no-fund --cache "$cold"`,
			files: map[string]string{"package.json": `{"dependencies": {"express": "4.21.2", "lodash": "4.17.21", "typescript": "5.6.3"}}`},
		},
		{program: "uv", line: `uv pip install -q --cache-dir "$cold/cache" --target "$cold/lib" django==5.1.4 requests==2.32.3 pytest==8.3.4 numpy==2.2.1`},
		{
			program: "go", prepare: "go mod tidy", line: `GOMODCACHE=$cold go mod download -modcacherw`,
			files: map[string]string{
				"go.mod":  "module app\n\ngo 1.22\n\nrequire google.golang.org/grpc v1.68.1\n",
				"main.go": "package main\n\nimport _ \"google.golang.org/grpc\"\n",
			},
		},
	} {
		b.Run(c.program, func(b *testing.B) {
			rig.NeedSandbox(b)
			home := rig.NewHome(b)
			if c.program == "uv" {
				path, _ := rig.LookupEnv(home.Env, "PATH")
				home.Env = append(home.Env, "PATH="+filepath.Dir(rig.Pip(b, rig.Uv, "uv"))+":"+path)
			}
			app := home.Project("app", c.files)
			home.Write("app/.gitignore", "node_modules\n")
			home.Write("app/install", "#!/bin/sh -e\ncold=$(mktemp -d)\n"+c.line+"\nrm -rf \"$cold\"\n")
			home.Sh(app, c.prepare)
			inside, outside := insideAndOutside(b, home, app, "./install", func(_ string, took time.Duration) float64 { return took.Seconds() })
			b.ReportMetric(inside, "s-auto")
			b.ReportMetric(outside, "s-outside")
			b.ReportMetric(inside/outside, "x-outside")
		})
	}
}

// servePrivately returns a project with a script that reads from a private registry. That is the proxy's longest
// road: it opens TLS, adds the token and searches the answer for it.
func servePrivately(b *testing.B, handler http.Handler) (*rig.Home, string) {
	rig.NeedSandbox(b)
	rig.NeedProgram(b, "curl")
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = true
	server.StartTLS()
	b.Cleanup(server.Close)
	home := rig.NewHome(b)
	// curl takes some 40 ms to read a whole bundle, so it must have one outside too.
	system, _ := os.ReadFile("/etc/ssl/certs/ca-certificates.crt") // other distributions are measured less fairly
	home.Write("server.pem", string(system)+rig.PEM(server.Certificate().Raw))
	home.Write(".npmrc", strings.TrimPrefix(server.URL, "https:")+"/:_authToken=made-up-registry-token\n")
	home.Env = append(home.Env, "CURL_CA_BUNDLE="+home.Path("server.pem"))
	script := fmt.Sprintf("#!/bin/sh\nexec curl -sSf -o /dev/null -w '%%{speed_download}' %s/$1\n", server.URL)
	return home, home.Project("app", map[string]string{"get": script})
}

func BenchmarkOpenedDownload(b *testing.B) {
	const gigabit = 1e9 / 8
	home, app := servePrivately(b, serveNoise(128<<20, gigabit))
	inside, outside := insideAndOutside(b, home, app, "./get", func(output string, _ time.Duration) float64 {
		speed, err := strconv.ParseFloat(output, 64)
		rig.Must(b, err)
		return speed / 1e6
	})
	b.ReportMetric(inside, "MB/s-proxy")
	b.ReportMetric(outside, "MB/s-direct")
	b.ReportMetric(inside/outside, "x-direct")
}

// BenchmarkOpenedDownloadMemory measures efrd's peak memory after a download of 128 MiB, and after one of 2 GiB.
func BenchmarkOpenedDownloadMemory(b *testing.B) {
	home, app := servePrivately(b, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mebibytes, _ := strconv.Atoi(r.URL.Path[1:])
		piece := make([]byte, 1<<20)
		for range mebibytes {
			_, _ = w.Write(piece)
		}
	}))
	peakAfter := func(line string) float64 {
		home.MustEfr(app, "run", "--mode", "auto", "--", line)
		return statusField(b, statusFile(b, home), "VmHWM") / 1024
	}
	for b.Loop() {
		b.ReportMetric(peakAfter("./get 128"), "MiB-after-128MiB")
		b.ReportMetric(peakAfter("./get 2048"), "MiB-after-2GiB")
	}
	b.ReportMetric(0, "ns/op")
}
