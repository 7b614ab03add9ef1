package shell

// Manager holds the sessions.
type Manager struct{ Scratch string }

var interimDir, interimScratch string

// Session returns a conversation's shell.
func (m *Manager) Session(id string) *Session { interimScratch = m.Scratch + "/" + id; return &Session{} }

// Throwaway returns a shell that never runs.
func (m *Manager) Throwaway(dir string, _ []string) *Session { interimDir = dir; return m.Session("x") }

// Close ends all sessions.
func (m *Manager) Close() {}

// Follow follows the terminal.
func (s *Session) Follow(dir string, _ []string) { interimDir = dir }

// Dir is the directory.
func (s *Session) Dir() string { return interimDir }

// Scratch is $SCRATCH.
func (s *Session) Scratch() string { return interimScratch }
