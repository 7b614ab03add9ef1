package rules

import (
	"regexp"
	"strings"
	"testing"
)

func TestCeiling(t *testing.T) {
	here := Conditions{Origin: OfTerminal, Project: "/home/me/app", Home: "/home/me"}
	with := func(change func(*Conditions)) Conditions {
		c := here
		change(&c)
		return c
	}
	for _, c := range []struct {
		wanted, want Mode
		under        Conditions
		note         string
	}{
		{Full, Full, here, ""},
		{Auto, Auto, here, ""},
		{Full, Cautious, Conditions{}, "from the phone"},
		{Manual, Manual, Conditions{}, ""},
		{Full, Auto, with(func(c *Conditions) { c.Origin = OfJob }), "job notice"},
		{Full, Cautious, with(func(c *Conditions) { c.Origin, c.NoSandbox = OfJob, "no bwrap" }), "no bwrap"},
		{Full, Cautious, with(func(c *Conditions) { c.NoFull = "root" }), "full mode cannot run: root"},
		{Auto, Cautious, with(func(c *Conditions) { c.Project = "/home" }), "home directory"},
		{Auto, Auto, with(func(c *Conditions) { c.Project = "" }), "no project"},
	} {
		got, notes := Ceiling(c.wanted, c.under)
		if note := strings.Join(notes, "\n"); got != c.want || !strings.Contains(note, c.note) || (note == "") != (c.note == "") {
			t.Errorf("%s under %+v is %s, with %q", c.wanted, c.under, got, notes)
		}
	}
}

func TestNoOtherAgentIsLooserThanItsParent(t *testing.T) {
	for _, parent := range []Mode{Manual, Cautious, Auto, Full} {
		for _, wanted := range []Mode{Manual, Cautious, Auto, Full} {
			if got := DelegateMode(wanted, parent, true); got != min(wanted, parent) {
				t.Errorf("a delegate of %s that wants %s gets %s", parent, wanted, got)
			}
			if DelegateMode(wanted, parent, false) == Auto {
				t.Errorf("a delegate of %s gets auto with no sandbox", parent)
			}
		}
		if PhoneMaySay(parent) != (parent <= Cautious) || OwnToolMode(parent) == Auto {
			t.Errorf("%s has no cap for the phone, or for another agent's own tools", parent)
		}
	}
	if ConfiningMode([]Mode{Manual, Auto, Full}) != Auto || ConfiningMode([]Mode{Manual, Full}) != Manual {
		t.Error("a stricter delegate of auto leaves the sandbox")
	}
}

func policyIn(t *testing.T, mode Mode) Policy {
	home := t.TempDir()
	places := NewPlaces(Layout{Home: home, Project: home + "/app", Projects: []string{home + "/app"}, ConfigDir: home + "/.config/efr", DataDir: home + "/.local/share/efr"})
	return Policy{Mode: mode, Profile: Standard, Capabilities: AllCapabilities(), Places: places}
}

func TestACallWithNoEffectIsDenied(t *testing.T) {
	for _, mode := range []Mode{Manual, Cautious, Auto, Full} {
		if got := Decide(policyIn(t, mode), nil); got.Decision != Deny {
			t.Errorf("in %s it is %s", mode, got.Decision)
		}
		for _, kind := range []Kind{Delegate, ReadJobs, StopJob, Converse} {
			if got := Decide(policyIn(t, mode), []Effect{{Kind: kind, Source: FromAgent}}); got.Decision != Allow {
				t.Errorf("in %s, %s is %s", mode, kind, got.Decision)
			}
		}
	}
}

func TestNeverAskingIsNotForThePhone(t *testing.T) {
	policy := policyIn(t, Cautious)
	policy.Approval = ApprovalNever
	effects := []Effect{{Kind: Execute, Source: FromShell, Command: &Command{Program: "make"}}}
	atHome := Decide(policy, effects).Decision
	policy.FromPhone = true
	if fromPhone := Decide(policy, effects).Decision; atHome != Allow || fromPhone != Ask {
		t.Errorf("it is %s at the machine and %s from the phone", atHome, fromPhone)
	}
}

func TestDecideReach(t *testing.T) {
	policy := policyIn(t, Auto)
	policy.Network = Network{Allow: []string{"*.example.org", "127.0.0.1:81"}, Deny: []string{"bad.example.org", "127.0.0.1:80"}}
	grant := Grant{Hosts: []string{"once.example.com:443"}, LoginHosts: []string{"cluster.internal:6443", "bad.example.org"}}
	for host, want := range map[string]string{
		"docs.example.org:443": "sandbox", "127.0.0.1:81": "sandbox private", "other.example.com:443": "review",
		"once.example.com:443": "review granted", "cluster.internal:6443": "review granted private",
		"bad.example.org:443": "deny", "localhost:80": "deny", "[::1]:80": "deny",
	} {
		reach := DecideReach(policy, grant, FromProxy, host)
		got := strings.Replace(reach.Decision.String(), "allow", "sandbox", 1)
		if reach.Granted && reach.Decision != Deny {
			got += " granted"
		}
		if reach.Private && reach.Decision != Deny {
			got += " private"
		}
		if got != want {
			t.Errorf("%s is %s, want %s", host, got, want)
		}
	}
}

func TestLiteralWords(t *testing.T) {
	for line, want := range map[string]string{
		`rm ~/a 'b c' "d"e`: "rm|/h/a|b c|de", "rm a; b": "", "rm $A": "", "rm *": "", "A=1 rm a": "", "rm a\nb": "", "rm `a`": "", `rm "$(a)"`: "", "rm a>b": "", "": "",
	} {
		if got := strings.Join(LiteralWords(line, "/h"), "|"); got != want {
			t.Errorf("%q has the words %q, want %q", line, got, want)
		}
	}
}

func FuzzLiteralWordsHoldNoSyntax(f *testing.F) {
	f.Add(`rm ~/a 'b;' "c|"`)
	quoted := regexp.MustCompile(`'[^']*'|"[^"]*"`)
	f.Fuzz(func(t *testing.T, line string) {
		if bare := quoted.ReplaceAllString(strings.TrimSpace(line), ""); LiteralWords(line, "/h") != nil && strings.ContainsAny(bare, ";|&<>()$`*?[{\\\n'\"") {
			t.Errorf("%q counts as literal", line)
		}
	})
}

func TestThePhoneChangesNoSettings(t *testing.T) {
	policy := policyIn(t, Cautious)
	policy.FromPhone = true
	wantRuling(t, Decide(policy, []Effect{{Kind: Settings, Source: FromAgent}}), Deny, "never changes settings")
}

func TestAnEffectWithoutItsPathIsUnknown(t *testing.T) {
	wantRuling(t, Decide(policyIn(t, Cautious), []Effect{{Kind: Write}}), Ask, cannotKnow.why)
}

func TestAHookLiftsOnlyWhatEveryModeOfAnAncestryLetsIt(t *testing.T) {
	for _, own := range []bool{false, true} {
		got := Ruling{Decision: Review, Liftable: own}.tightenedBy(Ruling{Decision: Ask, Liftable: true})
		if got.Decision != Ask || got.Liftable != own {
			t.Errorf("with its own ruling liftable %v, it is %+v", own, got)
		}
	}
}

func TestAYesDoesNotCoverWhatNeedsAHigherOne(t *testing.T) {
	review, ask, local := Ruling{Decision: Review}, Ruling{Decision: Ask}, Ruling{Decision: Ask, LocalOnly: true}
	if !local.Outgrows(ask, false) || !ask.Outgrows(review, true) || local.Outgrows(local, false) || review.Outgrows(review, true) {
		t.Error("a ruling outgrows a yes exactly if its giver could not give it now")
	}
}
