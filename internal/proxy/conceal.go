package proxy

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/standin"
)

// Sender sends a request on its way.
type Sender func(*http.Request) (*http.Response, error)

// Concealing returns a sender for requests that carry secrets. Where a server echoes one, in a header or in the body,
// the call reads its stand-in. It knows a secret as it is, and as JSON, a URL or base64 spell it.
func Concealing(send Sender, secrets []standin.Pair) Sender {
	return concealing(send, secrets, func(*http.Request, *http.Response) bool { return false })
}

// ConcealingLogin is [Concealing] for the login of a registry or a repository, whose packages pass as they are.
func ConcealingLogin(send Sender, secrets []standin.Pair) Sender {
	return concealing(send, secrets, isPackage)
}

func concealing(send Sender, secrets []standin.Pair, passes func(*http.Request, *http.Response) bool) Sender {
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
		if passes(req, resp) || req.Method == http.MethodHead {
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

func concealBody(resp *http.Response, forms spellings) (*http.Response, error) {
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
