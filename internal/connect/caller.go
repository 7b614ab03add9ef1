package connect

import (
	"bytes"
	"fmt"
	"os"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// noTerminal is the one terminal that all callers without any share.
const noTerminal = "none"

// Caller describes this process to efrd: its terminal, directory and environment.
func Caller() *efrv1.Caller {
	dir, err := os.Getwd()
	if err != nil {
		dir = os.Getenv("PWD") // deleted; efrd can still name it
	}
	caller := &efrv1.Caller{Terminal: Terminal(), Dir: []byte(dir), Umask: umask()}
	for _, pair := range os.Environ() {
		caller.Env = append(caller.Env, []byte(pair))
	}
	return caller
}

// umask is nil if it cannot be read. The system call would have to change it, under other threads.
func umask() *uint32 {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "\nUmask:")
	var mask uint32
	if _, err := fmt.Sscanf(rest, "%o", &mask); err != nil {
		return nil
	}
	return &mask
}

// Terminal is EFR_TERMINAL, or else the controlling tty together with its session. The kernel gives a
// closed window's tty to the next one, which must not inherit its mode.
func Terminal() string {
	if id := os.Getenv("EFR_TERMINAL"); id != "" {
		return strings.ToValidUTF8(id, "?")
	}
	self := processStat("self")
	if self.tty == "" || self.tty == "0" {
		return noTerminal
	}
	return fmt.Sprintf("tty:%s:%s:%s", self.tty, self.session, processStat(self.session).started)
}

type process struct{ session, tty, started string }

// processStat reads fields 6, 7 and 22 of proc_pid_stat(5). They are empty if the process is gone.
func processStat(pid string) process {
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	// Field 2, the name, may hold spaces and brackets.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	const first = 3
	if len(fields) <= 22-first {
		return process{}
	}
	return process{session: fields[6-first], tty: fields[7-first], started: fields[22-first]}
}
