package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

func TestThePhoneShowsTheTrueState(t *testing.T) {
	t.Parallel()
	s := newPhoneScene(t)
	s.pair()
	s.pausedTurns()
	s.aLineOfEfrRun()
	s.codeAndChanges()
	s.aSteerShowsAtOnce()
	s.openInMidReply()
	s.anInquiry()
	s.unsentTextAndPlaces()
	s.earlierTurns()
	s.aDeadLink()
}

// converse sends a prompt from the page, and waits for the end of its turn.
func (s *phoneScene) converse(reply string) {
	s.model.Add(modeltest.Say(reply))
	s.say("go on")
	s.waitFor(reply)
	s.waitUntilIdle()
}

func (s *phoneScene) pausedTurns() {
	const pausedNotes = "document.querySelectorAll('.paused').length == %d"
	s.model.Add(modeltest.Shell("touch ~/first"))
	s.say("make a file")
	s.waitFor("Allow shell?")
	s.home.MustEfr("", "daemon", "restart")
	s.until(fmt.Sprintf(pausedNotes, 1))
	s.waitUntilIdle()
	s.look("paused")
	s.converse("Said after the restart.")

	s.model.Add(modeltest.Shell("touch ~/second"))
	if got := s.home.Efr(s.app, "send", "--mode", "cautious", "--approvals", "pause", "make another"); got.Code != 4 {
		s.t.Fatalf("%+v", got)
	}
	s.until(fmt.Sprintf(pausedNotes, 2))
	s.waitUntilIdle()
	s.converse("Said after the pause.")
	for _, waiting := range waitingQuestions(s.t, s.home) {
		s.model.Add(modeltest.Say("Left alone."))
		s.home.MustEfr(s.app, "approvals", "reject", waiting.GetQuestion().Id)
	}
	s.until("!document.querySelector('.question, .paused')")
	s.waitUntilIdle()
}

func (s *phoneScene) aLineOfEfrRun() {
	run := s.home.Command(s.app, "efr", "run", "--", "cat; echo held-$?")
	input, err := run.StdinPipe()
	rig.Must(s.t, err)
	rig.Must(s.t, run.Start())
	s.until("[...document.querySelectorAll('.call .state')].at(-1)?.textContent == 'running'")
	if s.eval("document.querySelector('#stop').hidden") != "true" {
		s.t.Error("a line of efr run looks stoppable")
	}
	rig.Must(s.t, input.Close())
	rig.Must(s.t, run.Wait())
}

func (s *phoneScene) codeAndChanges() {
	s.model.Add(modeltest.Shell("sed -i s/shop/store/ README.md; rm package.json; for n in 1 2 3; do echo new$n > f$n; done"),
		modeltest.Say("- the norm:\n\n  ```python\n  x**2 + y**2\n  ```\n"))
	s.home.MustEfr(s.app, "send", "tidy up")
	s.waitFor("x**2 + y**2")
	s.until("(document.querySelector('.changes')?.scrollIntoView(), document.querySelectorAll('.changes .file').length == 5)")
	s.eval("document.querySelectorAll('.changes .file').forEach(file => file.open = true)")
	for _, part := range []string{"-a shop\n+a store", "package.json", "-{}", "+new3"} {
		s.waitFor(part)
	}
	s.look("changes")
}

func (s *phoneScene) aSteerShowsAtOnce() {
	s.model.Add(modeltest.Shell("tail -f README.md"))
	s.say("watch it")
	s.until("[...document.querySelectorAll('.call .state')].at(-1)?.textContent == 'running'")
	s.say("only the first line")
	s.until("[...document.querySelectorAll('.prompt')].at(-1).textContent == 'only the first line'")

	killDaemon(s.t, int(daemonStatus(s.t, s.home).Pid))
	s.home.MustEfr("", "status")
	s.waitUntilIdle()
	s.converse("Said after the crash.")
	if requests := s.model.Requests(); !strings.Contains(requests[len(requests)-1].String(), "only the first line") {
		s.t.Error("the crash lost the steer")
	}
}

func (s *phoneScene) openInMidReply() {
	begin := make(chan struct{})
	s.model.Add(modeltest.Reply{Text: "some words", Wait: begin, Pause: make(chan struct{})})
	s.say("talk at length")
	s.until("!document.querySelector('#stop').hidden")
	s.do(chromedp.Reload())
	s.waitFor("talk at length")
	close(begin)
	s.waitFor("This reply is under way")
	s.waitFor("some words")
	s.tap("#stop")
	s.waitUntilIdle()
	s.do(chromedp.Reload())
	s.waitFor("some words")
}

func (s *phoneScene) anInquiry() {
	s.model.Add(modeltest.Call("checklist", `{"items": [{"text": "read the code", "state": "done"}, {"text": "choose a name", "state": "doing"}]}`),
		modeltest.Call("ask_user", `{"question": "Which name?", "options": ["north", "south"]}`), modeltest.Echo(),
		modeltest.Say("Named.")) // after the reminder of the open item
	s.say("name it")
	s.waitFor("choose a name")
	s.waitFor("The agent asks: Which name?")
	s.look("inquiry")
	s.tap(".question .option")
	s.waitFor("The user answers: north")
	s.waitFor("Named.")
	s.waitUntilIdle()
}

func (s *phoneScene) unsentTextAndPlaces() {
	other := s.home.Project("other", nil)
	first := s.eval("location.hash")
	s.tap("#text")
	s.do(chromedp.KeyEvent("not sent"))
	s.tap("#back")
	s.tap("#new")
	s.until(fmt.Sprintf("document.querySelector('#place')?.value == %q", s.app))
	if text := s.eval("text.value"); text != "" {
		s.t.Errorf("the new conversation starts with %q", text)
	}
	s.look("new")
	s.eval(fmt.Sprintf("place.value = %q", other))
	s.converse("Said in the other project.")
	if place := s.eval("subtitle.textContent"); place != other {
		s.t.Errorf("it ran in %s", place)
	}
	s.eval(fmt.Sprintf("location.hash = %q", first))
	s.until("text.value == 'not sent'")
	s.clearText()
}

func (s *phoneScene) earlierTurns() {
	for range 30 {
		s.home.MustEfr(s.app, "run", "--", "true")
	}
	s.do(chromedp.Reload())
	s.waitFor("Show earlier turns")
	if strings.Contains(s.text(), "It is a small web shop.") {
		s.t.Error("the first turn is shown already")
	}
	s.tap(".earlier")
	s.waitFor("It is a small web shop.")
}

// aDeadLink stops efrd, whose port then takes connections and never answers.
func (s *phoneScene) aDeadLink() {
	pid := int(daemonStatus(s.t, s.home).Pid)
	rig.Must(s.t, syscall.Kill(pid, syscall.SIGSTOP))
	defer func() { rig.Must(s.t, syscall.Kill(pid, syscall.SIGCONT)) }()
	s.tap("#back")
	s.waitFor("No connection")
}
