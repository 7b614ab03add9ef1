package proxy

import (
	"fmt"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

func getenv(env []string, name string) string {
	value, _ := rules.LookupEnv(env, name)
	return value
}

// Loopback is the sandbox's own, so it must not go through the proxy.
const (
	noProxy     = "localhost,127.0.0.1,::1,0.0.0.0"
	javaNoProxy = "localhost|127.*|[::1]|0.0.0.0"
)

// proxyVariables point at a proxy. The tools' own names are set too because they beat a proxy in a
// tool's config file, which the sandbox could not reach.
var proxyVariables = []string{
	"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy",
	"npm_config_proxy", "npm_config_https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY", "CARGO_HTTP_PROXY",
}

// variables tell each tool the way to a proxy on a loopback port. They keep the user's own JVM options.
func variables(port int, javaOptions string) []string {
	env := []string{"NO_PROXY=" + noProxy, "no_proxy=" + noProxy, "npm_config_noproxy=" + noProxy, "NODE_USE_ENV_PROXY=1"}
	for _, name := range proxyVariables {
		env = append(env, fmt.Sprintf("%s=http://127.0.0.1:%d", name, port))
	}
	ours := fmt.Sprintf("-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort=%[1]d -Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort=%[1]d"+
		" -Dhttp.nonProxyHosts=%[2]s", port, javaNoProxy) +
		// Maven 3.9 and 4 ignore the JVM's proxy unless they are told otherwise.
		" -Daether.connector.http.useSystemProperties=true -Daether.transport.apache.useSystemProperties=true"
	// An earlier call may have handed its environment on.
	theirs := strings.TrimSpace(strings.ReplaceAll(javaOptions, ours, ""))
	return append(env, "JAVA_TOOL_OPTIONS="+strings.TrimSpace(theirs+" "+ours))
}
