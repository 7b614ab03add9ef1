package shell

import "slices"

// maxFindings bounds those that wait in a conversation with no model.
const maxFindings = 20

// findings are what the sandbox's checks have done in a conversation, such as a move to quarantine, as far as the
// user or the model may not know of it. The sandbox hands each to the first call that ends, which may be a job, a hook
// or the user's own efr run.
type findings struct{ forUser, forModel []string }

func withFindings(waiting, more []string) []string {
	for _, finding := range more {
		if !slices.Contains(waiting, finding) {
			waiting = append(waiting, finding)
		}
	}
	return waiting[max(0, len(waiting)-maxFindings):]
}

func (s *Session) changeFindings(change func(*findings)) {
	m := s.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	waiting := m.findings[s.conversation]
	change(&waiting)
	m.findings[s.conversation] = waiting
}

// keepFindings takes the notices of a call that has ended. shown says that its caller shows them to the user.
func (s *Session) keepFindings(notices []string, shown bool) {
	s.changeFindings(func(f *findings) {
		f.forModel = withFindings(f.forModel, notices)
		if !shown {
			f.forUser = withFindings(f.forUser, notices)
		}
	})
}

// FindingsForUser returns, once, what the sandbox has done to jobs that the user has not been told of.
func (s *Session) FindingsForUser() (taken []string) {
	s.keepFindings(s.Box().TakeNotices(), false)
	s.changeFindings(func(f *findings) { taken, f.forUser = f.forUser, nil })
	return taken
}

// FindingsForModel returns, once, what the sandbox has done during any call or job of the conversation.
func (s *Session) FindingsForModel() (taken []string) {
	s.keepFindings(s.Box().TakeNotices(), false)
	s.changeFindings(func(f *findings) { taken, f.forModel = f.forModel, nil })
	return taken
}
