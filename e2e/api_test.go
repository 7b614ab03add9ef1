package e2e

import (
	"context"
	"errors"
	"io"
	"os"
	"strconv"
	"testing"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/connect"
	"github.com/efr-dev/efr/internal/rules"
)

func pathsOf(t testing.TB, home *rig.Home) config.Paths {
	t.Helper()
	paths, err := config.FindPaths(func(name string) string { value, _ := rules.LookupEnv(home.Env, name); return value })
	rig.Must(t, err)
	return paths
}

// withAPI lends a connection to a home's running daemon.
func withAPI(t testing.TB, home *rig.Home, use func(*connect.Conn)) {
	t.Helper()
	conn := connect.Existing(pathsOf(t, home))
	defer conn.Close()
	use(conn)
}

func daemonStatus(t testing.TB, home *rig.Home) (status *efrv1.StatusResponse) {
	t.Helper()
	withAPI(t, home, func(conn *connect.Conn) {
		var err error
		status, err = efrv1.NewDaemonServiceClient(conn).Status(context.Background(), &efrv1.StatusRequest{})
		rig.Must(t, err)
	})
	return status
}

func waitingQuestions(t testing.TB, home *rig.Home) (questions []*efrv1.Event) {
	t.Helper()
	withAPI(t, home, func(conn *connect.Conn) {
		list, _ := efrv1.NewApprovalServiceClient(conn).ListApprovals(context.Background(), &efrv1.ListApprovalsRequest{})
		questions = list.GetQuestions() // none while the daemon is still starting
	})
	return questions
}

// waitingQuestion waits for a question, and returns the id of the oldest.
func waitingQuestion(t testing.TB, home *rig.Home) (id string) {
	t.Helper()
	rig.Eventually(t, "a question", func() bool {
		questions := waitingQuestions(t, home)
		if len(questions) > 0 {
			id = questions[0].GetQuestion().Id
		}
		return id != ""
	})
	return id
}

func storedEvents(t testing.TB, home *rig.Home, conversation string, after uint64) (events []*efrv1.Event) {
	t.Helper()
	withAPI(t, home, func(conn *connect.Conn) {
		stream, err := efrv1.NewTurnServiceClient(conn).Watch(context.Background(), &efrv1.WatchRequest{Conversation: conversation, After: after})
		for err == nil {
			var event *efrv1.Event
			if event, err = stream.Recv(); err == nil {
				events = append(events, event)
			}
		}
		if !errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
	})
	return events
}

// processesWith lists the processes whose file in /proc, such as "cmdline", matches.
func processesWith(file string, match func(text string) bool) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, notProcess := strconv.Atoi(entry.Name())
		if text, err := os.ReadFile("/proc/" + entry.Name() + "/" + file); notProcess == nil && err == nil && match(string(text)) {
			pids = append(pids, pid)
		}
	}
	return pids
}
