package mcptools

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/program"
	"github.com/efr-dev/efr/internal/redact"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/tools"
)

// Every request to the model carries these, so a server may not make them long.
const (
	maxDescription = 4 << 10
	maxSchema      = 64 << 10
)

func (s *server) adapt(tool *mcp.Tool, instructions string, cfg *config.Config, host program.Host) tools.Custom {
	name := toolName(s.name, tool.Name)
	traits, declared := cfg.Tools[name].Declared()
	if !declared {
		traits = traitsOf(tool.Annotations)
	}
	return tools.Custom{
		Definition: model.Tool{Name: name, Description: fmt.Sprintf("%.*s", maxDescription, tool.Description), Schema: schemaOf(tool)},
		Traits:     traits,
		Server:     s.name,
		Advice:     strings.TrimSpace(fmt.Sprintf("%.*s", maxDescription, instructions)),
		Run: func(ctx context.Context, _ *tools.Scope, permit tools.Permit, input []byte) (tools.Result, error) {
			l, _ := s.connection(host)
			reply, err := request(ctx, l, permit.Timeout, func(ctx context.Context, session *mcp.ClientSession) (*mcp.CallToolResult, error) {
				return session.CallTool(ctx, &mcp.CallToolParams{Name: tool.Name, Arguments: json.RawMessage(input)})
			})
			if err != nil {
				return tools.Result{Text: fmt.Sprintf("the server %s failed: %.1000s", s.name, s.hideLogins(err.Error(), host.Env)), Failed: true}, ctx.Err()
			}
			text, images := contentOf(reply)
			if reply.IsError && images != nil { // a provider takes no images in a result that is marked as failed
				text = "The tool reports an error: " + text
			}
			return tools.Result{Text: clip(s.hideLogins(text, host.Env), int(permit.MaxBytes)), Images: images, Failed: reply.IsError || reply.NeedsInput()}, nil
		},
	}
}

// hideLogins takes what efr has sent to a server as its login out of that server's words.
func (s *server) hideLogins(text string, env []string) string {
	const shortest = 8 // a shorter value is no key, and would be found in any text
	var logins []string
	for _, name := range append(s.Headers.Variables(), s.TokenEnv) {
		logins = append(logins, getenv(env)(name))
	}
	if stored, _ := s.login.load(); stored != nil { // one that cannot be read has not been sent
		logins = append(logins, stored.AccessToken, stored.RefreshToken)
	}
	for _, login := range logins {
		if len(login) >= shortest {
			text = strings.ReplaceAll(text, login, redact.HiddenMark+"login]")
		}
	}
	return text
}

// toolName makes a name that providers take. One that had to be changed gets a checksum, so that it
// cannot pass for another tool of the server, which may have a looser policy.
func toolName(server, own string) string {
	name := config.MCPPrefix(server) + own
	safe := strings.Map(func(r rune) rune {
		if (r >= 'a' && r <= 'z') || (r >= 'A' && r <= 'Z') || (r >= '0' && r <= '9') || r == '-' {
			return r
		}
		return '_'
	}, name)
	if safe == name && len(name) <= config.MaxToolName {
		return name
	}
	sum := fmt.Sprintf("_%08x", crc32.ChecksumIEEE([]byte(own)))
	return safe[:min(len(safe), config.MaxToolName-len(sum))] + sum
}

func traitsOf(hints *mcp.ToolAnnotations) rules.Traits {
	if hints == nil {
		return rules.Traits{}
	}
	return config.Annotations{ReadOnly: &hints.ReadOnlyHint, Destructive: hints.DestructiveHint, OpenWorld: hints.OpenWorldHint}.Traits()
}

func contentOf(reply *mcp.CallToolResult) (_ string, images []model.Image) {
	const maxImages = 8
	var parts []string
	for _, content := range reply.Content {
		part := "[content that is not text is left out]"
		switch content := content.(type) {
		case *mcp.TextContent:
			part = content.Text
		case *mcp.ImageContent:
			if image, description, err := tools.ImageOf(content.Data); err != nil {
				part = "[an image is left out: " + err.Error() + "]"
			} else if len(images) < maxImages {
				part, images = "["+description+"]", append(images, image)
			}
		case *mcp.ResourceLink:
			part = content.URI
		case *mcp.EmbeddedResource:
			if content.Resource != nil {
				part = cmp.Or(content.Resource.Text, part)
			}
		}
		parts = append(parts, part)
	}
	if structured, err := json.Marshal(reply.StructuredContent); err == nil && reply.StructuredContent != nil && !repeats(structured, parts) {
		parts = append(parts, string(structured))
	}
	return cmp.Or(strings.Join(parts, "\n"), "[no output]"), images
}

// repeats reports whether structured content says no more than the text beside it. Servers send the same
// JSON as both, or wrap their text in an object with one field.
func repeats(structured []byte, parts []string) bool {
	decode := func(text []byte) (value any) {
		if json.Unmarshal(text, &value) != nil {
			return string(text)
		}
		return value
	}
	value := decode(structured)
	forms := []any{value}
	if object, ok := value.(map[string]any); ok && len(object) == 1 {
		forms = slices.AppendSeq(forms, maps.Values(object))
	}
	return slices.ContainsFunc(parts, func(part string) bool {
		return slices.ContainsFunc(forms, func(form any) bool { return form == part || reflect.DeepEqual(form, decode([]byte(part))) })
	})
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	note := fmt.Sprintf("\n[cut at max_bytes, %d, of %d bytes]", limit, len(text))
	return text[:max(0, limit-len(note))] + note
}
