package claudesettings

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// readWith reads the settings in a directory that is also the folder of the user's own settings.
func readWith(t *testing.T, dir, settings string) Sandbox {
	if err := os.WriteFile(dir+"/settings.json", []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(dir, func(name string) string { return map[string]string{"HOME": "/home/me", "CLAUDE_CONFIG_DIR": dir}[name] })
}

func TestOnlyTheSandboxIsSwitchedOff(t *testing.T) {
	const on, off = `{"sandbox":{"enabled":true}}`, `{"sandbox":{"enabled":false}}`
	for _, c := range []struct{ file, args, want string }{
		{"{}", "-p go", ""},
		{"\ufeff" + on, "-p go", off + "-p go"},
		{"{}", "-p --settings=" + on, off + "-p"},
		{on, `--settings {"model":"x"} -p`, `{"model":"x","sandbox":{"enabled":false}}-p`},
		{on, "--settings settings.json", off},
		{on, "-p -- --settings x", off + "-p -- --settings x"},
		{on, "--settings " + off, ""},
		{on, "--settings missing.json", ""},
	} {
		own := readWith(t, t.TempDir(), c.file)
		rest, settings := own.SwitchOff(strings.Fields(c.args))
		if got := string(settings) + strings.Join(rest, " "); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestWhoseListOfHostsCounts(t *testing.T) {
	network := func(keys string) string { return `{"sandbox":{"network":{` + keys + `}}}` }
	const fetches = `{"permissions":{"allow":["WebFetch(domain:docs)"]}}`
	for _, c := range []struct{ project, user, managed, want string }{
		{fetches, "{}", "{}", "[] false false"},
		{"{}", network(`"allowedDomains":[]`), "{}", "[] true false"},
		{fetches, network(`"allowedDomains":["u"]`), "{}", "[docs u] true false"},
		{network(`"allowedDomains":["p"]`), network(`"allowedDomains":["u"],"strictAllowlist":true`), "{}", "[u] true true"},
		{fetches, network(`"allowedDomains":["u"]`), network(`"allowedDomains":["m"],"allowManagedDomainsOnly":true`), "[m] true true"},
	} {
		var own Sandbox
		own.add([]byte(c.user), ofUser)
		own.add([]byte(c.project), ofProject)
		own.add([]byte(c.managed), managed)
		if got := fmt.Sprint(own.AllowedHosts(), own.DeniesAnything(), own.Strict); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestWhatItDeniesBecomesAbsolute(t *testing.T) {
	dir := t.TempDir()
	own := readWith(t, dir, `{
		"permissions": {"deny": ["Read(./keys/**)", "Read(*.pem)", "Read(//etc/x)", "Edit(/docs)", "Edit(~/notes)", "Bash(rm:*)", "Read"]},
		"sandbox": {"filesystem": {"denyRead": ["/opt/y", "//**"], "allowRead": ["."], "denyWrite": ["lock"]}, "network": {"deniedDomains": ["*.example.org"]}}}`)
	got := strings.ReplaceAll(fmt.Sprint(own.NeverRead, own.DenyRead, own.AllowRead, own.DenyWrite, own.DenyHosts), dir, "APP")
	if want := "[APP/keys APP/**/*.pem /etc/x] [/opt/y /] [APP] [APP/docs /home/me/notes APP/lock] [*.example.org]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
