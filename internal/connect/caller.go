package connect

import (
	"fmt"
	"os"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/proctree"
)

// noTerminal is the one terminal that all callers without any share.
const noTerminal = "none"

// Caller describes this process to efrd: its terminal, directory and environment.
func Caller() *efrv1.Caller {
	dir, err := os.Getwd()
	if err != nil {
		dir = os.Getenv("PWD") // deleted; efrd can still name it
	}
	caller := &efrv1.Caller{Terminal: Terminal(), Dir: []byte(dir)}
	if mask, err := proctree.Umask(); err == nil {
		caller.Umask = &mask
	}
	for _, pair := range os.Environ() {
		caller.Env = append(caller.Env, []byte(pair))
	}
	return caller
}

// Terminal is EFR_TERMINAL, or else the controlling tty together with its session. The kernel gives a
// closed window's tty to the next one, which must not inherit its mode.
func Terminal() string {
	if id := os.Getenv("EFR_TERMINAL"); id != "" {
		return strings.ToValidUTF8(id, "?")
	}
	self, err := proctree.StatOf(os.Getpid())
	if err != nil || self.Terminal == 0 {
		return noTerminal
	}
	leader, _ := proctree.StatOf(self.Session) // it may have ended
	return fmt.Sprintf("tty:%d:%d:%d", self.Terminal, self.Session, leader.Started)
}
