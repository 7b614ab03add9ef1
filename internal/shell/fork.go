package shell

import "maps"

// Fork returns a copy of the hidden shell, whose directory, variables and functions go their own way from
// now on. It shares the conversation's sandbox, $SCRATCH and jobs.
func (s *Session) Fork() *Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	fork := s.manager.newSession(s.conversation)
	fork.preview, fork.dir, fork.tmp = s.preview, s.dir, s.tmp
	fork.terminalEnv = s.terminalEnv
	fork.user, fork.sandboxed = s.user.clone(), s.sandboxed.clone()
	return fork
}

func (r record) clone() record {
	r.variables, r.functions = maps.Clone(r.variables), maps.Clone(r.functions)
	return r
}
