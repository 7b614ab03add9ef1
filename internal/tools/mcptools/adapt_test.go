package mcptools

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/tools"
)

func TestStructuredContentIsKeptUnlessTheTextRepeatsIt(t *testing.T) {
	for _, c := range []struct{ text, structured, want string }{
		{"Found 1 row.", `{"rows":[7]}`, "Found 1 row.\n" + `{"rows":[7]}`},
		{`{ "b": 2, "a": 1 }`, `{"a":1,"b":2}`, `{ "b": 2, "a": 1 }`},
		{"buy milk", `{"content":"buy milk"}`, "buy milk"},
		{"42", `{"result":"42"}`, "42"},
		{"42", `{"result":42}`, "42"},
	} {
		reply := &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: c.text}}, StructuredContent: json.RawMessage(c.structured)}
		if got, _ := contentOf(reply); got != c.want {
			t.Errorf("%s beside %s gives %q", c.structured, c.text, got)
		}
	}
}

func TestManyToolsGoInADirectory(t *testing.T) {
	offer := func(server string, count int) (list []tools.Custom) {
		for i := range count {
			list = append(list, tools.Custom{Definition: model.Tool{Name: fmt.Sprintf("mcp__%s__t%d", server, i), Description: strings.Repeat("x", 1000)}})
		}
		return list
	}
	listed := func(text string) (names []string, directory string) {
		cfg, err := config.Parse("f", "mcp.big.command = ['x']\nmcp.small.command = ['x']\n"+text)
		rig.Must(t, err)
		list := arrange(cfg, [][]tools.Custom{offer("big", 40), offer("small", 1)})
		for _, tool := range list {
			if name := tool.Spec().Name; tools.Listed(tool) && cfg.Withheld(name) == "" {
				names = append(names, name)
			}
		}
		if tool := tools.Named(list, config.MCPTool); tool != nil {
			directory = tool.Spec().Description
		}
		return names, directory
	}
	names, directory := listed("permissions.deny_tools = ['mcp__big__t7']")
	if !slices.Equal(names, []string{"mcp__small__t0", config.MCPTool}) || !strings.Contains(directory, "big__t39") || strings.Contains(directory, "big__t7") {
		t.Errorf("listed %q, and in the directory: %s", names, directory)
	}
	if names, _ := listed("permissions.deny_tools = ['mcp_tool']"); len(names) != 41 {
		t.Errorf("with no directory, %d tools are listed", len(names))
	}
	if names, _ := listed("permissions.allow_tools = ['mcp_tool', 'mcp__big__t1']"); !slices.Equal(names, []string{"mcp__big__t1"}) {
		t.Errorf("with one tool allowed, %q are listed", names)
	}
}
