package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/efr-dev/efr/api/efr/client"
	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

func TestMain(m *testing.M) { rig.Main(m) }

func start(t *testing.T, replies ...modeltest.Reply) (*client.Client, *rig.Home) {
	t.Helper()
	server := modeltest.Start(t)
	server.Add(replies...)
	home := rig.NewHome(t)
	home.Config(server.Config("openai-chat"))
	t.Chdir(home.Project("app", nil))
	home.Enter(t)
	efr, err := client.New()
	rig.Must(t, err)
	t.Cleanup(func() { _ = efr.Close() })
	return efr, home
}

func TestAnswers(t *testing.T) {
	efr, home := start(t, modeltest.Shell("touch yes"), modeltest.Shell("touch edit"), modeltest.Shell("touch broken"),
		modeltest.Shell("touch zero"), modeltest.Shell("touch no"), modeltest.Echo())
	answers := map[string]client.Answer{
		"touch yes": client.Yes(), "touch no": client.No("not today"),
		"touch edit": client.Edit(`{"command": "touch edited"}`), "touch edited": client.Yes(),
		"touch broken": client.Edit(`{`),
	}
	result, err := efr.Send(t.Context(), "go", client.Options{
		Approve: func(_ context.Context, q *efrv1.Question) client.Answer { return answers[q.GetSummary()] },
	})
	rig.Must(t, err)
	if files := home.Sh("app", "ls"); files != "edited\nyes\n" || !strings.Contains(result.Text, "not today") {
		t.Errorf("made %q; the model says %q", files, result.Text)
	}
}

func TestWithoutAHandlerAQuestionIsANo(t *testing.T) {
	efr, home := start(t)
	call, err := efr.Call(t.Context(), "shell", json.RawMessage(`{"command": "touch ran"}`), client.Options{})
	if err != nil || call.GetOutcome() != efrv1.Outcome_OUTCOME_REFUSED || home.Exists("app/ran") {
		t.Errorf("got %v, %v", call, err)
	}
}

func TestAFailedTurnIsAnErrorAndACancelledOneEnds(t *testing.T) {
	efr, _ := start(t, modeltest.Fail(400, "no way"), modeltest.Hang("so"), modeltest.Say("back"))
	if _, err := efr.Send(t.Context(), "one", client.Options{}); err == nil || !strings.Contains(err.Error(), "no way") {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := efr.Send(ctx, "two", client.Options{OnEvent: func(event *efrv1.Event) {
		if event.GetTextDelta() != nil {
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if result, err := efr.Send(t.Context(), "three", client.Options{}); err != nil || result.Text != "back" {
		t.Errorf("got %+v, %v", result, err)
	}
}
