package sandbox

import (
	"io/fs"
	"os"

	"github.com/efr-dev/efr/internal/sandbox/limits"
)

// Command is a program to start. It never shares a session with the daemon.
type Command struct {
	// Argv[0] is the program's absolute path.
	Argv []string
	Env  []string
	// Dir is the working directory, as the call sees it.
	Dir string
	// Files become descriptors 0, 1, 2 and so on, in blocking mode; nil is /dev/null. The caller may
	// close them once Start returns.
	Files []*os.File
	// Terminal, if set, is the slave side of a pty, and becomes the controlling terminal.
	Terminal *os.File
	// Umask is nil for the daemon's own.
	Umask *fs.FileMode
	// Limits end a call that takes too much. The zero value has none.
	Limits limits.Limits
}
