// Package mcptools offers the tools of the user's MCP servers to the agent.
//
//	list, notices := pool.Tools(ctx, cfg, host)
//
// A server starts when a turn first needs it and then serves every conversation in that project. It runs as the user,
// unconfined, so each of its tools is judged by its annotations alone. One that hangs, crashes, floods
// or prints garbage is ended, and started afresh for the next call.
package mcptools

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/program"
	"github.com/efr-dev/efr/internal/tools"
)

// Pool holds the daemon's servers.
type Pool struct {
	paths config.Paths

	mu      sync.Mutex
	servers map[serverKey]*server
	// named holds the last notice that the user was told of each project's .mcp.json.
	named map[string]string
}

// NewPool returns a pool in which no server runs.
func NewPool(paths config.Paths) *Pool {
	return &Pool{paths: paths, servers: map[serverKey]*server{}, named: map[string]string{}}
}

// A serverKey names one run of a server. One that is reached over HTTP serves all projects.
type serverKey struct{ name, project string }

// Tools returns the tools of the config's servers, and a notice for the user about each server that does
// not answer. It starts missing servers through host, whose box must outlive the conversation.
func (p *Pool) Tools(ctx context.Context, cfg *config.Config, host program.Host) (list []tools.Tool, notices []string) {
	p.Follow(cfg)
	servers := p.serversOf(cfg, host.Places.Project)
	offers, failures := make([][]tools.Custom, len(servers)), make([]error, len(servers))
	var all sync.WaitGroup
	for i, s := range servers {
		all.Go(func() { offers[i], failures[i] = s.offer(ctx, cfg, host) })
	}
	all.Wait()
	for i, err := range failures {
		if err == nil {
			continue
		}
		notice := fmt.Sprintf("the tools of mcp.%s are left out: %v", servers[i].name, err)
		if servers[i].StartAtHome {
			notice += "; it starts in your home, and not in the project"
		}
		notices = append(notices, servers[i].hideLogins(notice, host.Env))
	}
	return arrange(cfg, offers), notices
}

// describedBytes is how much of each request may describe the tools of servers: about 4,000 tokens.
const describedBytes = 16 << 10

// arrange lists the servers' tools. Where they are too many, those of the largest servers go in a directory.
func arrange(cfg *config.Config, offers [][]tools.Custom) (list []tools.Tool) {
	size := func(offer []tools.Custom) (bytes int) {
		for _, tool := range offer {
			if spec := tool.Definition; cfg.Withheld(spec.Name) == "" {
				bytes += len(spec.Name) + len(spec.Description) + len(spec.Schema)
			}
		}
		return bytes
	}
	slices.SortStableFunc(offers, func(a, b []tools.Custom) int { return size(a) - size(b) })
	var directory tools.Directory
	described := 0
	for _, offer := range offers {
		described += size(offer)
		tooMany := described > describedBytes && cfg.Withheld(config.MCPTool) == ""
		for _, tool := range offer {
			if tooMany && cfg.Withheld(tool.Definition.Name) == "" {
				tool.InDirectory = true
				directory = append(directory, tool)
			}
			list = append(list, tool)
		}
	}
	if directory != nil {
		list = append(list, directory)
	}
	return list
}

// Unused returns a notice for the user about the servers of a project's .mcp.json that the config does not
// give it. It says the same only once.
func (p *Pool) Unused(cfg *config.Config, project string) (notices []string) {
	if project == "" {
		return nil
	}
	servers, err := cfg.NewProjectServers(p.paths, project)
	var names []string
	for _, server := range servers {
		names = append(names, server.Name)
	}
	notice := ""
	if err != nil {
		notice = err.Error()
	} else if names != nil {
		notice = fmt.Sprintf("this project's %s names MCP servers that efr has not started (%.200s); efr mcp import shows them and asks",
			config.ProjectServersFile, strings.Join(names, ", "))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if notice != "" && notice != p.named[project] {
		notices = []string{notice}
	}
	p.named[project] = notice
	return notices
}

// Follow ends the servers that a reloaded config has changed or dropped. It starts none.
func (p *Pool) Follow(cfg *config.Config) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for at, s := range p.servers {
		if !s.Equal(cfg.MCP[at.name]) {
			s.retire()
			delete(p.servers, at)
		}
	}
}

// Close ends every server.
func (p *Pool) Close() { p.Follow(&config.Config{}) }

// serversOf returns the config's servers for a project, by name.
func (p *Pool) serversOf(cfg *config.Config, project string) (servers []*server) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(cfg.MCP)) {
		if !cfg.MCP[name].Serves(p.paths, project) {
			continue
		}
		at := serverKey{name, project}
		if cfg.MCP[name].URL != "" {
			at.project = ""
		}
		if p.servers[at] == nil {
			p.servers[at] = newServer(p.paths, name, cfg.MCP[name])
		}
		servers = append(servers, p.servers[at])
	}
	return servers
}
