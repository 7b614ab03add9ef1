package e2e

import (
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/cli"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

// eachPage runs a test on the text of each page that matches.
func eachPage(t *testing.T, pattern string, test func(t *testing.T, file, text string)) {
	files, err := filepath.Glob(pattern)
	if err != nil || len(files) == 0 {
		t.Fatalf("no page matches %s: %v", pattern, err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			rig.Must(t, err)
			test(t, file, string(text))
		})
	}
}

func firstGroups(pattern, text string) (groups []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	return groups
}

func TestManualsExamplesWork(t *testing.T) {
	rig.NeedSandbox(t)
	eachPage(t, "../docs/*.md", func(t *testing.T, _, text string) {
		home, server, app := withModel(t, "")
		server.Add(modeltest.Say("hello").Forever())
		home.Write("app/Makefile", "all:\n\ttouch made\n")
		for _, config := range firstGroups("(?s)```toml\n(.*?)```", text) {
			home.Write("example.toml", config)
			home.MustEfr("", "config", "check", "example.toml")
		}
		for _, script := range firstGroups("(?s)```sh\n(.*?)```", text) {
			home.Sh(app, strings.ReplaceAll(script, "127.0.0.1:7443", unusedAddress(t)))
		}
	})
}

func unusedAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func TestManualNamesWhatExists(t *testing.T) {
	check := func(t *testing.T, file, text string) {
		for _, line := range firstGroups("(?m)(?:`|^\\$ )efr ([a-z][^`\n#]*)", text) {
			words := strings.Fields(strings.NewReplacer("[", "", "]", "").Replace(line))
			root := cli.Root()
			root.InitDefaultHelpCmd()
			cmd, rest, err := root.Find(words)
			if err == nil {
				cmd.InitDefaultHelpFlag()
				err = cmd.Flags().ParseAll(append(rest, "VALUE"), func(*pflag.Flag, string) error { return nil })
			}
			if err != nil || cmd == root || (cmd.HasSubCommands() && cmd.Flags().NArg() > 1+strings.Count(cmd.Use, "[")) {
				t.Errorf("efr %s is no command: %v", line, err)
			}
		}
		for _, link := range firstGroups(`\]\(([^):]+)\)`, text) {
			page, heading, _ := strings.Cut(link, "#")
			if page == "" {
				page = filepath.Base(file)
			}
			target, err := os.ReadFile(filepath.Join(filepath.Dir(file), page))
			anchors := strings.NewReplacer(" ", "-", "`", "").Replace(strings.ToLower(string(target)))
			if info, _ := os.Stat(filepath.Join(filepath.Dir(file), page)); info == nil || (heading != "" && !strings.Contains(anchors, "#-"+heading+"\n")) {
				t.Errorf("the link %s leads nowhere: %v", link, err)
			}
		}
	}
	eachPage(t, "../[A-Z]*.md", check)
	eachPage(t, "../docs/*.md", check)
}
