package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

// releasePlace is where the project of a release's fixture lies, since journals hold absolute paths.
const releasePlace = "/var/tmp/efr-release"

// writeReleaseFixture has the programs in a folder hold a conversation, and packs their data with the project.
// Each release gets an archive, and the old ones stay as they are. To write one, run the test below with
// EFR_RELEASE_PROGRAMS set to that folder and EFR_RELEASE_ARCHIVE to the new file.
func writeReleaseFixture(t *testing.T, programs, archive string) {
	home, server, app := rig.NewHome(t), modeltest.Start(t), releasePlace+"/app"
	path, _ := rig.LookupEnv(home.Env, "PATH")
	home.Env = append(home.Env, "PATH="+programs+":"+path)
	home.Config(server.Config("anthropic") + inFull)
	rig.Must(t, os.MkdirAll(app, 0o755))
	home.Sh(app, "git init -q --template=; mkdir src; echo one >a; echo x >src/x; git add .; git commit -qm first; efr project add")
	server.Add(
		modeltest.Call("write_file", `{"path":"notes","content":"by the tool\n"}`), modeltest.Say("ANSWER-1"),
		modeltest.Say("THE-SUMMARY"),
		modeltest.Shell("echo two >a; git commit -qam second; echo OUTPUT-$((1+2))"), modeltest.Say("ANSWER-3"),
		modeltest.Shell("mv src lib"), modeltest.Say("ANSWER-4"),
		modeltest.Shell("echo three >a"), modeltest.Say("ANSWER-5"),
	)
	home.Sh(app, "efr send PROMPT-1; efr compact; efr send PROMPT-3; efr send PROMPT-4; efr send PROMPT-5; efr undo --yes")
	home.Sh(app, "efr history export >../export.json; efr daemon stop")
	home.Sh(releasePlace, "tar -czf "+archive+" --owner=0 --group=0 app export.json -C ~/.local/share efr/efr.db efr/snapshots; rm -rf app")
}

func TestTheConversationOfAReleaseGoesOnAndCanBeUndone(t *testing.T) {
	lock, err := os.Open(filepath.Dir(releasePlace))
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, cmp.Or(os.RemoveAll(releasePlace), lock.Close())) })
	rig.Must(t, unix.Flock(int(lock.Fd()), unix.LOCK_EX))
	archive, err := filepath.Abs(cmp.Or(os.Getenv("EFR_RELEASE_ARCHIVE"), "testdata/releases/2a7ad7d.tar.gz"))
	rig.Must(t, cmp.Or(err, os.RemoveAll(releasePlace)))
	if programs := os.Getenv("EFR_RELEASE_PROGRAMS"); programs != "" {
		writeReleaseFixture(t, programs, archive)
	}
	home, server, app := rig.NewHome(t), modeltest.Start(t), releasePlace+"/app"
	home.Config(server.Config("anthropic") + inFull)
	home.Sh("", fmt.Sprintf("mkdir -p %s .local/share; tar -xmf %s -C %[1]s; mv %[1]s/efr .local/share", releasePlace, archive))
	home.MustEfr(app, "project", "add")

	// All that the release could read of its log is still there.
	var then, now struct{ Events []any }
	rig.Must(t, json.Unmarshal([]byte(home.Read(releasePlace+"/export.json")), &then))
	rig.Must(t, json.Unmarshal([]byte(home.MustEfr(app, "history", "export")), &now))
	if len(then.Events) == 0 || !reflect.DeepEqual(now, then) {
		t.Errorf("the log is\n%v\nand the release exported\n%v", now, then)
	}
	server.Add(modeltest.Say("ok"), modeltest.Say("ok"))
	home.MustEfr(app, "send", "NEW")
	wantParts(t, string(lastRequest(server).Body), "THE-SUMMARY", "PROMPT-3", "OUTPUT-3", "ANSWER-4", "ANSWER-5", "undid turn 5")

	const state = "cat a */x; ls; git log --format=%s"
	wantState := func(want string) {
		t.Helper()
		if got := strings.Join(strings.Fields(home.Sh(app, state)), " "); got != want {
			t.Errorf("%s prints %q, want %q", state, got, want)
		}
	}
	home.MustEfr(app, "undo", "--redo", "--yes")
	wantState("three x a lib notes second first")
	wantParts(t, home.MustEfr(app, "rewind", "--turn", "4", "--yes"), "Its prompt was: PROMPT-4")
	wantState("two x a notes src second first")
	home.MustEfr(app, "send", "AGAIN")
	wantParts(t, string(lastRequest(server).Body), "THE-SUMMARY", "ANSWER-3", "!PROMPT-4", "!ANSWER-5", "!NEW")
	home.MustEfr(app, "undo", "--yes")
	home.MustEfr(app, "undo", "--yes")
	wantState("one x a src first")
}
