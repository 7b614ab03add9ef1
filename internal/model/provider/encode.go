package provider

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"hash"
	"slices"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/model"
)

// A part is a run of a request's messages that can be encoded by itself: the first, or one that starts
// with a reply of the model's.
type part struct {
	// system is set in the first part.
	system   string
	messages []model.Message
	last     bool
}

// endsAt reports whether a message of the part is the request's last, where a cache mark belongs.
func (p part) endsAt(i int) bool { return p.last && i == len(p.messages)-1 }

// encoded is the start of a conversation as it goes on the wire. It is kept from one request to the next,
// since the SDKs take long to encode thousands of messages.
type encoded struct {
	api      config.API
	name     string
	system   string
	tools    []model.Tool
	messages []model.Message
	// items are those of a JSON list, without its brackets.
	items []byte
	// digest covers the system prompt, the tools and the messages.
	digest hash.Hash
}

// encode returns the items of a request's list of messages, and the digest of all that is sent.
func (c *client) encode(e model.Endpoint, req model.Request) (items [][]byte, _ hash.Hash, err error) {
	kept, _ := c.settled.LoadAndDelete(req.CacheKey)
	start, found := kept.(*encoded)
	if !found || !start.starts(e, req) {
		start = &encoded{api: e.API, name: e.Name, system: req.System, tools: req.Tools, digest: sha256.New()}
		fmt.Fprintf(start.digest, "%q %q", req.System, req.Tools)
	}
	// What stands before the model's last reply stays as it is in the next request.
	settled := len(start.messages)
	for i := settled; i < len(req.Messages); i++ {
		if m := mended(req.Messages[i]); m.Role == model.Assistant && (m.Text != "" || len(m.Calls) > 0) {
			settled = i
		}
	}
	if fresh := req.Messages[len(start.messages):settled]; len(fresh) > 0 {
		more, err := start.next(e, part{system: req.System, messages: fresh}, start.digest)
		if err != nil {
			return nil, nil, err
		}
		start.messages, start.items = append(start.messages, fresh...), append(start.items, more...)
	}
	whole, err := start.digest.(hash.Cloner).Clone()
	if err != nil {
		return nil, nil, err
	}
	rest, err := start.next(e, part{system: req.System, messages: req.Messages[settled:], last: true}, whole)
	items = [][]byte{start.items, rest}
	c.settled.Store(req.CacheKey, start)
	return items, whole, err
}

// next encodes the part that follows, and adds it to a digest.
func (s *encoded) next(e model.Endpoint, p part, digest hash.Hash) ([]byte, error) {
	if len(s.messages) > 0 {
		p.system = ""
	}
	p.messages = replayable(e, p.messages, digest)
	list, err := protocols[e.API].encode(e, p)
	if err != nil || !bytes.HasPrefix(list, []byte("[")) {
		return nil, err // a part with no messages is null
	}
	items := list[1 : len(list)-1]
	if len(s.items) > 0 {
		return append([]byte(","), items...), nil
	}
	return items, nil
}

// starts reports whether a request goes on from here.
func (s *encoded) starts(e model.Endpoint, req model.Request) bool {
	count, messages := len(s.messages), req.Messages
	if s.api != e.API || s.name != e.Name || s.system != req.System || !slices.EqualFunc(s.tools, req.Tools, sameTool) {
		return false
	}
	return count < len(messages) && messages[count].Role == model.Assistant && slices.EqualFunc(s.messages, messages[:count], sameMessage)
}

func sameTool(a, b model.Tool) bool {
	return a.Name == b.Name && a.Description == b.Description && bytes.Equal(a.Schema, b.Schema)
}

// sameMessage is quick for two that share their memory, as those of one history do.
func sameMessage(a, b model.Message) bool {
	sameImage := func(a, b model.Image) bool { return bytes.Equal(a.Data, b.Data) }
	return a.Role == b.Role && a.Text == b.Text && a.CallID == b.CallID && a.Failed == b.Failed &&
		slices.Equal(a.Calls, b.Calls) && bytes.Equal(a.Native.Data, b.Native.Data) && slices.EqualFunc(a.Images, b.Images, sameImage)
}
