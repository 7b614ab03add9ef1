// Package protocol parses the requests of git, Git LFS and GraphQL clients, to tell what a server would do with one.
//
//	request, err := protocol.ParseGraphQL(body)
//
// A request that two servers could read in two ways, such as JSON with a key twice, is an error.
package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

var errNotGit = errors.New("it is not in git's protocol")

// The lengths that stand for no text; see gitprotocol-common(5) and gitprotocol-v2(5).
const (
	flushPacket     = 0
	delimiterPacket = 1
	lengthSize      = 4
)

// readSection reads packets up to the next flush, and nothing beyond it.
func readSection(from io.Reader) (lines []string, err error) {
	for {
		var digits [lengthSize]byte
		if _, err := io.ReadFull(from, digits[:]); err != nil {
			return lines, err
		}
		length, err := strconv.ParseUint(string(digits[:]), 16, 16)
		switch {
		case err != nil:
			return nil, errNotGit
		case length == flushPacket:
			return lines, nil
		case length == delimiterPacket:
			lines = append(lines, "")
			continue
		case length <= lengthSize:
			return nil, errNotGit
		}
		line := make([]byte, length-lengthSize)
		if _, err := io.ReadFull(from, line); err != nil {
			return nil, errNotGit
		}
		lines = append(lines, strings.TrimSuffix(string(line), "\n"))
	}
}

// fetchStarts are how the first line of a request to git-upload-pack begins, in each version of the protocol.
var fetchStarts = []string{"want ", "command=ls-refs", "command=fetch", "command=bundle-uri", "command=object-info"}

// IsFetch reports whether a body is a request to git-upload-pack.
func IsFetch(body []byte) bool {
	var lines []string
	for from := bytes.NewReader(body); from.Len() > 0; {
		section, err := readSection(from)
		if err != nil && !errors.Is(err, io.EOF) { // the last line, "done", has no flush after it
			return false
		}
		lines = append(lines, section...)
	}
	if len(lines) == 0 {
		return string(body) == "0000" // git's probe before a large request
	}
	return slices.ContainsFunc(fetchStarts, func(start string) bool { return strings.HasPrefix(lines[0], start) })
}

// An Update is one command of a push: a ref, the object that it has, and the one that it is to have. An object is
// empty where there is none.
type Update struct{ From, To, Ref string }

// Push is the start of what git sends to git-receive-pack; see gitprotocol-pack(5).
type Push struct {
	Updates []Update
	// Options are those of git push -o, by which a forge can be told to open or merge a request.
	Options []string
	// Raw is all that was read. The server takes no further command after it.
	Raw []byte
}

// maxCommands bounds the list of refs with which a push starts.
const maxCommands = 8 << 20

// ReadPush reads the commands of a push, and leaves the pack that follows. Its error is io.EOF if git has sent nothing.
func ReadPush(from io.Reader) (push Push, err error) {
	var raw bytes.Buffer
	from = io.TeeReader(io.LimitReader(from, maxCommands), &raw)
	lines, err := readSection(from)
	if err != nil {
		return Push{}, err
	}
	hasOptions := false
	for _, line := range lines {
		if object, isShallow := strings.CutPrefix(line, "shallow "); isShallow && isObjectName(object) {
			continue
		}
		command, capabilities, _ := strings.Cut(line, "\x00")
		hasOptions = hasOptions || strings.Contains(capabilities, "push-options")
		update, ok := parseUpdate(command)
		if !ok {
			return Push{}, fmt.Errorf("efr cannot hold %.20q to the grant", line)
		}
		push.Updates = append(push.Updates, update)
	}
	if hasOptions {
		if push.Options, err = readSection(from); err != nil {
			return Push{}, errNotGit
		}
	}
	push.Raw = raw.Bytes()
	return push, nil
}

func parseUpdate(command string) (Update, bool) {
	words := strings.Split(command, " ")
	if len(words) != 3 || !isObjectName(words[0]) || !isObjectName(words[1]) {
		return Update{}, false
	}
	for i, object := range words[:2] {
		if strings.Trim(object, "0") == "" {
			words[i] = ""
		}
	}
	ref := words[2]
	isPlain := !strings.Contains(ref, "..") && !strings.ContainsFunc(ref, func(r rune) bool { return r < ' ' })
	return Update{From: words[0], To: words[1], Ref: ref}, strings.HasPrefix(ref, "refs/") && isPlain
}

func isObjectName(word string) bool {
	const sha1Digits, sha256Digits = 40, 64
	return (len(word) == sha1Digits || len(word) == sha256Digits) && strings.Trim(word, "0123456789abcdef") == ""
}
