package rules

import (
	"reflect"
	"testing"
)

// readAs is a line as the reader of command lines gives it: every command read-only, but those of git.
func readAs(confirmed bool, commands ...string) (effects []Effect) {
	for _, words := range commands {
		command := commandOf(words)
		command.ReadOnly = command.Program != "git"
		effects = append(effects, running(command))
	}
	effects[0].Confirmed = confirmed
	return effects
}

func TestTheReaderAloneLiftsNoProtection(t *testing.T) {
	policy := ruledHome(t, Auto)
	for _, confirmed := range []bool{true, false} {
		if got := Decide(policy, readAs(confirmed, "ps aux", "head")); (got.Placement == Landlocked) != confirmed {
			t.Errorf("confirmed: %v; ps runs in %d", confirmed, got.Placement)
		}
		if got := Decide(policy, readAs(confirmed, "git init", "cat")); got.Grant.PlainGit != confirmed {
			t.Errorf("confirmed: %v; git's config is open: %v", confirmed, got.Grant.PlainGit)
		}
		search := readAs(confirmed, "grep -r x")
		search = append(search, Effect{Kind: ReadTree, Command: search[0].Command, Path: policy.Places.Home, Folder: true})
		if got := Decide(policy, search); (got.Decision == Sandbox) != confirmed {
			t.Errorf("confirmed: %v; a search of the home is %s", confirmed, got.Decision)
		}
	}
	doubted := readAs(true, "git init")
	doubted[0].Command.Altered = true
	if Decide(policy, doubted).Grant.PlainGit {
		t.Error("the second reading overrules a doubt of the reader's")
	}
}

func TestWhereACallRunsAndWithWhichGrant(t *testing.T) {
	build := commandOf("make")
	of := func(e Effect) []Effect {
		e.Command = build
		return []Effect{running(build), e}
	}
	for name, c := range map[string]struct {
		mode    Mode
		effects []Effect
		where   Placement
		grant   Grant
	}{
		"a build":                {Auto, []Effect{running(build)}, InSandbox, Grant{}},
		"a host":                 {Auto, of(Effect{Kind: Connect, Host: "example.org:443"}), InSandbox, Grant{Hosts: []string{"example.org:443"}}},
		"a file":                 {Auto, of(Effect{Kind: Write, Path: "/srv/a"}), InSandbox, Grant{Write: []string{"/srv/a"}}},
		"an entry":               {Auto, of(Effect{Kind: Delete, Path: "/srv/a", NeedsParent: true}), InSandbox, Grant{Entries: []string{"/srv/a"}}},
		"a device":               {Auto, of(Effect{Kind: Device, Path: "/dev/kvm"}), InSandbox, Grant{Devices: []string{"/dev/kvm"}}},
		"a change of user":       {Auto, of(Effect{Kind: ChangeUser}), AsUser, Grant{Outside: true, Password: true}},
		"a read in cautious":     {Cautious, readAs(false, "ls"), Landlocked, Grant{}},
		"a build in cautious":    {Cautious, []Effect{running(build)}, AsUser, Grant{}},
		"a process that stays":   {Full, of(Effect{Kind: Detach}), AsUser, Grant{Outlive: true}},
		"a read with full trust": {Full, readAs(true, "ls"), AsUser, Grant{}},
	} {
		got := Decide(ruledHome(t, c.mode), c.effects)
		got.Grant.Line = LineFacts{} // these need no yes
		if got.Placement != c.where || !reflect.DeepEqual(got.Grant, c.grant) {
			t.Errorf("%s runs in %d with %+v, want %d with %+v", name, got.Placement, got.Grant, c.where, c.grant)
		}
	}
}
