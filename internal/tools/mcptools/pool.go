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
	"reflect"
	"slices"
	"sync"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/program"
	"github.com/efr-dev/efr/internal/tools"
)

// Pool holds the daemon's servers. The zero value is ready for use.
type Pool struct {
	mu      sync.Mutex
	servers map[place]*server
}

// A place names one run of a server. One that is reached over HTTP serves all projects.
type place struct{ name, project string }

// Tools returns the tools of the config's servers, and a line for the user about each server that does
// not answer. It starts missing servers through host, whose box must outlive the conversation.
func (p *Pool) Tools(ctx context.Context, cfg *config.Config, host program.Host) (list []tools.Tool, notices []string) {
	p.Follow(cfg)
	servers := p.serversOf(cfg, host.Places.Project)
	offers, failures := make([][]tools.Tool, len(servers)), make([]error, len(servers))
	var all sync.WaitGroup
	for i, s := range servers {
		all.Go(func() { offers[i], failures[i] = s.offer(ctx, cfg, host) })
	}
	all.Wait()
	for i, err := range failures {
		if err != nil {
			notices = append(notices, fmt.Sprintf("the tools of mcp.%s are left out: %v", servers[i].name, err))
		}
	}
	return slices.Concat(offers...), notices
}

// Follow ends the servers that a reloaded config has changed or dropped. It starts none.
func (p *Pool) Follow(cfg *config.Config) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for at, s := range p.servers {
		if !reflect.DeepEqual(s.MCPServer, cfg.MCP[at.name]) {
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
	if p.servers == nil {
		p.servers = make(map[place]*server)
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.MCP)) {
		at := place{name, project}
		if cfg.MCP[name].URL != "" {
			at.project = ""
		}
		if p.servers[at] == nil {
			p.servers[at] = newServer(name, cfg.MCP[name])
		}
		servers = append(servers, p.servers[at])
	}
	return servers
}
