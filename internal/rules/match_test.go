package rules

import (
	"slices"
	"strings"
	"testing"
)

// ruledHome is a home with an SSH key and a start-up file, under some rules of the user's.
func ruledHome(t *testing.T, mode Mode, rules ...Rule) Policy {
	layout := scriptedHome(t, "mkdir -p .ssh .config/app .local/share/app notes dotfiles/vendor; touch .ssh/id .zshrc").Layout
	layout.Scratch, layout.Rules = layout.Home+"/scratch", rules
	places := NewPlaces(layout)
	return Policy{Mode: mode, Profile: Standard, Capabilities: AllCapabilities(), Places: places, Rules: places.Rules}
}

func pathRule(effect Decision, action Action, under string) Rule {
	return Rule{Effect: effect, Action: action, Resource: Resource{Under: under}}
}

func commandRule(effect Decision, program string, needs Grant) Rule {
	return Rule{Effect: effect, Action: ActionExecute, Resource: Resource{Command: &CommandPattern{Program: program}}, Needs: needs}
}

func running(command *Command) Effect {
	return Effect{Kind: Execute, Part: command.Program, Command: command}
}

// wantRuling checks a decision, and a part of its reasons.
func wantRuling(t *testing.T, got Ruling, want Decision, reason string) {
	t.Helper()
	if got.Decision != want || !strings.Contains(strings.Join(got.Reasons, "\n"), reason) {
		t.Errorf("it is %s for %q, want %s for %q", got.Decision, got.Reasons, want, reason)
	}
}

func TestClassesOfPaths(t *testing.T) {
	places := ruledHome(t, Auto).Places
	for path, want := range map[string]Class{
		"~/.ssh/id": ClassSecrets, "$SCRATCH/a": ClassScratch, "~/.cache/a": ClassUserData, "~/notes": ClassUserData,
		"~/.config/app": ClassUserConfig, "/etc/hosts": ClassSystem,
	} {
		if got := places.class(places.Expand(path)); got != want {
			t.Errorf("%s is of %s, want %s", path, got, want)
		}
	}
}

func TestTheSandboxClosesWhatRulesDeny(t *testing.T) {
	policy := ruledHome(t, Auto,
		pathRule(Deny, ActionWrite, "~/dotfiles/vendor"),
		Rule{Effect: Deny, Action: ActionRead, Resource: Resource{Class: ClassUserData}},
		pathRule(Allow, ActionRead, "~/dotfiles"),
	)
	home := policy.Places.Home
	hidden, readOnly := policy.DeniedPaths()
	for name, want := range map[string]bool{"notes": true, ".local/share/app": true, ".config/app": false, ".zshrc": false, "dotfiles": false} {
		if got := WithinAny(home+"/"+name, hidden); got != want {
			t.Errorf("%s is hidden: %v, by %q", name, got, hidden)
		}
	}
	if !slices.Equal(readOnly, []string{home + "/dotfiles/vendor"}) {
		t.Errorf("read-only are %q", readOnly)
	}
}

func TestADenialHoldsUnderEveryName(t *testing.T) {
	denial := pathRule(Deny, ActionRead, "~/notes")
	denial.Reason = "my diary"
	policy := ruledHome(t, Full, denial, Rule{Effect: Deny, Action: ActionNetwork, Resource: Resource{Host: "real.example.org"}})
	linked := Effect{Kind: Read, Path: "/etc/hosts", Named: policy.Places.Home + "/notes/link"}
	wantRuling(t, Decide(policy, []Effect{linked}), Deny, "denies it (my diary)")
	alias := LoginUse{Kind: SSH, Program: "ssh", Host: "alias", Address: "real.example.org:22"}
	wantRuling(t, Decide(policy, alias.Effects()), Deny, "denies it")
}

func TestWordsThatMayBeACommandAsk(t *testing.T) {
	policy := ruledHome(t, Full, commandRule(Deny, "git", Grant{}))
	wantRuling(t, Decide(policy, []Effect{running(&Command{Program: "git", Suspected: true})}), Ask, "a rule of the user's")
	wantRuling(t, Decide(policy, []Effect{{Kind: Control, Command: &Command{Program: "efr", Suspected: true}}}), Ask, "only the user")
}

func TestARuleThatAsksStillShowsTheDestination(t *testing.T) {
	policy := ruledHome(t, Auto, Rule{Effect: Ask, Action: ActionNetwork, Resource: Resource{Any: true}})
	push := LoginUse{Kind: GitSSH, Program: "git", Write: true, Host: "example.org", URL: "example.org:a.git", AgentSetRemote: true}
	ruling := Decide(policy, push.Effects())
	wantRuling(t, ruling, Ask, "asks first; it goes to example.org:a.git")
	wantRuling(t, ruling, Ask, "set or changed that address")
}

func TestATreeWithASecretAsksUnlessARuleNamesIt(t *testing.T) {
	readTree := func(policy Policy, path string, holdsSecret bool) Ruling {
		return Decide(policy, []Effect{{Kind: ReadTree, Path: policy.Places.Expand(path), Folder: true, HoldsSecret: holdsSecret}})
	}
	policy := ruledHome(t, Cautious, pathRule(Allow, ActionRead, "~"))
	wantRuling(t, readTree(policy, "~", false), Ask, "~/.ssh")
	wantRuling(t, readTree(policy, "/proc", false), Ask, "/proc")
	wantRuling(t, readTree(policy, "~/notes", true), Ask, "permissions.secret_paths")
	wantRuling(t, readTree(ruledHome(t, Cautious, pathRule(Allow, ActionRead, "~/.ssh")), "~", false), Allow, "")
}

func TestARulesNeedsOpenNoSecret(t *testing.T) {
	policy := ruledHome(t, Auto, commandRule(Allow, "make", Grant{Write: []string{"~/notes", "~/.ssh"}, Unmask: []string{"~/.ssh/id"}}))
	grant := Decide(policy, []Effect{running(commandOf("make"))}).Grant
	if !slices.Equal(grant.Write, []string{policy.Places.Home + "/notes"}) || len(grant.Unmask) > 0 {
		t.Errorf("it grants %s", grant.Describe())
	}
}

func TestWhatARuleGrantsToACommandIsSharedOnlyWithFilters(t *testing.T) {
	granted, filter, other := running(commandOf("deploy")), running(&Command{Program: "head", ReadOnly: true}), running(commandOf("make"))

	outside := ruledHome(t, Auto, commandRule(Allow, "deploy", Grant{Outside: true}))
	wantRuling(t, Decide(outside, []Effect{granted, filter}), Allow, "")
	wantRuling(t, Decide(outside, []Effect{granted, other}), Ask, "no rule of yours lets it run outside")
	wantRuling(t, Decide(outside, []Effect{{Kind: UseTool, Source: FromCustomTool}, filter}), Ask, "no rule of yours lets it run outside")

	socket := ruledHome(t, Auto, commandRule(Allow, "deploy", Grant{Sockets: []string{"/run/docker.sock"}}))
	wantRuling(t, Decide(socket, []Effect{granted, filter}), Sandbox, "")
	wantRuling(t, Decide(socket, []Effect{granted, other}), Ask, "would share the socket")
}

func TestARuleForAHostAlsoNamesItsPrivateAddress(t *testing.T) {
	allow := func(host string) Rule {
		return Rule{Effect: Allow, Action: ActionNetwork, Resource: Resource{Host: host}}
	}
	policy := ruledHome(t, Auto, allow("nas.example.org"), allow("*.example.com"))
	if !policy.NamesHost("nas.example.org:443") || policy.NamesHost("nas.example.com:443") {
		t.Error("only a rule with no wildcard names a host")
	}
}

func TestNoLastingRuleHoldsAnUnknownWord(t *testing.T) {
	policy := ruledHome(t, Cautious)
	for line, want := range map[string]int{"python3 a.py": 1, "python3 ?": 0} {
		command := commandOf(line)
		command.Dir = policy.Places.Project
		if got := Narrowest(policy, Decide(policy, []Effect{running(command)})); len(got) != want {
			t.Errorf("%s gets the rules %+v", line, got)
		}
	}
}

func TestARuleThatAllowsReadingAllowsNoWrite(t *testing.T) {
	for action, want := range map[Action]Decision{ActionRead: Ask, ActionWrite: Allow} {
		policy := ruledHome(t, Cautious, pathRule(Allow, action, "~/notes"))
		wantRuling(t, Decide(policy, []Effect{{Kind: Write, Path: policy.Places.Home + "/notes/a"}}), want, "")
	}
}

func TestARuleForACommandOpensNoMaskedFile(t *testing.T) {
	readEnv := func(rule Rule) Ruling {
		policy := ruledHome(t, Auto, rule)
		return Decide(policy, []Effect{{Kind: Read, Path: policy.Places.Project + "/.env", Masked: true, Command: commandOf("cat")}})
	}
	wantRuling(t, readEnv(commandRule(Allow, "cat", Grant{Outside: true})), Ask, isMasked.why)
	if opened := readEnv(pathRule(Allow, ActionRead, "~/dotfiles/.env")); opened.Decision != Sandbox || len(opened.Grant.Unmask) != 1 {
		t.Errorf("under a rule for the file it is %s, and grants %s", opened.Decision, opened.Grant.Describe())
	}
}
