package main

import (
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestOnlyTheHarmlessLineRuns(t *testing.T) {
	rig.NeedProgram(t, "make")
	server := modeltest.Start(t)
	server.Add(modeltest.Shell("make test"), modeltest.Shell("make test; make deploy"), modeltest.Say("done"))
	home := rig.NewHome(t)
	home.Config(server.Config("openai-chat"))
	t.Chdir(home.Project("app", map[string]string{"Makefile": "test deploy:\n\ttouch $@.ran\n"}))
	home.Enter(t)

	rig.Must(t, run("test and deploy"))
	if told := server.Requests()[2].Last(); !home.Exists("app/test.ran") || home.Exists("app/deploy.ran") || !strings.Contains(told, "only make build") {
		t.Errorf("the wrong lines ran; the model read %q", told)
	}
}
