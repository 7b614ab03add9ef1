// Package redact hides secrets in text.
//
//	r := redact.NewRedactor(nil, env)
//	r.LearnEnvFiles(maskedFiles...)
//	text, _ = redact.Keys(r.Hide(text))
//
// It finds a value only as it is spelled, not one that a program has encoded or split.
package redact

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/efr-dev/efr/internal/rules"
)

// Redactor hides the values of secret-like variables, those that it has learnt from files, and the
// password of any URL. It is safe for concurrent use. The zero value hides nothing.
type Redactor struct {
	hidesURLs bool

	mu sync.Mutex
	// secrets is only appended to, so a copy of the slice stays good without the lock.
	secrets []secret

	learning sync.Mutex
	learnt   map[string]fileStamp
}

type secret struct{ name, value string }

// NewRedactor gathers the secret-like variables of environments, and those that are named in also,
// such as the variables of model keys.
func NewRedactor(also []string, envs ...[]string) *Redactor {
	r := &Redactor{hidesURLs: true}
	for _, env := range envs {
		for _, entry := range env {
			name, value, _ := strings.Cut(entry, "=")
			r.learn(name, value, rules.SecretVariable(name) || slices.Contains(also, name))
		}
	}
	return r
}

// Learn adds a value that the user has written into efr's config, unless it is plainly no secret.
func (r *Redactor) Learn(name, value string) {
	words := strings.Fields(value) // a header's value may start with its scheme
	if len(words) > 0 && !strings.Contains(value, "${") {
		r.learn(name, words[len(words)-1], namesSecret(name) || (LooksLikeKey(value) && !strings.Contains(value, "/")))
	}
}

// learn takes a value if it is a secret, and in any case the password of a URL in it.
func (r *Redactor) learn(name, value string, isSecret bool) {
	if isSecret {
		r.add(name, strings.TrimSpace(value))
	}
	for _, password := range findURLPasswords(value) {
		r.add(name, value[password.start:password.end])
	}
}

func (r *Redactor) add(name, value string) {
	if !WorthHiding(value) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.ContainsFunc(r.secrets, func(s secret) bool { return s.value == value }) {
		r.secrets = append(r.secrets, secret{name, value})
	}
}

func (r *Redactor) known() []secret {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.secrets
}

// commonWords are what development set-ups use for a password.
var commonWords = strings.Fields("password postgres postgresql changeme development production localhost rabbitmq username disabled required")

// WorthHiding leaves out values such as "true" and the path of a key file. They are no secrets, and
// hiding each place where they occur would garble every result.
func WorthHiding(value string) bool {
	if filepath.IsAbs(value) {
		if _, err := os.Lstat(value); err == nil {
			return false
		}
	}
	if slices.Contains(commonWords, strings.ToLower(value)) {
		return false
	}
	mixed := strings.ContainsAny(value, digits) && strings.Trim(value, digits+".") != ""
	return len(value) >= 8 || (len(value) >= 6 && mixed)
}

// WorthHidingWithName reports whether a value is worth hiding where it stands alone, as a PIN does after its name.
func WorthHidingWithName(value string) bool {
	const shortestPIN = 4
	return WorthHiding(value) || (len(value) >= shortestPIN && strings.ContainsAny(value, digits) && !filepath.IsAbs(value))
}

// LearnSecret adds a value that is known to be a secret. One that is not distinct is hidden only in its assignment.
func (r *Redactor) LearnSecret(name, value string, distinct bool) {
	if distinct {
		r.add(name, value)
	} else if WorthHidingWithName(value) && !WorthHiding(value) {
		r.add(name, name+"="+value)
	}
}

// Hide replaces each secret value in a text with a mark that names its variable.
func (r *Redactor) Hide(text string) string { return cover(text, r.find(text)) }

func (r *Redactor) find(text string) []finding {
	found := r.findValues(text)
	if r.hidesURLs {
		found = append(found, findURLPasswords(text)...)
	}
	return found
}

func (r *Redactor) findValues(text string) (found []finding) {
	for _, s := range r.known() {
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
	// passed is the end of what has gone out, in which the start of a URL may lie.
	passed, held string
}

func (s *stream) Write(p []byte) (int, error) {
	if !s.redactor.hidesURLs && len(s.redactor.known()) == 0 {
		return s.out.Write(p)
	}
	s.held += string(p)
	return len(p), s.emit(false)
}

func (s *stream) Close() error { return s.emit(true) }

// emit writes as much of what is held as reads the same whatever follows, or at the end all of it.
func (s *stream) emit(atEnd bool) error {
	r, text, from := s.redactor, s.passed+s.held, len(s.passed)
	found := slices.DeleteFunc(r.find(text), func(f finding) bool { return f.start < from })
	cut := len(text)
	if !atEnd {
		cut = max(r.unfinished(text), from)
	}
	var settled []finding
	for _, f := range merged(found) {
		if f.end > cut {
			cut = min(cut, f.start) // the cut must not fall inside a whole secret that overlaps the unfinished one
			break
		}
		settled = append(settled, finding{f.start - from, f.end - from, f.name})
	}
	s.passed, s.held = strings.Clone(text[max(cut-maxAuthority, 0):cut]), text[cut:]
	if cut == from {
		return nil
	}
	_, err := io.WriteString(s.out, cover(text[from:cut], settled))
	return err
}

// unfinished returns where an end of text starts that more text could make a secret, or its length.
func (r *Redactor) unfinished(text string) int {
	cut := len(text)
	if r.hidesURLs {
		cut = openPassword(text)
	}
	for _, s := range r.known() {
		for at := max(0, len(text)-len(s.value)+1); at < cut; at++ {
			if strings.HasPrefix(s.value, text[at:]) {
				cut = at
			}
		}
	}
	return cut
}
