package shell

import (
	"maps"
	"slices"
	"time"
)

// pastRecords is how many earlier states of its records a session keeps.
const pastRecords = 256

// pastRecord is what the calls had changed up to a moment at which they changed more.
type pastRecord struct {
	until           time.Time
	user, sandboxed record
}

func (r record) equal(other record) bool {
	return maps.Equal(r.variables, other.variables) && maps.Equal(r.functions, other.functions)
}

// keepPast remembers the records as they are, if they have changed when done is called. The caller holds mu.
func (s *Session) keepPast() (done func()) {
	past := pastRecord{time.Now(), s.user.clone(), s.sandboxed.clone()}
	return func() {
		if !past.user.equal(s.user) || !past.sandboxed.equal(s.sandboxed) {
			s.past = append(s.past[max(0, len(s.past)+1-pastRecords):], past)
		}
	}
}

// Rewind gives the hidden shell the variables and the functions that it had at a moment.
func (s *Session) Rewind(to time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.keepPast()()
	if at := slices.IndexFunc(s.past, func(p pastRecord) bool { return p.until.After(to) }); at >= 0 {
		s.user, s.sandboxed = s.past[at].user.clone(), s.past[at].sandboxed.clone()
	}
}
