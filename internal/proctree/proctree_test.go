package proctree

import (
	"net"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
)

func TestANameCannotForgeAStat(t *testing.T) {
	got, err := parseStat("7 (a) Z 1 (b) S 3 7 5 34816 7 0 0 0 0 0 20 2 0 0 20 0 1 0 999 0 0\n")
	if want := (Stat{Name: "a) Z 1 (b", Parent: 3, Session: 5, Terminal: 34816, Started: 999, Worked: 22}); got != want || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, text := range []string{"", ")(", "7 (a) S 3", "7 (a) S x 7 5 0 7 0 0 0 0 0 20 2 0 0 20 0 1 0 999"} {
		if _, err := parseStat(text); err == nil {
			t.Errorf("%q gives no error", text)
		}
	}
}

func TestWhatIsReadOfAChild(t *testing.T) {
	child := exec.CommandContext(t.Context(), "sh", "-c", "echo ready; read line")
	child.Env = []string{"ONLY=this"}
	input, _ := child.StdinPipe()
	output, _ := child.StdoutPipe()
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = input.Close(), child.Wait() }()
	if _, err := output.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	pid := child.Process.Pid
	if below, err := Descendants(os.Getpid()); !slices.Contains(below, pid) || !slices.Contains(Children(os.Getpid()), pid) || !IsOwn(pid) {
		t.Errorf("%d is not among %v: %v", pid, below, err)
	}
	if args, env := Arguments(pid), Environ(pid); !slices.Equal(args, child.Args) || !slices.Equal(env, child.Env) {
		t.Errorf("it runs %q with %q", args, env)
	}
	if status, err := StatusOf(pid); status.Process != pid || status.Threads != 1 || status.Memory == 0 || ProportionalMemory(pid) == 0 {
		t.Errorf("its status is %+v, %v", status, err)
	}
}

func TestUmask(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o027))
	if mask, err := Umask(); mask != 0o027 {
		t.Errorf("got %o, %v", mask, err)
	}
}

func TestOnlyAProcesssOwnSocketsAreListed(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	want := []TCPSocket{{Local: listener.Addr().(*net.TCPAddr).Port, Listening: true}}
	if got := TCPSockets([]int{os.Getpid()}); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
