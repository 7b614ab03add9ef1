package redact

import (
	"strings"
	"testing"
)

func TestAPasswordInATypedLineIsHidden(t *testing.T) {
	for _, line := range []string{
		"mysql -uroot -phunter2 shop", "curl -su bob:hunter2 https://example.org", "curl --user='bob:hunter2' x", "sshpass -p hunter2 ssh host",
		"docker login -u bob -p hunter2", "redis-cli -a hunter2 ping", "PGPASSWORD=hunter2 psql", `export API_TOKEN="two hunter2"`,
		"set -gx DB_PASSWORD hunter2", "tool -v --password 'a hunter2'", "tool --api-key=hunter2",
	} {
		if got := CommandLine(line); strings.Contains(got, "hunter2") || strings.Count(got, HiddenMark) != 1 {
			t.Errorf("%s: got %s", line, got)
		}
	}
}

func TestAnOrdinaryTypedLineStaysWhole(t *testing.T) {
	for _, line := range []string{
		"mkdir -p a/b", "mysql -u root -p shop", "mysql shop; cp -pr a b", "docker run -p 80:80 -u 1000:1000 web", "sort --key 2", "CC=clang make",
		"docker login --password-stdin host", "tool --token --verbose", `tool --token "$TOKEN"`, "TOKEN=$(cat file) make", "curl -u bob https://example.org",
		"tool --password-file=secret.txt",
	} {
		if got := CommandLine(line); got != line {
			t.Errorf("%s: got %s", line, got)
		}
	}
}
