package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

// phoneScene is a user whose default mode is auto, with one conversation and a paired browser.
type phoneScene struct {
	*browser
	home         *rig.Home
	model        *modeltest.Server
	app, address string
}

func newPhoneScene(t *testing.T) *phoneScene {
	rig.NeedSandbox(t)
	s := &phoneScene{home: rig.NewHome(t), model: modeltest.Start(t)}
	s.browser = newBrowser(t, s.home)
	s.address = unusedAddress(t)
	s.home.Config(s.model.Config("openai-chat") + "\n[permissions]\nmode = 'auto'\n")
	s.app = s.home.Project("app", map[string]string{"README.md": "a shop\n", "package.json": "{}\n"})
	s.model.Add(modeltest.Say("It is a small **web shop**. Run it with `make serve`."))
	s.home.MustEfr(s.app, "send", "what is this project?")
	return s
}

func TestPhonePage(t *testing.T) {
	t.Parallel()
	s := newPhoneScene(t)
	s.pair()
	s.allowAQuestion()
	s.leaveSudoToTheMachine()
	s.interruptALooserTurn()
	s.catchUp()
	s.startAConversation()
	s.revoke()
}

func (s *phoneScene) pair() {
	if got := s.home.Efr("", "phone", "pair"); got.Code != 1 || !strings.Contains(got.Stderr, "remote.listen") {
		s.t.Errorf("pairing while the page is off: %+v", got)
	}
	s.home.MustEfr("", "config", "set", "remote.listen", s.address)
	s.do(chromedp.Navigate(regexp.MustCompile(`http://\S+`).FindString(s.home.MustEfr("", "phone", "pair", "pocket"))))
	s.waitFor("what is this project?")
	if address := s.eval("location.href"); strings.Contains(address, "pair") {
		s.t.Errorf("the code stays in the address: %s", address)
	}
	s.tap(".row")
	s.waitFor("It is a small web shop.")
}

func (s *phoneScene) allowAQuestion() {
	const markup = `<img src=x onerror="document.title='run'"><b>stays text</b>`
	s.home.Write("notes.txt", "milk\neggs\n")
	s.model.Add(modeltest.Call("read_file", `{"path":"~/notes.txt"}`),
		modeltest.Call("edit", `{"path":"~/notes.txt","old":"eggs","new":"tea\u202e\u001b[2K"}`), modeltest.Say("Done. "+markup))
	s.say("change my notes")
	s.waitFor("a turn from the phone runs with at most cautious")
	s.waitFor("-eggs\n+tea\\u{202e}\\u{1b}[2K")
	s.tap(".question input")
	s.look("question")
	if s.home.Read("notes.txt") != "milk\neggs\n" {
		s.t.Error("the edit did not wait")
	}
	s.tap(".allow")
	s.waitFor("Allowed from a phone")
	s.waitFor(markup)
	if !strings.Contains(s.home.Read("notes.txt"), "tea") || s.eval("document.querySelector('main img, main b')") != "null" {
		s.t.Errorf("notes.txt holds %q, and the page %s", s.home.Read("notes.txt"), s.eval("document.body.innerHTML"))
	}
	s.waitUntilIdle()
}

// post sends a request that the page does not offer, and returns its status. The path may hold ${…}.
func (s *phoneScene) post(path, body string) string {
	return s.eval(fmt.Sprintf("(await fetch(`api/%s`, {method: 'POST', body: %q, "+
		"headers: {Authorization: 'Bearer ' + localStorage.getItem('efr-device-key')}})).status", path, body))
}

func (s *phoneScene) waitUntilIdle() {
	s.until("document.querySelector('#stop').hidden")
}

func (s *phoneScene) leaveSudoToTheMachine() {
	s.model.Add(modeltest.Shell("sudo true"), modeltest.Say("I left it."))
	s.say("try it as root")
	s.waitFor("Waiting for the machine")
	s.look("local-only")
	if s.eval("document.querySelector('.allow')") != "null" {
		s.t.Error("the page offers an answer")
	}
	id := regexp.MustCompile(`"id": ?"([^"]+)"`).FindStringSubmatch(s.home.MustEfr(s.app, "approvals", "list", "--json"))[1]
	if status := s.post("questions/"+id+"/answer", `{"answer":"yes"}`); status != "403" {
		s.t.Errorf("a phone's yes to sudo got status %s", status)
	}
	s.home.MustEfr(s.app, "approvals", "reject", id)
	s.waitFor("Denied at the machine")
	s.waitFor("I left it.")
	s.waitUntilIdle()
}

func (s *phoneScene) interruptALooserTurn() {
	s.model.Add(modeltest.Hang("Thinking it over"))
	send := s.home.Command(s.app, "efr", "send", "take your time")
	rig.Must(s.t, send.Start())
	s.waitFor("Thinking it over")
	s.until("send.disabled && text.placeholder == 'Stop it, or wait'")
	steer := `conversations/${location.hash.slice(3)}/steer`
	if status := s.post(steer, `{"text":"and do more"}`); status != "403" {
		s.t.Errorf("a phone's steer of a turn in auto got status %s", status)
	}
	s.look("running")
	s.tap("#stop")
	s.waitFor("Interrupted")
	if send.Wait() == nil {
		s.t.Error("the terminal's turn ended as if it were done")
	}
}

func (s *phoneScene) catchUp() {
	s.home.MustEfr("", "config", "unset", "remote.listen")
	s.model.Add(modeltest.Say("Said while you were away."))
	s.home.MustEfr(s.app, "send", "go on")
	s.waitFor("No connection")
	s.home.MustEfr("", "config", "set", "remote.listen", s.address)
	s.waitFor("Said while you were away.")
	if text := s.text(); strings.Count(text, "I left it.") != 1 || strings.Contains(text, "No connection") {
		s.t.Errorf("after catching up the page shows:\n%s", text)
	}
}

func (s *phoneScene) startAConversation() {
	s.tap("#back")
	s.tap("#new")
	s.model.Add(modeltest.Shell("touch ~/made"), modeltest.Echo())
	s.say("make a file")
	s.waitFor("Allow shell?")
	s.tap("#back")
	s.waitFor("question")
	s.look("list")
	s.tap(".row:has(.asks)")
	s.waitFor("Waits for an answer")
	s.tap(".question input")
	s.do(chromedp.KeyEvent("not there"))
	s.tap(".deny")
	s.waitFor("Denied from a phone: not there")
	s.waitUntilIdle()
	if requests := s.model.Requests(); s.home.Exists("made") || !strings.Contains(requests[len(requests)-1].Last(), "not there") {
		s.t.Error("the no did not hold, or its reason did not reach the model")
	}
}

func (s *phoneScene) revoke() {
	if list := s.home.MustEfr("", "phone", "list"); !strings.Contains(list, "pocket") {
		s.t.Errorf("efr phone list:\n%s", list)
	}
	s.home.MustEfr("", "phone", "revoke", "pocket")
	// The open conversation asks nothing by itself, so this shows that its stream was cut.
	s.waitFor("This device is no longer paired")
	s.look("revoked")
	if list := s.home.MustEfr("", "phone", "list", "--json"); strings.TrimSpace(list) != "[]" {
		s.t.Errorf("efr phone list --json: %s", list)
	}
}
