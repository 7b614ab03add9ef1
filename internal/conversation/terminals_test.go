package conversation

import (
	"errors"
	"os"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// managerWith has a config and a log, and can start no turn.
func managerWith(t *testing.T, configText string) *Manager {
	home := map[string]string{"HOME": t.TempDir()}
	paths, err := config.FindPaths(func(name string) string { return home[name] })
	must(t, errors.Join(err, paths.Create(), os.WriteFile(paths.ConfigFile(), []byte(configText), 0o600)))
	log, err := store.Open(paths.Database())
	must(t, err)
	t.Cleanup(func() { must(t, log.Close()) })
	return NewManager(Options{Gate: &gate.Gate{Paths: paths, Log: log, Settings: gate.NewSettings(paths, func(gate.Setup) {})}})
}

func TestATerminalsChoiceGoesBeforeTheConfigAndStaysItsOwn(t *testing.T) {
	m := managerWith(t, "permissions.mode = 'cautious'")
	expect := func(terminal string, req *efrv1.ChooseRequest, mode efrv1.Mode, source efrv1.Source) {
		t.Helper()
		req.Caller = &efrv1.Caller{Terminal: terminal}
		got, err := m.Choose(req)
		must(t, err)
		if got.Choices.Settings.Mode != mode || got.Choices.ModeSource != source {
			t.Errorf("terminal %s has %v", terminal, got.Choices)
		}
	}
	const manual, cautious = efrv1.Mode_MODE_MANUAL, efrv1.Mode_MODE_CAUTIOUS
	expect("a", &efrv1.ChooseRequest{Set: &efrv1.Settings{Mode: manual}}, manual, efrv1.Source_SOURCE_TERMINAL)
	expect("a", &efrv1.ChooseRequest{Set: &efrv1.Settings{Effort: "low"}}, manual, efrv1.Source_SOURCE_TERMINAL)
	expect("b", &efrv1.ChooseRequest{}, cautious, efrv1.Source_SOURCE_CONFIG)
	expect("a", &efrv1.ChooseRequest{Clear: []efrv1.Setting{efrv1.Setting_SETTING_MODE}}, cautious, efrv1.Source_SOURCE_CONFIG)
}

func TestAChoiceThatNoTurnCouldRunWithIsRefused(t *testing.T) {
	m := managerWith(t, "")
	for why, chosen := range map[string]*efrv1.Settings{
		"permissions.allow_full true": {Mode: efrv1.Mode_MODE_FULL},
		"does not know that mode":     {Mode: 99},
		"no model's name":             {Model: "two words"},
		"unknown effort":              {Effort: "heroic"},
	} {
		if _, err := m.Choose(&efrv1.ChooseRequest{Set: chosen}); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("%v gives %v, want %q", chosen, err, why)
		}
	}
}

func TestATerminalKeepsItsConversationUntilItAsksForANewOne(t *testing.T) {
	m := managerWith(t, "")
	open := func(terminal string, fresh bool) string {
		opening, err := m.FromTerminal(&efrv1.SendRequest{Caller: &efrv1.Caller{Terminal: terminal}, New: fresh})
		must(t, err)
		return opening.Conversation
	}
	first := open("a", false)
	if open("a", false) != first || open("b", false) == first || open("a", true) == first {
		t.Error("a conversation was lost or shared")
	}
}

func TestAConversationIsNamedByAStartThatOnlyItHas(t *testing.T) {
	m := managerWith(t, "")
	for _, id := range []string{"abc1", "abd2"} {
		started := eventsOf(efrv1.Origin_ORIGIN_TERMINAL, "")[0]
		started.Conversation, started.TurnId = id, "turn of "+id
		must(t, m.gate.Log.Append(started))
	}
	for name, want := range map[string]codes.Code{"abd": codes.OK, "ab": codes.InvalidArgument, "x": codes.NotFound, "": codes.NotFound} {
		if id, err := m.Named(&efrv1.Caller{Terminal: "a"}, name); status.Code(err) != want || (err == nil && id != "abd2") {
			t.Errorf("%q gives %q, %v", name, id, err)
		}
	}
}

func TestAPhoneChoosesNeitherTheModeNorTheEnvironmentNorAnyFolder(t *testing.T) {
	m := managerWith(t, "")
	send := func(dir string) (Opening, error) {
		return m.FromPhone(&efrv1.SendRequest{
			Prompt: "hi", Settings: &efrv1.Settings{Mode: efrv1.Mode_MODE_FULL},
			Caller: &efrv1.Caller{Dir: []byte(dir), Env: [][]byte{[]byte("PATH=/from/the/phone")}},
		})
	}
	if _, err := send(t.TempDir()); status.Code(err) != codes.PermissionDenied {
		t.Errorf("a folder that is no project gives %v", err)
	}
	opening, err := send(m.gate.Paths.Home)
	must(t, err)
	if opening.chosen.GetMode() != 0 || strings.Contains(strings.Join(opening.from.Env, " "), "/from/the/phone") {
		t.Errorf("the phone has chosen %v, or the environment", opening.chosen)
	}
}
