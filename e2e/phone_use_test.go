package e2e

import (
	"fmt"
	"net"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

// The page is behind nginx, below a path and under another port, as a user's reverse proxy would serve it.
func TestThePhoneInEverydayUseBehindAReverseProxy(t *testing.T) {
	t.Parallel()
	s := newPhoneScene(t)
	s.pairThroughNginx()
	s.aQuestionOfAnotherConversation()
	s.wordsInAutoAndInFull()
	s.typingDuringASend()
	s.readingWhileAReplyEnds()
	s.sleepAndWake()
	s.stepsOfAWrappedProgram()
	s.largeText()
	s.newAfterAnOutage()
}

func (s *phoneScene) pairThroughNginx() {
	rig.NeedProgram(s.t, "/usr/sbin/nginx")
	public := unusedAddress(s.t)
	temporary := ""
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		temporary += kind + "_temp_path tmp;"
	}
	s.home.Write("nginx/nginx.conf", fmt.Sprintf(`daemon off; master_process off; pid pid; events {}
		http { access_log off; %s server { listen %s; location /efr/ { proxy_pass http://%s/; } } }`, temporary, public, s.address))
	nginx := s.home.Command("", "/usr/sbin/nginx", "-p", s.home.Path("nginx"), "-c", "nginx.conf", "-e", "errors")
	rig.Must(s.t, nginx.Start())
	s.t.Cleanup(func() {
		_ = nginx.Process.Kill() // it may have failed to start
		_ = nginx.Wait()
	})
	rig.Eventually(s.t, "nginx", func() bool {
		conn, err := net.Dial("tcp", public)
		return err == nil && conn.Close() == nil
	})
	s.home.MustEfr("", "config", "set", "remote.listen", s.address)
	s.home.MustEfr("", "config", "set", "remote.url", "http://"+public+"/efr")
	for _, screen := range []string{"first", "second"} {
		s.do(chromedp.Navigate("about:blank#"+screen), chromedp.Navigate(regexp.MustCompile(`http://\S+`).FindString(s.home.MustEfr("", "phone", "pair"))))
		s.waitFor("what is this project?")
	}
	if list := s.home.MustEfr("", "phone", "list", "--json"); strings.Count(list, `"id"`) != 1 {
		s.t.Errorf("one browser, paired twice, is listed as %s", list)
	}
	s.tap(".row")
	s.waitFor("It is a small web shop.")
}

// pauseElsewhere leaves a question waiting in a new conversation of another terminal.
func (s *phoneScene) pauseElsewhere(mode string, call modeltest.Reply) {
	s.model.Add(call, modeltest.Echo())
	send := s.home.Command(s.app, "efr", "new", "--mode", mode, "--approvals", "pause", "elsewhere")
	send.Env = append(send.Env, "EFR_TERMINAL=other")
	if got := s.home.Run(send); got.Code != 4 {
		s.t.Fatalf("%+v", got)
	}
	s.until("document.title.startsWith('(1)')")
	s.tap(".question summary")
}

// wantHeard waits for the turn that was answered to end, and checks what its model was told.
func (s *phoneScene) wantHeard(words string) {
	s.until("document.title == 'efr'")
	rig.Eventually(s.t, "the turn to end", func() bool { return s.model.Pending() == 0 && daemonStatus(s.t, s.home).RunningTurns == 0 })
	wantParts(s.t, lastRequest(s.model).Last(), words)
}

func (s *phoneScene) aQuestionOfAnotherConversation() {
	s.pauseElsewhere("auto", modeltest.Shell("touch ~/.zshrc"))
	s.waitFor("In “elsewhere”")
	s.look("question-elsewhere")
	for _, screen := range []string{"#back", "#new"} {
		s.tap(screen)
		s.waitFor("Allow shell? touch ~/.zshrc")
	}
	s.eval("history.go(-2)")
	s.waitFor("It is a small web shop.")
	s.tap(".question summary")
	s.tap(".question input")
	s.do(chromedp.KeyEvent("not that file"))
	s.tap(".deny")
	s.wantHeard("not that file")
}

func (s *phoneScene) wordsInAutoAndInFull() {
	inquiry := modeltest.Call("ask_user", `{"question": "Which name?", "options": ["north"]}`)
	s.pauseElsewhere("auto", inquiry)
	s.tap(".question input")
	s.until("document.querySelector('.allow').disabled")
	s.do(chromedp.KeyEvent("west"))
	s.tap(".allow")
	s.wantHeard("west")

	s.home.MustEfr("", "config", "set", "permissions.allow_full", "true")
	s.pauseElsewhere("full", inquiry)
	s.until("!document.querySelector('.question input')")
	id := waitingQuestions(s.t, s.home)[0].GetQuestion().Id
	if status := s.post("questions/"+id+"/answer", `{"answer":"no","reason":"do something else"}`); status != "403" {
		s.t.Errorf("a phone's words to a turn in full got status %s", status)
	}
	s.tap(".option")
	s.wantHeard("north")
}

func (s *phoneScene) typingDuringASend() {
	pid := int(daemonStatus(s.t, s.home).Pid)
	s.model.Add(modeltest.Say("Got the first."))
	rig.Must(s.t, syscall.Kill(pid, syscall.SIGSTOP))
	s.say("first")
	s.eval("text.focus()")
	s.do(chromedp.KeyEvent(" second"))
	rig.Must(s.t, syscall.Kill(pid, syscall.SIGCONT))
	s.waitFor("Got the first.")
	s.until("text.value == 'second'")
	s.clearText()
	s.waitUntilIdle()
}

func (s *phoneScene) readingWhileAReplyEnds() {
	const view = "document.querySelector('main')"
	end := make(chan struct{})
	s.model.Add(modeltest.Reply{Text: strings.Repeat("A line.\n\n", 80) + "3. three\n7. seven ", Pause: end})
	s.say("at length")
	s.waitFor("seven")
	s.until(view + ".scrollTop > 1000")
	s.eval("await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
	s.eval("await new Promise(done => (" + view + ".onscroll = done, " + view + ".scrollTop = 600))")
	close(end)
	s.waitUntilIdle()
	s.until(`[...document.querySelectorAll('.reply li')].at(-1)?.style.listStyleType == '"7. "'`)
	if top := s.eval("Math.round(" + view + ".scrollTop)"); top != "600" {
		s.t.Errorf("the view has moved from 600 to %s", top)
	}
	s.eval(view + ".scrollTop = 1e6")
}

// sleepAndWake freezes the page as a phone does, while efrd restarts and a whole turn passes.
func (s *phoneScene) sleepAndWake() {
	become := func(state string) {
		_, err := chromedp.Call(s.ctx, page.SetWebLifecycleState, page.SetWebLifecycleStateParams{State: page.SetWebLifecycleStateState(state)})
		rig.Must(s.t, err)
	}
	become("frozen")
	s.home.MustEfr("", "daemon", "restart")
	s.model.Add(modeltest.Say("Said during the sleep."))
	s.home.MustEfr(s.app, "send", "go on")
	become("active")
	_, err := chromedp.Call(s.ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true}) // back in view
	rig.Must(s.t, err)
	s.waitFor("Said during the sleep.")
	s.until("offline.hidden")
	if text := s.text(); strings.Count(text, "Got the first.") != 1 {
		s.t.Errorf("after the sleep the page shows:\n%s", text)
	}
}

func (s *phoneScene) stepsOfAWrappedProgram() {
	wrap := s.home.Command(s.app, "efr", "wrap", "--", "sh", "-c", `printf 'dos\r\n' >step1; cat; echo later >step2`)
	input, err := wrap.StdinPipe()
	rig.Must(s.t, err)
	rig.Must(s.t, wrap.Start())
	s.waitFor("+dos\n")
	rig.Must(s.t, input.Close())
	rig.Must(s.t, wrap.Wait())
	s.waitFor("+later")
	s.waitFor(`efr wrap -- sh -c "printf 'dos`)
	s.home.MustEfr(s.app, "undo", "--yes")
	s.waitFor("was undone.")
}

func (s *phoneScene) largeText() {
	s.eval("document.documentElement.style.fontSize = '150%'")
	s.model.Add(modeltest.Shell("touch ~/a-rather-long-name.txt"))
	s.say("a file")
	s.waitFor("Allow shell?")
	s.until("text.offsetWidth > 250")
	s.until("(bar => bar.scrollHeight <= bar.clientHeight && bar.scrollWidth <= bar.clientWidth)(document.querySelector('.question summary'))")
	s.look("large-text")
	s.tap("#stop")
	s.waitUntilIdle()
}

func (s *phoneScene) newAfterAnOutage() {
	s.tap("#back")
	s.home.MustEfr("", "config", "unset", "remote.listen")
	s.waitFor("No connection")
	s.tap("#new")
	s.until("send.disabled")
	s.home.MustEfr("", "config", "set", "remote.listen", s.address)
	s.until("offline.hidden && !send.disabled")
	s.converse("Said after the outage.")
}
