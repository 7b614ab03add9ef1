package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

func TestATurnOnEachProtocol(t *testing.T) {
	t.Parallel()
	apis := []string{"openai-chat", "openai-responses", "anthropic"}
	home, server := rig.NewHome(t), modeltest.Start(t)
	app := home.Project("app", map[string]string{"a.txt": "text of a\n"})
	// One conversation, so that each protocol also takes over what the ones before it left.
	for _, api := range apis {
		home.Config(server.Config(api))
		server.Add(modeltest.Reply{Reasoning: "musing on " + api}.
			And(modeltest.Call("read_file", `{"path": "a.txt"}`)).
			And(modeltest.Call("write_file", `{"path": "`+api+`", "content": "made"}`)),
			modeltest.Call("edit", `{"path": `), modeltest.Say("done with "+api))
		out := home.MustEfr(app, "send", "--effort", "low", "go")

		requests := server.Requests()
		second := requests[len(requests)-2]
		if !strings.Contains(out, "done with "+api) || home.Read("app/"+api) != "made" || second.Effort != "low" {
			t.Errorf("%s: got %s", api, out)
		}
		if !strings.Contains(second.Last(), "text of a") || strings.Count(string(second.Body), "musing on") != 1 {
			t.Errorf("%s: the results and its own reasoning did not go back: %s", api, second.Body)
		}
	}
}

func TestAKeyInTheTerminalJustWorks(t *testing.T) {
	t.Parallel()
	home, server := rig.NewHome(t), modeltest.Start(t)
	home.MustEfr("", "status") // the daemon starts with neither key
	env := home.Env
	for _, maker := range []string{"OPENAI", "ANTHROPIC"} {
		home.Env = slices.Concat(env, []string{maker + "_API_KEY=key-of-" + maker, maker + "_BASE_URL=" + server.URL})
		server.Add(modeltest.Say("hello"))
		home.MustEfr("", "send", "hi")
		requests := server.Requests()
		if header := requests[len(requests)-1].Header; !strings.HasSuffix(header.Get("Authorization")+header.Get("X-Api-Key"), "key-of-"+maker) {
			t.Errorf("%s: sent %v", maker, header)
		}
	}
	home.Sh("", "! grep -r key-of- .local")
}

func TestLoginAndModels(t *testing.T) {
	t.Parallel()
	home, server := rig.NewHome(t), modeltest.Start(t)
	server.AddFor("small\x1b[2J")
	server.Add(modeltest.Say("hello").Forever())
	home.Config(server.Config("openai-chat"))
	sentKey := func() string {
		home.MustEfr("", "send", "hi")
		requests := server.Requests()
		return requests[len(requests)-1].Header.Get("Authorization")
	}

	home.Sh("", `printf '\357\273\277stored-key\r\nuser: me\r\n' | efr login`)
	if got := sentKey(); got != "Bearer stored-key" {
		t.Errorf("sent %q", got)
	}
	if got := home.Sh("", "grep -rl stored-key .local .config"); got != ".local/share/efr/secrets/model-scripted.json\n" {
		t.Errorf("the key is in %s", got)
	}
	if got := home.Efr("", "login"); got.Code != 1 || !strings.Contains(got.Stderr, "got no key") {
		t.Errorf("an empty key gives %+v", got)
	}

	if got := home.MustEfr("", "models"); !strings.HasPrefix(got, "* scripted\n  small") || strings.Contains(got, "\x1b") {
		t.Errorf("efr models prints %q", got)
	}
	var list struct{ Models []string }
	rig.Must(t, json.Unmarshal([]byte(home.MustEfr("", "models", "--json")), &list))
	if len(list.Models) != 2 {
		t.Errorf("efr models --json lists %q", list.Models)
	}

	// At another address the stored key is held back, and a refused one does not replace it.
	strict := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.Header.Get("Authorization"), "stored-key") {
			t.Error("the key went to another server")
		}
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer strict.Close()
	home.MustEfr("", "config", "set", "providers.scripted.base_url", strict.URL)
	home.Sh("", `efr send hi 2>&1 | grep -q 'does not send it to'; echo wrong | efr login 2>&1 | grep -q 'it was not stored'`)
	home.Config(server.Config("openai-chat"))
	if got := sentKey(); got != "Bearer stored-key" {
		t.Errorf("sent %q after a refused login", got)
	}

	home.MustEfr("", "login", "--remove")
	if got := sentKey(); got != "" {
		t.Errorf("sent %q after --remove", got)
	}
}
