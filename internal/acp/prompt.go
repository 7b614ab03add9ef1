package acp

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// readPrompt joins the blocks of a prompt. A linked file becomes an @path, which efr reads through the gate.
// The text of an embedded one is an attachment, so that the reviewer never takes it for the user's words.
func readPrompt(blocks []sdk.ContentBlock) (*efrv1.SendRequest, error) {
	send := &efrv1.SendRequest{}
	var words strings.Builder
	for _, block := range blocks {
		var err error
		switch {
		case block.Text != nil:
			words.WriteString(block.Text.Text)
		case block.ResourceLink != nil:
			words.WriteString(" " + mention(block.ResourceLink.Uri) + " ")
		case block.Image != nil:
			err = addImage(send, block.Image.MimeType, block.Image.Data)
		case block.Resource == nil:
			err = errors.New("efr takes text, files and images in a prompt, and no audio")
		case block.Resource.Resource.TextResourceContents != nil:
			text := block.Resource.Resource.TextResourceContents
			words.WriteString(" " + text.Uri + " ")
			send.Attachment += fmt.Sprintf("<attached from=%q>\n%s\n</attached>\n", text.Uri, text.Text)
		case block.Resource.Resource.BlobResourceContents != nil:
			blob := block.Resource.Resource.BlobResourceContents
			if blob.MimeType != nil && strings.HasPrefix(*blob.MimeType, "image/") {
				err = addImage(send, *blob.MimeType, blob.Blob)
			} else {
				words.WriteString(" " + mention(blob.Uri) + " ")
			}
		}
		if err != nil {
			return nil, err
		}
	}
	send.Prompt = strings.TrimSpace(words.String())
	if send.Prompt == "" && len(send.Images) > 0 {
		send.Prompt = "(an image)"
	}
	return send, nil
}

// mention spells a file's address as an @path. Any other address stays as it is.
func mention(uri string) string {
	address, err := url.Parse(uri)
	if err != nil || address.Scheme != "file" {
		return uri
	}
	quote := `"`
	if strings.Contains(address.Path, quote) {
		quote = "'"
	}
	return strings.TrimSpace("@" + quote + address.Path + quote + " " + address.Fragment) // a fragment names lines
}

func addImage(send *efrv1.SendRequest, mediaType, encoded string) error {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return fmt.Errorf("the data of an image is not base64: %w", err)
	}
	send.Images = append(send.Images, &efrv1.Image{MediaType: mediaType, Data: data})
	return nil
}
