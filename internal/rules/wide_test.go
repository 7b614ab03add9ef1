package rules

import (
	"strings"
	"testing"
)

func TestTheReviewerGivesAToolsLoginOnlyToThatTool(t *testing.T) {
	policy := ruledHome(t, Auto)
	decide := func(line, file string) Ruling {
		run := running(commandOf(line))
		run.Plain = &PlainCommand{File: "/usr/bin/kubectl", Words: strings.Fields(line)}
		use := &LoginUse{Kind: ToolLogin, Program: "kubectl", Files: []string{policy.Places.Expand(file)}}
		return Decide(policy, []Effect{run, {Kind: Login, Command: run.Command, Login: use}})
	}
	wantRuling(t, decide("kubectl get pods", "~/.kube"), Review, "")
	wantRuling(t, decide("kubectl get pods", "~/dotfiles/kubeconfig"), Ask, unreadWithLogin.why)
	wantRuling(t, decide("kubectl get pods --server=example.org", "~/.kube"), Ask, divertsLogin.why)
}

func TestAParentThatARuleOpensIsNoWideGrant(t *testing.T) {
	replace := func(policy Policy) Ruling {
		command := commandOf("script")
		return Decide(policy, []Effect{running(command), {Kind: Write, Command: command, Path: "/srv/site/index.html", NeedsParent: true}})
	}
	wantRuling(t, replace(ruledHome(t, Auto)), Ask, opensParent.why)
	wantRuling(t, replace(ruledHome(t, Auto, pathRule(Allow, ActionWrite, "/srv/site"))), Sandbox, "")
}

func TestSocketsThatStartPrograms(t *testing.T) {
	for socket, want := range map[string]bool{
		"/home/me/work.sock": true, "/home/me/.s.PGSQL.5432": true, "/run/docker.sock": true, "/tmp/tmux-1000/default": true, "/run/user/1000/unknown": true,
		"/run/user/1000/pulse/native": false, "/run/user/1000/pipewire-0": false, "/run/postgresql/.s.PGSQL.5432": false,
	} {
		if got := startsPrograms(socket); got != want {
			t.Errorf("%s starts programs: %v", socket, got)
		}
	}
	for line, want := range map[string]bool{"notify-send done": true, "systemctl --user": true, "docker ps": true, "docker run x": false, "tmux ls": false} {
		if got := OnlyInquires(strings.Fields(line)); got != want {
			t.Errorf("%s only inquires: %v", line, got)
		}
	}
}
