package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func projectWith(t *testing.T, servers string) string {
	root := t.TempDir()
	check(t, os.WriteFile(filepath.Join(root, ProjectServersFile), []byte("\uFEFF{\"mcpServers\":\r\n"+servers+"}"), 0o644))
	return root
}

func TestEachProjectGetsTheServerThatItNames(t *testing.T) {
	paths := Paths{Home: t.TempDir(), Config: t.TempDir()}
	const docs = `{"my.docs": {"command": "npx", "args": ["docs"], "env": {"KEY": "${KEY}"}}}`
	first, same := projectWith(t, docs), projectWith(t, docs)
	other := projectWith(t, `{"my.docs": {"type": "http", "url": "https://docs.example.org/mcp", "headers": {"X-Org": "a"}}}`)
	for _, root := range []string{first, same, other} {
		servers := must(must(Load(paths)).NewProjectServers(paths, root))
		if len(servers) != 1 || servers[0].Unfit != nil {
			t.Fatalf("%s has the servers %+v", root, servers)
		}
		check(t, Apply(paths, servers[0].Edit()))
		if left := must(must(Load(paths)).NewProjectServers(paths, root)); len(left) != 0 {
			t.Errorf("%s still lacks %+v", root, left)
		}
	}
	cfg := must(Load(paths))
	shared, second := cfg.MCP["my-docs"], cfg.MCP["my-docs-2"]
	if !slices.Equal(shared.Projects, []string{first, same}) || shared.Env["KEY"] != "${KEY}" || second.Headers["X-Org"] != "a" {
		t.Errorf("the config is\n%s", must(cfg.Get("mcp")))
	}
	if shared.Serves(paths, other) || shared.Serves(paths, "") || !second.Serves(paths, other) {
		t.Error("a server reaches beyond its projects")
	}
}

func TestACopiedProgramStartsAtHomeAndIsToldTheProject(t *testing.T) {
	root := projectWith(t, `{"files": {"command": "npx", "args": ["-y", "@scope/files.js", "."]}}`)
	server := must(Default().NewProjectServers(Paths{}, root))[0]
	if server.Unfit != nil || !server.Table.StartAtHome || server.Table.Command[3] != root {
		t.Errorf("got %+v", server)
	}
}

func TestServersThatAreNotCopied(t *testing.T) {
	for entry, why := range map[string]string{
		`{"command": "node", "args": ["server.js"]}`:            "which the agent can rewrite",
		`{"command": "./server.js"}`:                            "which the agent can rewrite",
		`{"command": "node", "args": ["build/not-yet.js"]}`:     "which the agent can rewrite",
		`{"command": "node", "args": ["ROOT/build/not-yet"]}`:   "which the agent can rewrite",
		`{"command": "node", "args": ["."]}`:                    "which the agent can rewrite",
		`{"command": "npx", "args": ["-y", "."]}`:               "which the agent can rewrite",
		`{"command": "uvx", "args": ["--from", ".", "x"]}`:      "which the agent can rewrite",
		`{"command": "npm", "args": ["run", "mcp"]}`:            "which the agent can rewrite",
		`{"command": "sh", "args": ["-c", "cd ROOT && serve"]}`: "which the agent can rewrite",
		`{"command": "x", "env": {"PYTHONPATH": "${PWD}"}}`:     "which the agent can rewrite",
		`{"command": "bin/not-built-yet"}`:                      "must be a name on PATH",
		`{"command": "x", "args": ["${DB_URL}"]}`:               "uses a variable",
		`{"type": "sse", "url": "https://example.org/sse"}`:     "transport",
		`{"url": "file:///etc/passwd"}`:                         "expected an address",
		`{"command": "x", "url": "https://example.org"}`:        "either",
		`{}`: "neither",
	} {
		root := t.TempDir()
		check(t, os.WriteFile(filepath.Join(root, ProjectServersFile), []byte(`{"mcpServers": {"s": `+strings.ReplaceAll(entry, "ROOT", root)+`}}`), 0o644))
		check(t, os.WriteFile(filepath.Join(root, "server.js"), nil, 0o755))
		servers := must(Default().NewProjectServers(Paths{}, root))
		if unfit := servers[0].Unfit; unfit == nil || !strings.Contains(unfit.Error(), why) {
			t.Errorf("%s: got %v, want %q", entry, unfit, why)
		}
	}
	if _, err := Default().NewProjectServers(Paths{}, projectWith(t, "[")); err == nil || !strings.Contains(err.Error(), ".mcp.json is not") {
		t.Errorf("a broken file gives %v", err)
	}
}
