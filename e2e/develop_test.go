package e2e

import (
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

// These tests do everyday work in auto against the real registries, with no config. With no terminal
// and no reviewer any question is a no, so a line that succeeds has asked none.

// develop runs each line in a new project, and wants the last one to print a text.
func develop(t *testing.T, program string, files map[string]string, want string, lines ...string) {
	t.Helper()
	t.Parallel()
	home := developer(t, program)
	app := home.Project("my app", files)
	var output string
	for _, line := range lines {
		output = home.MustEfr(app, "run", "--mode", "auto", "--", line)
	}
	if !strings.Contains(output, want) {
		t.Errorf("the last line printed %q, want %q in it", output, want)
	}
	wantRegistryInLog(t, home, app)
}

func developer(t *testing.T, program string) *rig.Home {
	rig.NeedSandbox(t)
	rig.NeedProgram(t, program)
	home := rig.NewHome(t)
	// The JVM takes the home from the user database, and would miss the throwaway one.
	home.Env = append(home.Env, "MAVEN_OPTS=-Duser.home="+home.Dir)
	return home
}

func wantRegistryInLog(t *testing.T, home *rig.Home, app string) {
	t.Helper()
	if log := home.MustEfr(app, "log", "--json"); !strings.Contains(log, ":443") {
		t.Errorf("the log names no host:\n%s", log)
	}
}

func TestDevelopInGo(t *testing.T) {
	develop(t, "go", map[string]string{
		"go.mod":  "module app\n\ngo 1.22\n",
		"main.go": "package main\n\nimport \"github.com/google/uuid\"\n\nfunc main() { println(uuid.NewString()) }\n",
		"main_test.go": `package main

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestServer(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	if resp, err := http.Get(server.URL); err != nil || resp.StatusCode != 404 {
		t.Fatal(resp, err)
	}
}
`,
	}, "ok  \tapp", "go mod tidy", "go build ./...", "go test -vet=off ./...")
}

func TestDevelopInNode(t *testing.T) {
	develop(t, "npm", map[string]string{
		".gitignore":   "node_modules\n",
		"package.json": `{"dependencies": {"is-number": "7.0.0"}, "scripts": {"postinstall": "node setup.js", "test": "node test.js"}}`,
		"setup.js":     `require("fs").writeFileSync("made.json", "42")`,
		"test.js":      `console.log("a number:", require("is-number")(require("./made.json")))`,
	}, "a number: true", "npm install", "npm test")
}

func TestDevelopInRust(t *testing.T) {
	develop(t, "cargo", map[string]string{
		".gitignore":  "target\n",
		"Cargo.toml":  "[package]\nname = 'app'\nversion = '0.1.0'\nedition = '2021'\n[dependencies]\nitoa = '1'\n",
		"src/main.rs": `fn main() { println!("number {}", itoa::Buffer::new().format(42)); }`,
	}, "number 42", "cargo build", "cargo run -q --offline")
}

func TestDevelopInJava(t *testing.T) {
	develop(t, "mvn", map[string]string{
		"pom.xml": `<project><modelVersion>4.0.0</modelVersion><artifactId>app</artifactId>
			<parent><groupId>org.apache</groupId><artifactId>apache</artifactId><version>33</version></parent>
			<packaging>pom</packaging></project>`,
	}, "BUILD SUCCESS", "mvn -B clean", "mvn -B --offline clean")
}

// This one goes through a model, since only the hidden shell keeps a venv from call to call.
func TestDevelopInPython(t *testing.T) {
	t.Parallel()
	home := developer(t, "python3")
	model := modeltest.Start(t)
	home.Config(model.Config("openai-chat") + "\n[reviewer]\nenabled = false\n")
	app := home.Project("my app", map[string]string{".gitignore": ".venv\n", "test_pool.py": `
import multiprocessing

def test_pool():
    with multiprocessing.Pool(2) as pool:
        assert pool.map(abs, [-1, -2]) == [1, 2]

def test_manager():
    with multiprocessing.Manager() as manager:
        assert list(manager.list([1])) == [1]
`})
	model.Add(modeltest.Shell("python3 -m venv .venv && source .venv/bin/activate"), modeltest.Shell("pip install -q pytest"),
		modeltest.Shell("pytest -q"), modeltest.Say("done"))
	home.MustEfr(app, "send", "--mode", "auto", "run the tests")
	if last := model.Requests()[3]; !strings.Contains(last.Last(), "2 passed") {
		t.Errorf("the model read:\n%+v", last.Messages)
	}
	wantRegistryInLog(t, home, app)
}
