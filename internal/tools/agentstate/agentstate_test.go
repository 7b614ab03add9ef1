package agentstate

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/catalog"
	"github.com/efr-dev/efr/internal/safepath"
)

// A scene has an agent's folder, in which each transcript starts with its project.
type scene struct {
	*State
	t          *testing.T
	secrets    string
	user, copy string
	clock      time.Time
}

func newScene(t *testing.T) *scene {
	user, secrets := t.TempDir(), safepath.Resolve(t.TempDir())
	state := New(secrets, "agent", "/app", "/app", Layout{
		Folders: []catalog.AgentFolder{{Path: user, Skipped: []string{"*.db"}, Logins: []string{"auth.json"}, Transcripts: "chats/**"}},
		OwnerOf: func(path string, start func(string) []byte) string {
			owner, _, _ := strings.Cut(string(start(path)), " ")
			return owner
		},
	})
	return &scene{State: state, t: t, secrets: secrets, user: user, copy: state.Mounts()[user], clock: time.Now()}
}

// put replaces a file by rename, each time a little later.
func (s *scene) put(side, name, text string) {
	path := filepath.Join(side, name)
	s.clock = s.clock.Add(time.Second)
	rig.Must(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	rig.Must(s.t, os.WriteFile(path+"~", []byte(text), 0o700))
	rig.Must(s.t, os.Chtimes(path+"~", s.clock, s.clock))
	rig.Must(s.t, os.Rename(path+"~", path))
}

func read(side, name string) string {
	data, _ := os.ReadFile(filepath.Join(side, name))
	return string(data)
}

func (s *scene) want(side string, files map[string]string) {
	s.t.Helper()
	for name, text := range files {
		if got := read(side, name); got != text {
			s.t.Errorf("%s holds %q, want %q", filepath.Join(side, name), got, text)
		}
	}
}

func (s *scene) run(agent func()) {
	s.t.Helper()
	stop, err := s.Start()
	rig.Must(s.t, err)
	agent()
	rig.Must(s.t, stop())
}

func TestSettingsOnlyTravelIn(t *testing.T) {
	s := newScene(t)
	for _, name := range []string{"kept", "changed", "removed", "blocked/file", "deleted", "all.db", "denied"} {
		s.put(s.user, name, "user")
	}
	s.run(func() {
		s.want(s.copy, map[string]string{"kept": "user", "all.db": ""})
		for _, name := range []string{"kept", "changed", "new", "all.db"} {
			s.put(s.copy, name, "agent")
		}
		rig.Must(t, os.RemoveAll(s.copy+"/blocked"))
		rig.Must(t, os.Symlink(s.user, s.copy+"/blocked"))
		rig.Must(t, os.Remove(s.copy+"/deleted"))
	})
	s.put(s.user, "changed", "later")
	s.put(s.user, "blocked/file", "later")
	s.Denied = []string{s.user + "/denied"}
	rig.Must(t, os.Remove(s.user+"/removed"))
	s.run(func() {})
	s.want(s.copy, map[string]string{"kept": "agent", "changed": "later", "new": "agent", "all.db": "agent", "removed": "", "denied": "", "blocked/file": "later", "deleted": "user"})
	if _, err := os.Readlink(s.copy + "/blocked"); err == nil {
		t.Error("the agent's link has stayed in the way")
	}
	s.want(s.user, map[string]string{"kept": "user", "new": "", "all.db": "user", "file": ""})
}

func TestOnlyTheUsersOwnLinksAreFollowed(t *testing.T) {
	s, elsewhere := newScene(t), t.TempDir()
	s.put(elsewhere, "dotfiles/settings", "linked")
	s.put(elsewhere, "key", "secret")
	rig.Must(t, os.Symlink(elsewhere+"/dotfiles", s.user+"/config"))
	rig.Must(t, os.Symlink(elsewhere+"/key", elsewhere+"/dotfiles/planted"))
	rig.Must(t, os.Symlink(elsewhere+"/dotfiles/planted", s.user+"/swapped"))
	s.run(func() {
		rig.Must(t, os.Symlink(elsewhere+"/key", s.copy+"/auth.json"))
		rig.Must(t, os.Mkdir(s.copy+"/chats", 0o700))
		rig.Must(t, syscall.Mkfifo(s.copy+"/chats/pipe", 0o600))
	})
	rig.Must(t, os.Remove(elsewhere+"/key"))
	s.want(s.copy, map[string]string{"config/settings": "linked", "config/planted": "", "swapped": ""})
	s.want(s.user, map[string]string{"auth.json": ""})
}

func TestARenewedLoginReachesTheOtherSide(t *testing.T) {
	s := newScene(t)
	s.put(s.user, "auth.json", `{"token":1}`)
	s.run(func() {
		s.put(s.user, "auth.json", `{"token":2}`)
		rig.Eventually(t, "the user's token", func() bool { return read(s.copy, "auth.json") == `{"token":2}` })
		s.put(s.copy, "auth.json", `{"token":3}`)
		rig.Eventually(t, "the agent's token", func() bool { return read(s.user, "auth.json") == `{"token":3}` })
		s.put(s.copy, "auth.json", `{"half`)
	})
	s.want(s.user, map[string]string{"auth.json": `{"token":3}`})
	s.run(func() { s.put(s.copy, "auth.json", `{"https://example.org":{"type":"wellknown"}}`) })
	s.run(func() { rig.Must(t, os.Remove(s.copy+"/auth.json")) })
	s.want(s.user, map[string]string{"auth.json": `{"token":3}`})
	rig.Must(t, os.Remove(s.user+"/auth.json"))
	s.run(func() { s.want(s.copy, map[string]string{"auth.json": ""}) })
}

func TestOnlyThisProjectsTranscriptsAreShared(t *testing.T) {
	s := newScene(t)
	s.put(s.user, "chats/ours", "/app/sub old")
	s.put(s.user, "chats/both", "/app old")
	s.put(s.user, "chats/theirs", "/apple old")
	s.run(func() {
		s.want(s.copy, map[string]string{"chats/ours": "/app/sub old", "chats/theirs": ""})
		s.put(s.user, "chats/both", "/app user")
		s.put(s.copy, "chats/both", "/app agent")
		s.put(s.copy, "chats/new", "/app new")
		s.put(s.copy, "chats/theirs", "/app forged")
		s.put(s.copy, "chats/planted", "/apple planted")
		rig.Must(t, os.Remove(s.copy+"/chats/ours"))
	})
	s.want(s.user, map[string]string{"chats/ours": "/app/sub old", "chats/both": "/app agent", "chats/new": "/app new", "chats/theirs": "/apple old", "chats/planted": ""})
	if aside, _ := filepath.Glob(s.user + "/chats/both.conflict-*"); len(aside) != 1 || read("", aside[0]) != "/app user" {
		t.Errorf("the user's version is not kept: %v", aside)
	}
}

func TestOutsideAProjectOnlyTheDirectorysOwnTranscriptsAreShared(t *testing.T) {
	s := newScene(t)
	s.project = ""
	s.put(s.user, "chats/here", "/app old")
	s.put(s.user, "chats/below", "/app/sub old")
	s.run(func() { s.want(s.copy, map[string]string{"chats/here": "/app old", "chats/below": ""}) })
}

func TestAStartOpensNoTranscriptOfAnotherProjectTwice(t *testing.T) {
	s := newScene(t)
	s.put(s.user, "chats/1/theirs", "/other old")
	s.put(s.user, "chats/1/ours", "/app old")
	s.put(s.user, "chats/1/unwritten", "")
	s.put(s.user, "chats/2/below", "/app/sub old")
	for _, dir := range []string{"chats", "chats/1", "chats/2"} {
		rig.Must(t, os.Chtimes(filepath.Join(s.user, dir), time.Unix(7, 0), time.Unix(7, 0)))
	}
	s.project = ""
	s.run(func() {})
	s.project = "/app" // the user has registered it
	s.run(func() { s.want(s.copy, map[string]string{"chats/2/below": "/app/sub old"}) })

	ownerOf := s.OwnerOf
	s.OwnerOf = func(path string, start func(string) []byte) string {
		if filepath.Base(path) == "theirs" {
			t.Errorf("%s is opened again", path)
		}
		return ownerOf(path, start)
	}
	rig.Must(t, os.WriteFile(s.user+"/chats/1/unwritten", []byte("/app late"), 0o600))
	rig.Must(t, os.Remove(s.copy+"/chats/1/ours"))
	s.put(s.user, "chats/2/new", "/app new")
	s.run(func() {
		s.want(s.copy, map[string]string{"chats/1/ours": "/app old", "chats/1/unwritten": "/app late", "chats/2/new": "/app new"})
	})
}

func TestOnlyWhatTheUserHasTooIsFreed(t *testing.T) {
	s := newScene(t)
	for _, name := range []string{"plugins/a/same", "changed", "auth.json", "chats/ours", "chats/deleted"} {
		s.put(s.user, name, "/app user")
	}
	s.run(func() {
		s.put(s.copy, "changed", "agent")
		s.put(s.copy, "sessions.db", "agent")
		rig.Must(t, Free(s.secrets))
		s.want(s.copy, map[string]string{"plugins/a/same": "/app user"})
	})
	rig.Must(t, os.Remove(s.user+"/chats/deleted"))
	before := Usages(s.secrets)["/app"]
	rig.Must(t, Free(s.secrets))
	if after := Usages(s.secrets)["/app"]; before.Spare == 0 || after.Spare != 0 || after.Own == 0 {
		t.Errorf("the usage was %+v, and is %+v", before, after)
	}
	s.want(s.copy, map[string]string{"plugins/a/same": "", "auth.json": "", "chats/ours": "", "chats/deleted": "/app user", "changed": "agent", "sessions.db": "agent"})
	s.run(func() {})
	for _, side := range []string{s.user, s.copy} {
		s.want(side, map[string]string{"plugins/a/same": "/app user", "auth.json": "/app user", "chats/ours": "/app user"})
	}
}

func TestACopyOfFormat1Opens(t *testing.T) {
	s := newScene(t)
	s.put(s.copy, "settings", "agent")
	s.put(s.user, "settings", "user")
	rig.Must(t, os.Chtimes(s.user+"/settings", time.Unix(7, 0), time.Unix(7, 0)))
	s.put(s.dir, "agreed.json", `{"`+s.user+`/settings":{"user":{"size":4,"modified":7000000000},"copy":{"size":4,"modified":7000000000}}}`)
	s.run(func() { s.want(s.copy, map[string]string{"settings": "agent"}) })
	if !strings.HasSuffix(s.dir, "/agents/1/app-623120a4ba872532") {
		t.Errorf("the copy has moved to %s", s.dir)
	}
}
