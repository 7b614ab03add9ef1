package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// ProjectServersFile is where a project names MCP servers for all agents.
const ProjectServersFile = ".mcp.json"

// A ProjectServer is an entry of a project's .mcp.json. Whoever wrote the project wrote it, so efr never
// starts one from there: the user copies it into config.toml, which the project cannot change.
type ProjectServer struct {
	// Name and Table are its [mcp.*] table.
	Name  string
	Table MCPServer
	// Unfit says why efr does not copy it; it is nil for one that efr can.
	Unfit error
}

// TOML writes the server's table.
func (s ProjectServer) TOML() string {
	return strings.Join(s.value().sections(keyOf("mcp", s.Name)), "\n")
}

// Edit adds the server to config.toml.
func (s ProjectServer) Edit() Edit {
	return func(d *document) error { return d.set(keyOf("mcp", s.Name), s.value()) }
}

func (s ProjectServer) value() *value { return encodeEntry(reflect.ValueOf(s.Table)) }

// mcpJSONEntry is how .mcp.json describes a server.
type mcpJSONEntry struct {
	Type, Command, URL string
	Args               []string
	Env                map[string]string
	Headers            Headers
}

// NewProjectServers lists the servers of the .mcp.json at a project's root that the project does not have yet.
func (c *Config) NewProjectServers(paths Paths, root string) (servers []ProjectServer, err error) {
	file := filepath.Join(root, ProjectServersFile)
	text, err := readFile(file)
	if err != nil || text == "" {
		return nil, err
	}
	var listed struct{ MCPServers map[string]mcpJSONEntry }
	if err := json.Unmarshal([]byte(strings.TrimPrefix(text, "\uFEFF")), &listed); err != nil {
		return nil, fmt.Errorf("%s is not a list of MCP servers: %w", file, err)
	}
	taken := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(listed.MCPServers)) {
		entry := listed.MCPServers[name]
		server := ProjectServer{Table: entry.table(), Unfit: entry.unfit(root)}
		// Another project may have another server of this name.
		for n := 1; ; n++ {
			server.Name = serverName(name, n)
			old, exists := c.MCP[server.Name]
			if taken[server.Name] {
				continue
			}
			if exists && old.Serves(paths, root) {
				break
			}
			server.Table.Projects = old.Projects
			if !exists || old.Equal(server.Table) {
				server.Table.Projects = append(slices.Clip(old.Projects), root)
				servers = append(servers, server)
				break
			}
		}
		taken[server.Name] = true
	}
	return servers, nil
}

// Equal reports whether two tables say the same.
func (s MCPServer) Equal(other MCPServer) bool {
	return ProjectServer{Table: s}.TOML() == ProjectServer{Table: other}.TOML()
}

var notInServerName = regexp.MustCompile(`[^A-Za-z0-9]+`)

// serverName makes the nth name that config.toml takes from any name.
func serverName(name string, n int) string {
	const roomForNumber = 4
	name = strings.Trim(fmt.Sprintf("%.*s", maxServerName-roomForNumber, notInServerName.ReplaceAllString(name, "-")), "-")
	if n > 1 || name == "" {
		return fmt.Sprintf("%s-%d", name, n)
	}
	return name
}

func (e mcpJSONEntry) table() (table MCPServer) {
	table.URL = e.URL
	if e.Command != "" {
		table.Command = append([]string{e.Command}, e.Args...)
	}
	if len(e.Env) > 0 {
		table.Env = e.Env
	}
	if len(e.Headers) > 0 {
		table.Headers = e.Headers
	}
	return table
}

func (e mcpJSONEntry) unfit(root string) error {
	if !slices.Contains([]string{"", "stdio", "http", "streamable-http"}, e.Type) {
		return fmt.Errorf("efr does not speak the transport %.20q", e.Type)
	}
	for _, word := range append(e.table().Command, e.URL) {
		if variableUse.MatchString(word) {
			return errors.New("its command or address uses a variable")
		}
		path := word
		if !filepath.IsAbs(path) {
			path = filepath.Join(root, word)
		}
		if info, err := os.Stat(path); err == nil && !info.IsDir() && strings.HasPrefix(path, root+"/") {
			return fmt.Errorf("it would run outside the sandbox with %s, which the agent can rewrite", word)
		}
	}
	_, err := Parse(ProjectServersFile, ProjectServer{Name: "NAME", Table: e.table()}.TOML()+"\n")
	if problems, ok := errors.AsType[Problems](err); ok {
		return errors.New(problems[0].Message)
	}
	if e.Command == "" && e.URL == "" {
		return errors.New("it has neither a command nor a url")
	}
	return err
}
