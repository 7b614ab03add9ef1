package e2e

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/connect"
)

func TestMCPServeWithTheTypeScriptClient(t *testing.T) {
	t.Parallel()
	rig.NeedProgram(t, "npm")
	home := rig.NewHome(t)
	app := home.Project("app", map[string]string{"a.txt": "old\n"})
	home.Write(".ssh/id_ed25519", "planted")
	script, err := os.ReadFile("testdata/mcp-client/client.mjs")
	rig.Must(t, err)
	home.Write("client/client.mjs", string(script))
	if got := home.Run(home.Command("client", "npm", "install", "--prefix=.", "--ignore-scripts", "--no-audit", "@modelcontextprotocol/sdk@1.32.2")); got.Code != 0 {
		rig.Need(t, fmt.Errorf("npm install: %s", got.Stderr))
	}

	got := home.Run(home.Command(app, "node", home.Path("client/client.mjs"), `[
		{"name": "shell", "arguments": {"command": "mkdir made"}},
		{"name": "edit", "arguments": {"path": "a.txt", "old": "old", "new": "new"}},
		{"name": "read_file", "arguments": {"path": "~/.ssh/id_ed25519"}}]`))
	want := regexp.MustCompile(`^tools apply_patch edit jobs read_file shell write_file\nasked .*mkdir made.*\nshell ok .*\nedit ok .*\nread_file failed .*secret.*\n$`)
	if !want.MatchString(got.Stdout) || strings.Contains(got.Stdout, "planted") || home.Read("app/a.txt") != "new\n" {
		t.Fatalf("got %+v", got)
	}
	home.MustEfr(app, "undo", "--yes")
	if home.Read("app/a.txt") != "old\n" || !home.Exists("app/made") {
		t.Error("undo did not take back the edit, and it alone")
	}
}

// mcpAgent is another agent on efr mcp serve.
type mcpAgent struct {
	*mcp.ClientSession
	forms atomic.Int32
}

// newMCPAgent answers every form with action, or shows none if that is empty.
func newMCPAgent(t *testing.T, home *rig.Home, protocol, action string, args ...string) *mcpAgent {
	t.Helper()
	agent, options := &mcpAgent{}, &mcp.ClientOptions{}
	if action != "" {
		options.ElicitationHandler = func(ctx context.Context, _ *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			agent.forms.Add(1)
			if action == "wait" {
				<-ctx.Done()
			}
			if action == "empty" {
				return &mcp.ElicitResult{Action: "accept"}, nil
			}
			return &mcp.ElicitResult{Action: action, Content: map[string]any{"approve": true}}, ctx.Err()
		}
	}
	transport := &mcp.CommandTransport{Command: home.Command("app", "efr", append([]string{"mcp", "serve"}, args...)...)}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, options).Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: protocol})
	rig.Must(t, err)
	t.Cleanup(func() { _ = session.Close() })
	agent.ClientSession = session
	return agent
}

// shell starts a call, whose result is "ok: TEXT" or "failed: TEXT".
func (a *mcpAgent) shell(ctx context.Context, line string) <-chan string {
	done := make(chan string, 1)
	go func() {
		switch result, err := a.CallTool(ctx, &mcp.CallToolParams{Name: "shell", Arguments: map[string]string{"command": line}}); {
		case err != nil:
			done <- err.Error()
		case result.IsError:
			done <- "failed: " + result.Content[0].(*mcp.TextContent).Text
		default:
			done <- "ok: " + result.Content[0].(*mcp.TextContent).Text
		}
	}()
	return done
}

// awaitQuestions waits until n questions wait in efr approvals, and returns the id of the last.
func awaitQuestions(t *testing.T, home *rig.Home, n int) (id string) {
	t.Helper()
	conn := connect.Existing(config.Paths{Run: home.Path(".local/state/efr")})
	defer conn.Close()
	rig.Eventually(t, fmt.Sprint(n, " questions"), func() bool {
		list, err := efrv1.NewApprovalServiceClient(conn).ListApprovals(t.Context(), &efrv1.ListApprovalsRequest{})
		rig.Must(t, err)
		for _, event := range list.GetQuestions() {
			id = event.GetQuestion().GetId()
		}
		return len(list.GetQuestions()) == n
	})
	return id
}

func TestMCPServeQuestions(t *testing.T) {
	t.Parallel()
	const older, newer = "2025-06-18", "2026-07-28"
	cases := []struct {
		name, protocol, action, line string
		command                      string // what the user does in efr approvals
		forms                        int32
		runs                         bool
	}{
		{"accepted", older, "accept", "touch ran", "", 1, true},
		{"declined", older, "decline", "touch ran", "", 1, false},
		{"accepted with nobody asked", newer, "empty", "touch ran", "", 1, false},
		{"accepted in a retry", newer, "accept", "touch ran", "", 1, true},
		{"dismissed in a retry", newer, "cancel", "touch ran", "", 1, false},
		{"no forms", newer, "", "touch ran", "approve", 0, true},
		{"answered elsewhere first", older, "wait", "touch ran", "approve", 1, true},
		{"local only", older, "accept", "touch ran; sudo true", "reject", 0, false},
	}
	home := rig.NewHome(t)
	app := home.Project("app", nil)
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			home.Sh(app, "rm -f ran")
			agent := newMCPAgent(t, home, c.protocol, c.action)
			done := agent.shell(t.Context(), c.line)
			if c.command != "" {
				rig.Eventually(t, "the form", func() bool { return agent.forms.Load() == c.forms })
				home.MustEfr(app, "approvals", c.command, awaitQuestions(t, home, 1))
			}
			if got := <-done; strings.HasPrefix(got, "ok") != c.runs || home.Exists("app/ran") != c.runs || agent.forms.Load() != c.forms {
				t.Errorf("got %q after %d forms", got, agent.forms.Load())
			}
		})
	}
	t.Run("a cancelled call withdraws its question", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		newMCPAgent(t, home, newer, "").shell(ctx, "touch ran")
		awaitQuestions(t, home, 1)
		cancel()
		awaitQuestions(t, home, 0)
	})
}

func TestMCPServeInAuto(t *testing.T) {
	t.Parallel()
	rig.NeedSandbox(t)
	home := rig.NewHome(t)
	home.Project("app", map[string]string{"build.sh": "#!/bin/sh\ntouch built ~/escaped\n"})
	agent := newMCPAgent(t, home, "", "decline", "--mode", "auto")
	first, second := agent.shell(t.Context(), "./build.sh"), agent.shell(t.Context(), "echo second")
	if got := <-first; !strings.HasPrefix(got, "failed") || !home.Exists("app/built") || home.Exists("escaped") || agent.forms.Load() != 0 {
		t.Errorf("the build did not run in the sandbox: %s", got)
	}
	if got := <-second; !strings.HasPrefix(got, "ok: second") {
		t.Errorf("a parallel call gave %q", got)
	}
}
