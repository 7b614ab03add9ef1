package registry

import (
	"context"
	"encoding/json"
	"html"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"github.com/efr-dev/efr/internal/catalog"
	"github.com/efr-dev/efr/internal/proxy"
	"github.com/efr-dev/efr/internal/safepath"
)

// manager is how one package manager is asked. No host is written here: defaults come from the tool.
type manager struct {
	catalog.Tool
	// ask returns a text whose addresses are all registries.
	ask func(context.Context, *probe) string
	// sample returns the address of one well-known package's file in a registry, or nil.
	sample func(context.Context, *visit, *url.URL) *url.URL
}

var managers = []manager{
	// Only large modules are served from another host.
	{catalog.Named("go"), askGo, fixedSample("github.com/klauspost/compress/@v/v1.17.0.zip")},
	{catalog.Named("npm"), askNpm, npmSample},
	{catalog.Named("pnpm"), askPnpm, npmSample},
	{catalog.Named("yarn"), askYarn, npmSample},
	{catalog.Named("pip"), askPip, pythonSample},
	{catalog.Named("uv"), askUv, pythonSample},
	{catalog.Named("cargo"), askCargo, cargoSample},
	{catalog.Named("mvn"), askMaven, fixedSample("junit/junit/4.13.2/junit-4.13.2.jar")},
	{catalog.Named("conda"), askConda, fixedSample("repodata.json")},
	{catalog.Named("micromamba"), askMicromamba, fixedSample("noarch/repodata.json")},
}

// configs lists the files that hold its set-up.
func (m *manager) configs() []string { return slices.Concat(m.AllSettings(), m.Registry.Files) }

// isRunBy reports whether a program downloads from this manager's registries.
func (m *manager) isRunBy(program string) bool {
	return program == m.Registry.Asked || slices.Contains(m.Programs, program) || slices.Contains(m.Registry.Helpers, program)
}

func (m *manager) readsVariable(entry string) bool {
	return slices.ContainsFunc(m.Registry.Variables, func(start string) bool {
		return len(entry) >= len(start) && strings.EqualFold(entry[:len(start)], start)
	})
}

// Each pattern's first group holds the addresses; the rest of the output may mention others.
var (
	bareURL      = regexp.MustCompile(`(?m)^(https?://\S+)\s*$`)
	npmSetting   = regexp.MustCompile(`(?m)^\W*(?:[^\s:]+:)?registry['"]?\s*[:=]\s*(.*)`)
	pipDefault   = regexp.MustCompile(`--index-url <[^(]*\(default\s+([^)]*)`)
	pipSetting   = regexp.MustCompile(`(?m)^\S*(?:index-url|find-links)=(.*)`)
	uvOption     = regexp.MustCompile(`(?m)^--(?:index-url|extra-index-url|find-links) (.*)`)
	mavenOffline = regexp.MustCompile(`Cannot access \S+ \(([^)]*)\) in offline mode`)
	npmTarball   = regexp.MustCompile(`"tarball"\s*:\s*"([^"]+)"`)
	pythonFile   = regexp.MustCompile(`(?:href=|"url"\s*:\s*)["']([^"']+\.(?:whl|tar\.gz))[#"'?]`)
	cargoFiles   = regexp.MustCompile(`"dl"\s*:\s*"([^"]+)"`)
)

func matches(pattern *regexp.Regexp, text string) string {
	var found strings.Builder
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found.WriteString(match[1] + "\n")
	}
	return found.String()
}

// askGo adds the checksum database, which go reaches by itself when the proxy does not mirror it.
// That setting is a name, a name with a key, or those followed by an address.
func askGo(ctx context.Context, p *probe) string {
	proxies, sums, _ := strings.Cut(p.run(ctx, "env", "GOPROXY", "GOSUMDB"), "\n")
	entries := strings.FieldsFunc(proxies, func(r rune) bool { return r == ',' || r == '|' })
	if words := strings.Fields(sums); len(words) > 0 {
		name, _, _ := strings.Cut(words[len(words)-1], "+")
		entries = append(entries, name)
	}
	for i, entry := range entries {
		// As go reads it: "direct" and "off" are no hosts, and a scheme may be left out.
		if strings.ContainsAny(entry, ".:") && !strings.Contains(entry, "://") && !strings.Contains(entry, " ") {
			entries[i] = "https://" + entry
		}
	}
	return matches(bareURL, strings.Join(entries, "\n"))
}

func askNpm(ctx context.Context, p *probe) string {
	return matches(npmSetting, p.run(ctx, "config", "list", "--json", "--logs-max=0", "--no-update-notifier"))
}

func askPnpm(ctx context.Context, p *probe) string {
	return matches(bareURL, p.run(ctx, "config", "get", "registry")) + matches(npmSetting, p.run(ctx, "config", "list"))
}

func askUv(ctx context.Context, p *probe) string {
	return matches(uvOption, p.run(ctx, "pip", "compile", "-", "--offline", "--no-cache", "--emit-index-url", "--emit-find-links"))
}

func askYarn(ctx context.Context, p *probe) string {
	if classic := matches(npmSetting, p.run(ctx, "config", "list")); classic != "" {
		return classic
	}
	return matches(bareURL, p.run(ctx, "config", "get", "npmRegistryServer")) + p.run(ctx, "config", "get", "npmScopes", "--json")
}

// runPip falls back on the pip that venv installs, which is all that some systems have.
const runPip = `
import glob, importlib.util, runpy, sys
if not importlib.util.find_spec("pip"):
    import ensurepip
    for folder in ensurepip.__path__[0] + "/_bundled", "/usr/share/python-wheels":
        sys.path += glob.glob(folder + "/pip-*.whl")
runpy.run_module("pip", run_name="__main__")
`

func askPip(ctx context.Context, p *probe) string {
	return matches(pipDefault, p.run(ctx, "-c", runPip, "install", "--help")) +
		matches(pipSetting, p.run(ctx, "-c", runPip, "config", "list"))
}

// decodeJSON reads the object in what a program has printed, perhaps among warnings.
func decodeJSON[T any](output string) (value T) {
	_ = json.NewDecoder(strings.NewReader(output[max(0, strings.IndexByte(output, '{')):])).Decode(&value) // then it names nothing
	return value
}

func askConda(ctx context.Context, p *probe) string {
	return strings.Join(decodeJSON[struct{ Channels []string }](p.run(ctx, "info", "--json")).Channels, "\n")
}

// askMicromamba spells the channels out, since it prints them as the user has named them.
func askMicromamba(ctx context.Context, p *probe) string {
	config := decodeJSON[struct {
		Channels []string `json:"channels"`
		Alias    string   `json:"channel_alias"`
		Defaults []string `json:"default_channels"`
	}](p.run(ctx, "config", "list", "--all", "--json"))
	var addresses []string
	for _, channel := range config.Channels {
		switch {
		case channel == "defaults":
			addresses = append(addresses, config.Defaults...)
		case strings.Contains(channel, "://"):
			addresses = append(addresses, channel)
		default:
			addresses = append(addresses, strings.TrimSuffix(config.Alias, "/")+"/"+channel)
		}
	}
	return strings.Join(addresses, "\n")
}

// askMaven has Maven miss a file while offline. Its error names the repository after mirrors.
func askMaven(ctx context.Context, p *probe) string {
	p.write("pom.xml", `<project><modelVersion>4.0.0</modelVersion><artifactId>ask</artifactId>
<parent><groupId>efr</groupId><artifactId>absent</artifactId><version>1</version><relativePath/></parent></project>`)
	p.env = append(p.env, "MAVEN_OPTS="+getenv(p.env, "MAVEN_OPTS")+" -XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
	return matches(mavenOffline, p.run(ctx, "--batch-mode", "--offline", "--quiet", "-Dmaven.repo.local="+filepath.Join(p.dir, "repository"), "validate"))
}

// askCargo reads mirrors from cargo's config, which no stable command prints, and finds the default by
// watching where cargo tries to connect.
func askCargo(ctx context.Context, p *probe) string {
	var found []string
	for _, pattern := range p.manager.configs() {
		var config struct {
			Source     map[string]struct{ Registry string }
			Registries map[string]struct{ Index string }
		}
		text, _ := safepath.Read(p.setup.expand(pattern), maxSettings) // then it names none
		_ = toml.Unmarshal([]byte(text), &config)                      // cargo refuses it too
		for _, source := range config.Source {
			found = append(found, source.Registry)
		}
		for _, registry := range config.Registries {
			found = append(found, registry.Index)
		}
	}
	for _, entry := range p.env {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "CARGO_REGISTRIES_") && strings.HasSuffix(name, "_INDEX") {
			found = append(found, value)
		}
	}
	p.write("lib.rs", "")
	p.write("Cargo.toml", "workspace = {}\npackage = { name = 'ask', version = '0.0.0' }\nlib = { path = 'lib.rs' }\ndependencies = { itoa = '1' }\n")
	p.env = append(p.env, "CARGO_NET_RETRY=0", "CARGO_NET_OFFLINE=false")
	for _, hostPort := range p.watch(ctx, "generate-lockfile") {
		if !slices.Contains(hostsOf(urlsIn(strings.Join(found, "\n"))), hostPort) {
			found = append(found, "https://"+hostPort+"/")
		}
	}
	return strings.Join(found, "\n")
}

// watch runs the program behind a proxy that refuses all, and returns the hosts that it asked for.
func (p *probe) watch(ctx context.Context, args ...string) []string {
	server := proxy.NewServer(func(int) (net.Listener, error) { return new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0") })
	defer server.Close()
	var mu sync.Mutex
	var hosts []string
	call, err := server.Begin(proxy.Options{Policy: proxy.Policy{Decide: func(_ context.Context, hostPort string) proxy.Verdict {
		mu.Lock()
		defer mu.Unlock()
		hosts = append(hosts, hostPort)
		return proxy.Verdict{}
	}}})
	if err != nil {
		return nil
	}
	p.env = append(p.env, call.Env(p.env)...)
	p.run(ctx, args...)
	mu.Lock()
	defer mu.Unlock()
	return slices.Clone(hosts)
}

func fixedSample(path string) func(context.Context, *visit, *url.URL) *url.URL {
	return func(_ context.Context, _ *visit, registry *url.URL) *url.URL { return registry.JoinPath(path) }
}

func npmSample(ctx context.Context, v *visit, registry *url.URL) *url.URL {
	return v.link(ctx, registry.JoinPath("is-number"), npmTarball, html.UnescapeString)
}

func pythonSample(ctx context.Context, v *visit, registry *url.URL) *url.URL {
	return v.link(ctx, registry.JoinPath("six/"), pythonFile, html.UnescapeString)
}

func cargoSample(ctx context.Context, v *visit, registry *url.URL) *url.URL {
	return v.link(ctx, registry.JoinPath("config.json"), cargoFiles, func(template string) string {
		if !strings.Contains(template, "{") {
			template += "/{crate}/{version}/download"
		}
		return strings.NewReplacer("{crate}", "itoa", "{version}", "1.0.0", "{prefix}", "it/oa", "{lowerprefix}", "it/oa").Replace(template)
	})
}

// link returns the first address on a page that matches a pattern, or nil.
func (v *visit) link(ctx context.Context, page *url.URL, pattern *regexp.Regexp, fill func(string) string) *url.URL {
	body, base := v.request(ctx, http.MethodGet, page)
	match := pattern.FindSubmatch(body)
	if match == nil {
		return nil
	}
	link, _ := base.Parse(fill(string(match[1])))
	return link
}
