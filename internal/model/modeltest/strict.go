package modeltest

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// signed is a thinking block's signature: a digest of all that Anthropic binds it to.
func signed(system, tools json.RawMessage, earlier []json.RawMessage) string {
	digest := sha256.New()
	for _, part := range append([]json.RawMessage{system, tools}, earlier...) {
		digest.Write(cacheMarks.ReplaceAll(part, nil))
	}
	return hex.EncodeToString(digest.Sum(nil))
}

// cacheMarks are left out of the comparison.
var cacheMarks = regexp.MustCompile(`"cache_control":\{[^}]*\},|,"cache_control":\{[^}]*\}`)

// checkAnthropic holds a request to Anthropic's rules on thinking and on schemas. It returns the
// signature of the reply's thinking.
func checkAnthropic(body []byte) (string, error) {
	var in struct {
		System, Tools json.RawMessage
		Messages      []json.RawMessage
	}
	var tools []struct {
		Schema map[string]json.RawMessage `json:"input_schema"`
	}
	if err := json.Unmarshal(body, &in); err != nil {
		return "", err
	}
	_ = json.Unmarshal(in.Tools, &tools) // there may be none
	for _, tool := range tools {
		if tool.Schema["oneOf"] != nil || tool.Schema["anyOf"] != nil || tool.Schema["allOf"] != nil {
			return "", errors.New("input_schema does not support oneOf, allOf, or anyOf at the top level")
		}
	}
	for i, raw := range in.Messages {
		var message struct{ Content content }
		if err := json.Unmarshal(raw, &message); err != nil {
			return "", err
		}
		for _, b := range message.Content {
			if b.Type == "thinking" && b.Signature != signed(in.System, in.Tools, in.Messages[:i]) {
				return "", fmt.Errorf("messages.%d: Invalid `signature` in `thinking` block. The block is bound to a different conversation", i)
			}
		}
	}
	return signed(in.System, in.Tools, in.Messages), nil
}

// The marks that the chat servers put on their replies, by the start of the model's name, and want back.
const (
	gemini, openRouter, deepSeek = "gemini-", "openrouter/", "deepseek-"
	seal                         = "sealed"
)

// checkChat holds a request to the rules of the strictest servers that speak chat.
func checkChat(body []byte) error {
	var in struct {
		Model    string
		Effort   string `json:"reasoning_effort"`
		Tools    []json.RawMessage
		Messages []struct {
			Role      string
			Reasoning *string                            `json:"reasoning_content"`
			Details   []struct{ Text, Signature string } `json:"reasoning_details"`
			Calls     []map[string]json.RawMessage       `json:"tool_calls"`
		}
	}
	if err := json.Unmarshal(body, &in); err != nil {
		return err
	}
	from := func(prefix string) bool { return strings.HasPrefix(in.Model, prefix) }
	if from("gpt-5.4") && len(in.Tools) > 0 && in.Effort != "" && in.Effort != "none" {
		return errors.New("function tools with reasoning_effort are not supported in /v1/chat/completions")
	}
	before := ""
	for _, m := range in.Messages {
		switch {
		case m.Role == "user" && (before == "user" || before == "tool"):
			return fmt.Errorf("roles must alternate: user after %s", before)
		case from(gemini) && len(m.Calls) > 0 && !bytes.Contains(m.Calls[0]["extra_content"], []byte("thought_signature")):
			return errors.New("function call is missing a thought_signature")
		case from(deepSeek) && len(in.Tools) > 0 && m.Role == "assistant" && m.Reasoning == nil:
			return errors.New("the reasoning_content in the thinking mode must be passed back")
		case from(openRouter) && len(m.Details) > 0 && (len(m.Details) > 1 || m.Details[0].Signature != seal+m.Details[0].Text):
			return errors.New("invalid signature in reasoning_details")
		}
		before = m.Role
	}
	return nil
}
