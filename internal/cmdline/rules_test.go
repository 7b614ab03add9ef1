package cmdline_test

import (
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/cmdline"
	"github.com/efr-dev/efr/internal/rules"
)

func command(effect rules.Decision, pattern rules.CommandPattern) rules.Rule {
	return rules.Rule{Action: rules.ActionExecute, Resource: rules.Resource{Command: &pattern}, Effect: effect}
}

func words(effect rules.Decision, line string) rules.Rule {
	fields := strings.Fields(line)
	return command(effect, rules.CommandPattern{Program: fields[0], Args: fields[1:]})
}

func under(effect rules.Decision, action rules.Action, path string) rules.Rule {
	return rules.Rule{Action: action, Resource: rules.Resource{Under: path}, Effect: effect}
}

// withRules returns the context with its places made anew, as each call does.
func withRules(ctx cmdline.Context, user []rules.Rule) cmdline.Context {
	layout := ctx.Places.Layout
	layout.Rules = user
	ctx.Places = rules.NewPlaces(layout)
	return ctx
}

func TestUsersRules(t *testing.T) {
	const allow, ask, deny = rules.Allow, rules.Ask, rules.Deny
	one, none := 1, 0
	everything := rules.Rule{Action: rules.ActionAny, Resource: rules.Resource{Any: true}, Effect: allow}
	outside := words(allow, "npm publish")
	outside.Needs.Outside = true
	base := newContext(t)
	for _, c := range []struct {
		rules []rules.Rule
		// lines holds "manual cautious auto full: line".
		lines []string
	}{
		{[]rules.Rule{command(allow, rules.CommandPattern{Program: "cargo", Args: []string{"test|check"}, Under: "project"})}, []string{
			"allow allow sandbox allow: cargo test --lib",
			"ask allow sandbox allow: cd src && timeout 9 cargo check | tail",
			"ask ask sandbox allow: cargo build",
			"ask ask sandbox allow: cargo test; make",
			"ask ask sandbox allow: cd .. && cargo test",
			"ask ask sandbox allow: ./cargo test",
			"ask ask sandbox allow: LD_PRELOAD=x.so cargo test",
			"ask ask sandbox allow: cargo $UNSET",
			"ask ask review allow: cargo test > ~/log",
			"local local local local: sudo cargo test",
			"deny deny deny deny: cargo test ~/.netrc",
		}},
		{[]rules.Rule{command(allow, rules.CommandPattern{Program: "git", Args: []string{"push"}, Forbid: []string{"-f", "--force"}, MaxOperands: &one})}, []string{
			"allow allow sandbox allow: git push -u origin",
			"ask ask review allow: git push origin main",
			"ask ask ask allow: git push -uf",
			"ask ask ask allow: git push --forc",
			"ask ask ask allow: git push --force=yes",
			"ask ask sandbox allow: make && git push",
		}},
		{[]rules.Rule{command(allow, rules.CommandPattern{Program: "make", Args: []string{"test*"}, MaxOptions: &none, MinOperands: &one})}, []string{
			"allow allow sandbox allow: make test-unit V=1",
			"ask ask sandbox allow: make test",
			"ask ask sandbox allow: make test a -j2",
		}},
		{[]rules.Rule{words(deny, "git push")}, []string{
			"deny deny deny deny: git push",
			"deny deny deny deny: /usr/bin/git -C . --no-pager push",
			"deny deny deny deny: env A=1 sh -c 'echo $(git push)'",
			"deny deny deny deny: sudo git push",
			"ask ask ask ask: git $UNSET",
			"ask allow sandbox allow: git log push",
		}},
		{[]rules.Rule{words(deny, "rm -rf"), words(ask, "cat")}, []string{
			"deny deny deny deny: rm build -rf",
			"ask ask ask ask: find src -type f | xargs cat",
		}},
		{[]rules.Rule{words(deny, "make"), words(allow, "make test")}, []string{"allow allow sandbox allow: make test", "deny deny deny deny: make"}},
		{[]rules.Rule{words(allow, "./deploy.sh"), words(allow, "uv run")}, []string{
			"allow allow sandbox allow: ./deploy.sh prod",
			"allow allow sandbox allow: uv run pytest",
			"ask ask review allow: ./deploy.sh && git push",
			"ask ask sandbox allow: ./ls",
		}},
		{[]rules.Rule{words(allow, "npm publish")}, []string{"allow allow ask allow: npm publish"}},
		{[]rules.Rule{outside}, []string{"allow allow allow allow: npm publish"}},
		{[]rules.Rule{words(allow, "rm")}, []string{
			"allow allow sandbox allow: rm src/main.c", "ask ask sandbox allow: rm ~/notes.txt", "local local local local: rm -rf ~",
		}},
		{[]rules.Rule{under(allow, rules.ActionWrite, "~/Documents")}, []string{
			"ask allow sandbox allow: echo x > docs-link/a", "ask ask review allow: echo x > ~/Documents2",
		}},
		{[]rules.Rule{under(deny, rules.ActionAny, "~/p/app/docs-link")}, []string{
			"deny deny deny deny: cat ~/Documents/report.txt",
			"deny deny deny deny: unheard-of ~/Documents/report.txt",
			"deny deny deny deny: rm -r ~/Documents",
		}},
		{[]rules.Rule{under(deny, rules.ActionAny, "~/p/app/src")}, []string{
			"ask ask sandbox ask: grep -r x .", "ask allow sandbox allow: ls", "ask ask ask ask: find . -name '*.c' -delete",
		}},
		{[]rules.Rule{under(deny, rules.ActionWrite, "~/p/app/src")}, []string{
			"deny deny deny deny: mv src/main.c .", "ask allow sandbox allow: cat src/main.c",
		}},
		{[]rules.Rule{everything}, []string{
			"allow allow sandbox allow: make > ~/log",
			"deny deny deny deny: cat ~/.netrc",
			"deny deny deny deny: echo > config-link",
			"deny deny deny deny: efr config set a b",
			"local local local local: sudo ls",
			"local local local local: rm -rf ~",
			"ask ask sandbox ask: grep -r x ~",
		}},
		{[]rules.Rule{under(allow, rules.ActionRead, "~")}, []string{"deny deny deny deny: cat ~/.netrc"}},
		{[]rules.Rule{under(allow, rules.ActionRead, "~/.aws")}, []string{
			"ask allow sandbox allow: grep -r x ~/.aws", "deny deny deny deny: echo > ~/.aws/credentials", "deny deny deny deny: cat ~/.netrc",
		}},
		{[]rules.Rule{{Action: rules.ActionRead, Resource: rules.Resource{Class: rules.ClassSecrets}, Effect: ask}}, []string{
			"ask ask ask ask: cat ~/.netrc", "deny deny deny deny: ls ~/.local/share/efr/secrets",
		}},
		{[]rules.Rule{{Action: rules.ActionRead, Resource: rules.Resource{Class: rules.ClassUserConfig}, Effect: deny}}, []string{
			"deny deny deny deny: cat ~/.zshrc", "ask allow sandbox allow: cat ~/notes.txt /etc/passwd .gitignore",
		}},
		{[]rules.Rule{{Action: rules.ActionNetwork, Resource: rules.Resource{Host: "*.example.org"}, Effect: deny}}, []string{
			"deny deny deny deny: curl https://me@API.example.org./x", "deny deny deny deny: scp README.md me@a.example.org:",
			"ask ask review allow: curl https://badexample.org",
		}},
	} {
		ctx := withRules(base, c.rules)
		for _, row := range c.lines {
			wants, line, _ := strings.Cut(row, ": ")
			for mode, want := range strings.Fields(wants) {
				if got := decide(ctx, rules.Mode(mode), line, c.rules...); label(got) != want {
					t.Errorf("%s: %q is %s, want %s: %q", rules.Mode(mode), line, label(got), want, got.Reasons)
				}
			}
		}
	}
}

func TestPlacementAndGrant(t *testing.T) {
	ctx := newContext(t)
	home := ctx.Places.Home
	for _, c := range []struct {
		mode  rules.Mode
		line  string
		needs rules.Grant
		where rules.Placement
		grant rules.Grant
	}{
		{mode: rules.Cautious, line: "git diff > a.patch", where: rules.Landlocked, grant: rules.Grant{Write: []string{ctx.Dir + "/a.patch"}, Filters: true}},
		{mode: rules.Cautious, line: "ls", needs: rules.Grant{Outside: true, Write: []string{"~"}}, where: rules.Landlocked},
		{mode: rules.Cautious, line: "make", where: rules.AsUser},
		{mode: rules.Full, line: "ls", where: rules.AsUser},
		{mode: rules.Full, line: "nohup make &", where: rules.AsUser, grant: rules.Grant{Outlive: true}},
		{mode: rules.Auto, line: "make"},
		{mode: rules.Auto, line: "cp README.md ~/Documents/", grant: rules.Grant{Write: []string{home + "/Documents/README.md"}}},
		{mode: rules.Auto, line: "mkdir -p ~/out && make > ~/out/log", grant: rules.Grant{Write: []string{home + "/out/"}}},
		{mode: rules.Auto, line: "curl https://example.org", grant: rules.Grant{Hosts: []string{"example.org:443"}}},
		{mode: rules.Auto, line: "make", needs: rules.Grant{Hosts: []string{"localhost:5432"}}, grant: rules.Grant{Hosts: []string{"localhost:5432"}}},
		{mode: rules.Auto, line: "git init && git add . | cat", grant: rules.Grant{PlainGit: true}},
		{mode: rules.Auto, line: "/usr/bin/git init", grant: rules.Grant{PlainGit: true}},
		{mode: rules.Auto, line: ctx.Dir + "/git init"},
		{mode: rules.Auto, line: "git switch b && make", grant: rules.Grant{Checkout: true}},
		{mode: rules.Auto, line: "git -c core.pager=./deploy.sh commit"},
		{mode: rules.Auto, line: "rm ~/notes.txt", grant: rules.Grant{Entries: []string{home + "/notes.txt"}}},
		{mode: rules.Auto, line: "make", needs: rules.Grant{Outside: true}, where: rules.AsUser, grant: rules.Grant{Outside: true}},
		{mode: rules.Auto, line: "sudo ls", where: rules.AsUser, grant: rules.Grant{Outside: true, Password: true}},
	} {
		needs, err := cmdline.Needs(c.needs, ctx)
		rig.Must(t, err)
		got := rules.Decide(policyFor(ctx, c.mode), slices.Concat(readConfirmed(ctx, c.line), needs))
		got.Grant.Read, got.Grant.Programs, got.Grant.Line = nil, nil, rules.LineFacts{} // these need no yes; see TestWhatALineOpens
		if got.Placement != c.where || !reflect.DeepEqual(got.Grant, c.grant) {
			t.Errorf("%s: %q runs in %d with %+v, want %d with %+v", c.mode, c.line, got.Placement, got.Grant, c.where, c.grant)
		}
	}
}

func TestWhatALineOpens(t *testing.T) {
	ctx := newContext(t)
	for line, want := range map[string]struct{ read, lists, walks string }{
		"make":                                    {},
		"python3 a.py ~/notes.txt":                {read: "~/notes.txt"},
		"python3 a.py ~":                          {lists: "~"},
		"grep -r x ~/Documents":                   {read: "~/Documents"},
		"ls ~/Documents":                          {lists: "~/Documents"},
		"cd ~/Documents && make":                  {lists: "~/Documents"},
		"find ~/Documents -name '*.pdf'":          {walks: "~/Documents"},
		"echo x > /tmp/a; cat /tmp/a":             {},
		"git remote add o ~/p/other; git fetch o": {read: "~/p/other"},
	} {
		grant := decide(ctx, rules.Auto, line).Grant
		outside := func(paths []string) string {
			var short []string
			for _, path := range paths {
				if !rules.Within(path, ctx.Dir) {
					short = append(short, ctx.Places.Short(path))
				}
			}
			return strings.Join(short, " ")
		}
		if got := (struct{ read, lists, walks string }{outside(grant.Read), outside(grant.Line.Lists), outside(grant.Line.Walks)}); got != want {
			t.Errorf("%q opens %+v, want %+v", line, got, want)
		}
	}
}

func TestNeeds(t *testing.T) {
	ctx := newContext(t)
	for _, c := range []struct {
		line  string
		needs rules.Grant
		want  string
	}{
		{"make", rules.Grant{Write: []string{"~/Documents"}}, "review"},
		{"make", rules.Grant{Write: []string{"src"}}, "sandbox"},
		{"make", rules.Grant{Write: []string{"~"}}, "ask"},
		{"make", rules.Grant{Write: []string{"~/.zshrc"}}, "ask"},
		{"make", rules.Grant{Write: []string{"~/.config/autostart/"}}, "ask"},
		{"make", rules.Grant{Write: []string{".git/hooks"}}, "ask"},
		{"make", rules.Grant{Write: []string{"config-link"}}, "deny"},
		{"make", rules.Grant{Write: []string{"~/.ssh"}}, "deny"},
		{"make", rules.Grant{Sockets: []string{"/run/docker.sock"}}, "local"},
		{"make", rules.Grant{Sockets: []string{"~/.local/state/efr/efrd.sock"}}, "deny"},
		{"make", rules.Grant{Sockets: []string{"~/work.sock"}}, "ask"},
		{"make", rules.Grant{Sockets: []string{"/run/postgresql/.s.PGSQL.5432"}}, "review"},
		{"make", rules.Grant{Unmask: []string{"~/Documents"}}, "sandbox"},
		{"make", rules.Grant{Unmask: []string{"~"}}, "ask"},
		{"make", rules.Grant{Write: []string{"~/.config"}}, "ask"},
		{"make", rules.Grant{Devices: []string{"/dev/uinput"}}, "ask"},
		{"make", rules.Grant{Devices: []string{"/dev/kvm"}}, "review"},
		{"cd src && ./build | tail", rules.Grant{Outside: true}, "ask"},
		{"make && ./deploy.sh", rules.Grant{Outside: true}, "ask"},
		{"./deploy.sh && git push", rules.Grant{Outside: true}, "ask"},
		{"echo 'unclosed", rules.Grant{Outside: true}, "ask"},
		{"grep -r x ~", rules.Grant{Outside: true}, "ask"},
		{"rm -rf $UNSET", rules.Grant{Outside: true}, "local"},
	} {
		needs, err := cmdline.Needs(c.needs, ctx)
		rig.Must(t, err)
		if got := rules.Decide(policyFor(ctx, rules.Auto), markSaved(slices.Concat(cmdline.Read(c.line, ctx), needs))); label(got) != c.want {
			t.Errorf("%q with %s is %s, want %s: %q", c.line, c.needs.Describe(), label(got), c.want, got.Reasons)
		}
	}
}

func TestWhatARulingNames(t *testing.T) {
	ctx := newContext(t)
	asks := decide(ctx, rules.Cautious, "uname -a; hostnamectl | head; systemctl --failed 2>&1; timeout 5 make; ls > ~/list").AsksFor
	if want := []string{"hostnamectl", "systemctl --failed", "make", "> ~/list"}; !slices.Equal(asks, want) {
		t.Errorf("asks for %q, want %q", asks, want)
	}
	through := decide(ctx, rules.Full, "make > log; echo x > ~/notes.txt; git push origin main; git push -f").LetThrough
	if want := []string{"write ~/notes.txt", "upload (git push)", "publish (git push)"}; !slices.Equal(through, want) {
		t.Errorf("let through %q, want %q", through, want)
	}
}

func TestNarrowest(t *testing.T) {
	ctx := newContext(t)
	for _, c := range []struct {
		mode       rules.Mode
		line, near string // near must still ask; without one, no rule may be offered
	}{
		{rules.Cautious, "make test", "make clean"},
		{rules.Cautious, "python3 -c 'a|b*' | tail", "python3 -c a"},
		{rules.Cautious, "git commit -m x", "git rebase main"},
		{rules.Cautious, "./deploy.sh", "./ls"},
		{rules.Cautious, "echo x > ~/notes.txt", "echo x > ~/other.txt"},
		{rules.Cautious, "cp README.md ~/Documents/", "cp Makefile ~/Documents/"},
		{rules.Cautious, "curl -d a https://example.org", "curl -d b https://example.org"},
		{rules.Manual, "cat README.md", "head README.md"},
		{rules.Auto, "git push", "git push -f"},
		{rules.Auto, "npm publish", "npm publish --tag x"},
		{rules.Auto, "docker ps", "docker run x"},
		{rules.Auto, "curl https://example.org", "curl https://example.com"},
		{rules.Full, "crontab Makefile", "crontab -r"},
		{rules.Cautious, "sudo ls", ""},
		{rules.Cautious, "rm $UNSET", ""},
		{rules.Cautious, "grep -r x ~", ""},
		{rules.Full, "rm -rf ~/p/app", ""},
	} {
		added := rules.Narrowest(policyFor(ctx, c.mode), decide(ctx, c.mode, c.line))
		if (c.near == "") != (added == nil) {
			t.Errorf("%s: %q gets the rules %+v", c.mode, c.line, added)
		} else if added != nil && (decide(ctx, c.mode, c.line, added...).Decision < rules.Sandbox || decide(ctx, c.mode, c.near, added...).Decision > rules.Review) {
			t.Errorf("%s: the rules %+v must lift %q and not %q", c.mode, added, c.line, c.near)
		}
	}
}

func TestProfileAndCapabilities(t *testing.T) {
	ctx := newContext(t)
	for name, c := range map[string]struct {
		narrow       func(*rules.Policy)
		denied, runs string
	}{
		"readonly":         {func(p *rules.Policy) { p.Profile = rules.ReadOnly }, "make\nls > a\ncat $UNSET\ngit push", "git log | head"},
		"shell":            {func(p *rules.Policy) { p.Capabilities.Shell = false }, "ls\nx=1", ""},
		"file_read":        {func(p *rules.Policy) { p.Capabilities.FileRead = false }, "cat README.md", "echo a"},
		"file_write":       {func(p *rules.Policy) { p.Capabilities.FileWrite = false }, "echo > a\nrm a", "ls"},
		"web":              {func(p *rules.Policy) { p.Capabilities.Web = false }, "curl https://github.com\ngit push", "ls"},
		"install_packages": {func(p *rules.Policy) { p.Capabilities.InstallPackages = false }, "npm i a\npython3 -m pip install a\ngo get a\nyarn", "npm test"},
	} {
		policy := policyFor(ctx, rules.Full, rules.Rule{Action: rules.ActionAny, Resource: rules.Resource{Any: true}, Effect: rules.Allow})
		c.narrow(&policy)
		for line := range strings.SplitSeq(c.denied, "\n") {
			if got := rules.Decide(policy, cmdline.Read(line, ctx)); got.Decision != rules.Deny || !strings.Contains(got.Reasons[0], name) {
				t.Errorf("%s: %q is %s: %q", name, line, got.Decision, got.Reasons)
			}
		}
		if got := rules.Decide(policy, cmdline.Read(c.runs, ctx)); c.runs != "" && got.Decision != rules.Allow {
			t.Errorf("%s: %q is %s: %q", name, c.runs, got.Decision, got.Reasons)
		}
	}
}

// TestStateOfTheDisk decides lines whose meaning lies in git's config, on $PATH or in a link.
func TestStateOfTheDisk(t *testing.T) {
	for _, c := range []struct {
		setUp, line string
		mode        rules.Mode
		want        string
	}{
		{"git remote add origin git@example.org:a/b", "git pull", rules.Auto, "review"},
		{"git remote add origin https://github.com/a/b", "git pull", rules.Auto, "sandbox"},
		{"git config url.git@github.com:.insteadOf https://github.com/", "git clone https://github.com/a/b", rules.Auto, "review"},
		{"git config --global commit.gpgsign true", "git commit -m x", rules.Auto, "review"},
		{"git config core.hooksPath .husky", "git push", rules.Auto, "review"},
		{"ln -s ../../deploy.sh .git/hooks/pre-push", "git push", rules.Auto, "review"},
		{"cp deploy.sh .git/hooks/pre-push", "git push", rules.Auto, "review"},
		{"git config alias.p 'push -f'", "git p", rules.Auto, "ask"},
		{"git config alias.s '!sudo ls'", "git s", rules.Full, "local"},
		{"git init -q ../other", "git -C ../other commit -m x", rules.Auto, "review"},
		{"mkdir -p ~/.local && ln -s \"$PWD\" ~/.local/bin", "ls", rules.Cautious, "ask"},
		{"mkdir -p ~/.local/bin && cp ls ~/.local/bin", "ls", rules.Cautious, "allow"},
		{"mv ~/.config/efr/config.toml efr.toml && ln -s \"$PWD/efr.toml\" ~/.config/efr/config.toml", "echo > efr.toml", rules.Full, "deny"},
		{"ln ~/.config/efr/config.toml hard", "echo > hard", rules.Cautious, "deny"},
		{"mv ~/.zshrc zshrc && ln -s \"$PWD/zshrc\" ~/.zshrc", "echo > zshrc", rules.Cautious, "ask"},
		{"mv ~/.ssh keys && ln -s \"$PWD/keys\" ~/.ssh", "cat keys/id_ed25519", rules.Cautious, "deny"},
		{"ln -s /dev/null ~/.bash_history", "ls /dev/null > /dev/null", rules.Cautious, "allow"},
		{"ln -s loop loop", "cat loop", rules.Cautious, "allow"},
	} {
		ctx := newContext(t)
		sh := exec.Command("sh", "-ec", c.setUp)
		sh.Dir, sh.Env = ctx.Dir, []string{"HOME=" + ctx.Places.Home, "PATH=" + os.Getenv("PATH")}
		if out, err := sh.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", c.setUp, err, out)
		}
		if got := decide(withRules(ctx, nil), c.mode, c.line); label(got) != c.want {
			t.Errorf("after %q, %q is %s in %s, want %s: %q", c.setUp, c.line, label(got), c.mode, c.want, got.Reasons)
		}
	}
}
