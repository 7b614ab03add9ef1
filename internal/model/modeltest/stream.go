package modeltest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// object is a JSON object. The wire formats are spelled out as literals, to be read beside the
// providers' documentation.
type object = map[string]any

func encode(value object) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // the literals of this package hold only strings and numbers
	}
	return string(data)
}

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, encode(body))
}

// stream writes server-sent events. A client that has left is no error of the script's.
type stream struct {
	w       http.ResponseWriter
	request Request
	blocks  int // the content blocks so far, which Anthropic numbers
}

func newStream(w http.ResponseWriter, request Request) *stream {
	w.Header().Set("Content-Type", "text/event-stream")
	return &stream{w: w, request: request}
}

func (s *stream) data(data string) {
	_, _ = fmt.Fprintf(s.w, "data: %s\n\n", data)
	_ = http.NewResponseController(s.w).Flush()
}

func (s *stream) event(kind string, fields object) {
	fields["type"] = kind
	_, _ = fmt.Fprintf(s.w, "event: %s\n", kind)
	s.data(encode(fields))
}

// words cuts text into the pieces of a stream.
func words(text string) []string {
	return slices.DeleteFunc(strings.SplitAfter(text, " "), func(word string) bool { return word == "" })
}

// halves cuts a call's input in two, so that a client has to join it.
func halves(input string) []string {
	runes := []rune(input)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}
