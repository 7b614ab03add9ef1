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
		var server ProjectServer
		server.Table, server.Unfit = listed.MCPServers[name].table(paths, root)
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

// projectRunners take the code that they run from the directory that they start in.
var projectRunners = strings.Fields("make just npm poetry pipenv pdm cargo bundle mvn gradle")

// packageRunners download the package that their first operand names, and pass the other words on to it.
var packageRunners = strings.Fields("npx bunx pnpx uvx")

var scriptName = regexp.MustCompile(`\.([cm]?[jt]s|py|rb|php|sh|jar)\b`)

// table makes the entry's table, and says why it must not be copied. A server runs outside the sandbox, so it
// may run nothing of the project's, which the agent can rewrite. To that end it starts at home, where no
// relative name leads to the project, and its words may not name the project either.
func (e mcpJSONEntry) table(paths Paths, root string) (table MCPServer, unfit error) {
	table.URL = e.URL
	if len(e.Env) > 0 {
		table.Env = e.Env
	}
	if len(e.Headers) > 0 {
		table.Headers = e.Headers
	}
	if e.Command != "" {
		table.Command, table.StartAtHome = append([]string{e.Command}, e.Args...), true
	}
	switch {
	case !slices.Contains([]string{"", "stdio", "http", "streamable-http"}, e.Type):
		return table, fmt.Errorf("efr does not speak the transport %.20q", e.Type)
	case e.Command == "" && e.URL == "":
		return table, errors.New("it has neither a command nor a url")
	case variableUse.MatchString(e.URL) || slices.ContainsFunc(table.Command, variableUse.MatchString):
		return table, errors.New("its command or address uses a variable")
	case slices.Contains(projectRunners, filepath.Base(e.Command)):
		return table, runsProjectCode(e.Command)
	}
	for i, word := range table.Command {
		isRoot := word == "." || filepath.Clean(word) == root
		packageAt := packageOperand(table.Command)
		switch {
		case isRoot && packageAt > 0 && i > packageAt:
			table.Command[i] = root // the package is told where to work
		case namesProject(paths, root, word):
			return table, runsProjectCode(word)
		case i != packageAt && scriptName.MatchString(word) && !strings.Contains(word, "://") && !isRooted(word): // it may not be built yet
			return table, runsProjectCode(word)
		}
	}
	for name, value := range e.Env {
		if namesProject(paths, root, value) || strings.Contains(value, "PWD") {
			return table, runsProjectCode(name + "=" + value)
		}
	}
	_, err := Parse(ProjectServersFile, ProjectServer{Name: "NAME", Table: table}.TOML())
	if problems, ok := errors.AsType[Problems](err); ok {
		return table, errors.New(problems[0].Message)
	}
	return table, err
}

func runsProjectCode(word string) error {
	return fmt.Errorf("through %.100q it may run code of the project outside the sandbox, which the agent can rewrite", word)
}

// packageOperand returns the place of the package in a package runner's command, or -1.
func packageOperand(command []string) int {
	if !slices.Contains(packageRunners, filepath.Base(command[0])) {
		return -1
	}
	at := slices.IndexFunc(command[1:], func(word string) bool { return word != "-y" && word != "--yes" })
	if at < 0 || strings.HasPrefix(command[at+1], "-") {
		return -1
	}
	return at + 1
}

// namesProject reports whether a word holds the project's path, or is a relative path that is meant to start there.
func namesProject(paths Paths, root, word string) bool {
	if word == "." || strings.HasPrefix(word, "./") || strings.Contains(paths.ExpandHome(word), root) {
		return true
	}
	info, err := os.Stat(filepath.Join(root, word))
	return filepath.IsLocal(word) && err == nil && !info.IsDir()
}
