package e2e

import (
	"errors"
	"io"
	"testing"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/buildinfo"
	"github.com/efr-dev/efr/internal/connect"
)

// asOtherVersion makes this process a client of another version than the daemon, which it starts.
func asOtherVersion(t *testing.T) (home *rig.Home, conn *connect.Conn, pid int64) {
	t.Helper()
	home = rig.NewHome(t)
	t.Chdir(home.Project("app", nil))
	home.Enter(t)
	home.MustEfr("", "status")
	version := buildinfo.Version
	buildinfo.Version = "other"
	conn = connect.New(pathsOf(t, home))
	t.Cleanup(func() {
		buildinfo.Version = version
		rig.Must(t, conn.Close())
	})
	return home, conn, daemonStatus(t, home).Pid
}

func TestAnIdleDaemonOfAnotherVersionIsReplacedOnce(t *testing.T) {
	_, conn, old := asOtherVersion(t)
	var pids [2]int64
	for i := range pids {
		status, err := efrv1.NewDaemonServiceClient(conn).Status(t.Context(), &efrv1.StatusRequest{})
		rig.Must(t, err)
		pids[i] = status.Pid
	}
	if pids[0] == old || pids[1] != pids[0] {
		t.Errorf("after daemon %d, %v answered; want one new daemon", old, pids)
	}
}

func TestALineThatReplacesTheDaemonRunsOnce(t *testing.T) {
	home, conn, old := asOtherVersion(t)
	stream, err := efrv1.NewRunServiceClient(conn).Run(t.Context())
	rig.Must(t, err)
	start := &efrv1.RunStart{Caller: connect.Caller(), Line: "echo ran >> count"}
	rig.Must(t, stream.Send(&efrv1.RunRequest{Kind: &efrv1.RunRequest_Start{Start: start}}))
	rig.Must(t, stream.CloseSend())
	for err == nil {
		_, err = stream.Recv()
	}
	if now := daemonStatus(t, home).Pid; !errors.Is(err, io.EOF) || now == old || home.Read("app/count") != "ran\n" {
		t.Errorf("the stream ended with %v; daemon %d, then %d; the line wrote %q", err, old, now, home.Read("app/count"))
	}
}

func TestABusyDaemonOfAnotherVersionStays(t *testing.T) {
	home, conn, old := asOtherVersion(t)
	busy := home.Command("app", "efr", "run", "--", "cat > busy")
	input, err := busy.StdinPipe()
	rig.Must(t, errors.Join(err, busy.Start()))
	rig.Eventually(t, "the line to start", func() bool { return home.Exists("app/busy") })
	status, err := efrv1.NewDaemonServiceClient(conn).Status(t.Context(), &efrv1.StatusRequest{})
	rig.Must(t, errors.Join(err, input.Close(), busy.Wait()))
	if status.Pid != old {
		t.Errorf("daemon %d answered, want %d", status.Pid, old)
	}
}
