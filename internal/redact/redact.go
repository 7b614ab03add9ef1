// Package redact hides secrets in text.
//
//	text, _ = redact.Keys(redact.NewRedactor(nil, env).Hide(text))
//
// It finds a value only as it is spelled, not one that a program has encoded or split.
package redact

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

// Redactor hides the values of secret-like variables. The zero value hides nothing.
type Redactor struct {
	secrets []secret
}

type secret struct{ name, value string }

// NewRedactor gathers the secret-like variables of environments, and those that are named in also,
// such as the variables of model keys.
func NewRedactor(also []string, envs ...[]string) *Redactor {
	r := &Redactor{}
	for _, env := range envs {
		for _, entry := range env {
			name, value, _ := strings.Cut(entry, "=")
			value = strings.TrimSpace(value)
			if (rules.SecretVariable(name) || slices.Contains(also, name)) && worthHiding(value) {
				r.secrets = append(r.secrets, secret{name, value})
			}
		}
	}
	return r
}

// worthHiding leaves out values such as "true" and the path of a key file. They are no secrets, and
// hiding each place where they occur would garble every result.
func worthHiding(value string) bool {
	if filepath.IsAbs(value) {
		if _, err := os.Lstat(value); err == nil {
			return false
		}
	}
	mixed := strings.ContainsAny(value, digits) && strings.Trim(value, digits+".") != ""
	return len(value) >= 8 || len(value) >= 6 && mixed
}

// Hide replaces each secret value in a text with a mark that names its variable.
func (r *Redactor) Hide(text string) string { return cover(text, r.find(text)) }

func (r *Redactor) find(text string) (found []finding) {
	for _, s := range r.secrets {
		for at := range occurrences(text, s.value) {
			found = append(found, finding{at, at + len(s.value), s.name})
		}
	}
	return found
}

// Writer returns a writer that hides secret values also where two writes split one. It holds back only
// an end that could start a secret, until the next write or Close. Close does not close w.
func (r *Redactor) Writer(w io.Writer) io.WriteCloser { return &stream{redactor: r, out: w} }

type stream struct {
	redactor *Redactor
	out      io.Writer
	held     string
}

func (s *stream) Write(p []byte) (int, error) {
	if len(s.redactor.secrets) == 0 {
		return s.out.Write(p)
	}
	text := s.held + string(p)
	cut := s.redactor.settled(text)
	s.held = text[cut:]
	return len(p), s.emit(text[:cut])
}

func (s *stream) Close() error {
	rest := s.held
	s.held = ""
	return s.emit(rest)
}

func (s *stream) emit(text string) error {
	if text == "" {
		return nil
	}
	_, err := io.WriteString(s.out, s.redactor.Hide(text))
	return err
}

// settled returns the length of the start of text that reads the same whatever follows.
func (r *Redactor) settled(text string) int {
	cut := len(text)
	for _, s := range r.secrets {
		for at := max(0, len(text)-len(s.value)+1); at < cut; at++ {
			if strings.HasPrefix(s.value, text[at:]) {
				cut = at
			}
		}
	}
	if cut == len(text) {
		return cut
	}
	// The cut must not fall inside a whole secret that overlaps the unfinished one.
	for _, f := range merged(r.find(text)) {
		if f.start < cut && cut < f.end {
			return f.start
		}
	}
	return cut
}
