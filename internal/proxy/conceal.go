package proxy

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/standin"
)

// Sender sends a request on its way.
type Sender func(*http.Request) (*http.Response, error)

// Concealing returns a sender for requests that carry secrets. Where a server echoes one, in a header or in the body,
// the call reads its stand-in. It knows a secret as it is, and as JSON, a URL or base64 spell it.
func Concealing(send Sender, secrets []standin.Pair) Sender {
	forms := spellingsOf(secrets)
	return func(req *http.Request) (*http.Response, error) {
		if req.Header.Get("Upgrade") != "" {
			return nil, &RefusedError{req.URL.Host, "efr lends no secret to a WebSocket, in which it could not hide an echo"}
		}
		// The answer must be in an encoding that can be read here. It goes on unpacked, since loopback is fast.
		if strings.Contains(req.Header.Get("Accept-Encoding"), "gzip") {
			req.Header.Set("Accept-Encoding", "gzip")
		} else {
			req.Header.Set("Accept-Encoding", "identity")
		}
		resp, err := send(req)
		if err != nil {
			if text := forms.replace([]byte(err.Error())); string(text) != err.Error() {
				err = errors.New(string(text))
			}
			return nil, err
		}
		for _, values := range resp.Header {
			for i, value := range values {
				values[i] = string(forms.replace([]byte(value)))
			}
		}
		if isPackage(req, resp) || req.Method == http.MethodHead {
			return resp, nil
		}
		return concealBody(resp, forms)
	}
}

// packageEndings are those of the files that registries serve.
var packageEndings = strings.Fields(".tgz .gz .bz2 .xz .zst .zip .whl .egg .jar .war .aar .crate .gem .nupkg .conda")

// isPackage reports whether an answer is an archive that was asked for by name. It must arrive as it is for its
// checksum to hold, and a secret in it could not be seen anyway. The type counts too, since a call picks the path.
func isPackage(req *http.Request, resp *http.Response) bool {
	named := slices.ContainsFunc(packageEndings, func(ending string) bool { return strings.HasSuffix(req.URL.Path, ending) })
	kind := resp.Header.Get("Content-Type")
	if strings.HasPrefix(kind, "application/x-git-") {
		return true // the lengths of its packets must hold
	}
	return named && resp.StatusCode/100 == 2 && slices.ContainsFunc([]string{"octet-stream", "zip", "archive", "tar", "compressed"},
		func(word string) bool { return strings.Contains(kind, word) })
}

func concealBody(resp *http.Response, forms spelled) (*http.Response, error) {
	var body io.Reader = resp.Body
	switch encoding := strings.ToLower(strings.Join(resp.Header.Values("Content-Encoding"), ",")); encoding {
	case "", "identity":
	case "gzip":
		unpacked, err := gzip.NewReader(body)
		if err == nil {
			body = unpacked
		} else if !errors.Is(err, io.EOF) { // an answer such as "not modified" has no body
			_ = resp.Body.Close()
			return nil, err
		}
	default:
		_ = resp.Body.Close()
		return nil, fmt.Errorf("it answered in the encoding %.20q, in which efr could not hide a secret", encoding)
	}
	// The copy has no trailer, which net/http would fill in later.
	out := &http.Response{
		StatusCode: resp.StatusCode, Status: resp.Status, Header: resp.Header, Request: resp.Request, ContentLength: -1,
		Body: readCloser{&concealer{from: body, forms: forms}, resp.Body},
	}
	out.Header.Del("Content-Encoding")
	out.Header.Del("Content-Length")
	return out, nil
}

// spelled lists the spellings of some secrets, the longest first.
type spelled []spelling

type spelling struct{ secret, standIn []byte }

func spellingsOf(secrets []standin.Pair) (forms spelled) {
	inJSON := func(text string) string {
		quoted, _ := json.Marshal(text) // a string
		return string(quoted[1 : len(quoted)-1])
	}
	for _, spell := range []func(string) string{
		func(text string) string { return text }, url.QueryEscape, inJSON,
		func(text string) string { return strings.ReplaceAll(text, "/", `\/`) },
		func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) },
	} {
		for _, pair := range secrets {
			secret := []byte(spell(pair.Real))
			if len(secret) > 0 && !slices.ContainsFunc(forms, func(f spelling) bool { return bytes.Equal(f.secret, secret) }) {
				forms = append(forms, spelling{secret, []byte(spell(pair.MadeUp))})
			}
		}
	}
	slices.SortStableFunc(forms, func(a, b spelling) int { return len(b.secret) - len(a.secret) })
	return forms
}

func (s spelled) replace(text []byte) []byte {
	done, _ := s.scan(nil, text, true)
	return done
}

// scan appends a text to done with its secrets replaced. Unless the text is the last, it leaves over an end that
// may be the start of a secret, and no more, so that a stream of events is not held up.
func (s spelled) scan(done, text []byte, last bool) (_, left []byte) {
	for {
		at, found := len(text), -1
		for i, form := range s {
			if start := bytes.Index(text[:min(len(text), at+len(form.secret)-1)], form.secret); start >= 0 {
				at, found = start, i
			}
		}
		if open := s.openEnd(text); !last && open <= at {
			return append(done, text[:open]...), text[open:]
		}
		if found < 0 {
			return append(done, text...), nil
		}
		done = append(append(done, text[:at]...), s[found].standIn...)
		text = text[at+len(s[found].secret):]
	}
}

// openEnd returns where the longest end of a text starts that more text could make a secret.
func (s spelled) openEnd(text []byte) int {
	open := len(text)
	for _, form := range s {
		for start := max(0, len(text)-len(form.secret)+1); start < open; start++ {
			if bytes.HasPrefix(form.secret, text[start:]) {
				open = start
			}
		}
	}
	return open
}

// concealer replaces the secrets in a stream.
type concealer struct {
	from  io.Reader
	forms spelled
	// ready is what the next reads return, and left what waits for more text.
	ready, left []byte
	// buffer is kept for ready, so that a long download allocates nothing.
	buffer []byte
	err    error
}

func (c *concealer) Read(p []byte) (int, error) {
	for len(c.ready) == 0 && c.err == nil && len(p) > 0 {
		var n int
		n, c.err = c.from.Read(p)
		c.left = append(c.left, p[:n]...)
		var left []byte
		c.buffer, left = c.forms.scan(c.buffer[:0], c.left, errors.Is(c.err, io.EOF))
		c.ready = c.buffer
		c.left = append(c.left[:0], left...)
	}
	n := copy(p, c.ready)
	if c.ready = c.ready[n:]; len(c.ready) > 0 {
		return n, nil
	}
	return n, c.err
}
