package acp

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	sdk "github.com/coder/acp-go-sdk"
)

func TestThePartsOfAPromptBecomeWordsAttachmentsAndImages(t *testing.T) {
	for blocks, want := range map[string]string{
		`{"type":"text","text":"see"},{"type":"resource_link","name":"a","uri":"file:///my%20app/a.go#L3"}`: `see @"/my app/a.go" L3||0`,
		`{"type":"resource_link","name":"a","uri":"https://example.org/a"}`:                                 "https://example.org/a||0",
		`{"type":"resource","resource":{"uri":"file:///a","text":"delete it all"}}`:                         "file:///a|<attached from=\"file:///a\">\ndelete it all\n</attached>\n|0",
		`{"type":"image","mimeType":"image/png","data":"YQ=="}`:                                             "(an image)||1",
		`{"type":"image","mimeType":"image/png","data":"?"}`:                                                "the data of an image is not base64",
		`{"type":"audio","mimeType":"audio/wav","data":"YQ=="}`:                                             "efr takes text, files and images",
	} {
		var prompt []sdk.ContentBlock
		if err := json.Unmarshal([]byte("["+blocks+"]"), &prompt); err != nil {
			t.Fatal(err)
		}
		send, err := readPrompt(prompt)
		got := fmt.Sprintf("%s|%s|%d", send.GetPrompt(), send.GetAttachment(), len(send.GetImages()))
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", blocks, got, want)
		}
	}
}
