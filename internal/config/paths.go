package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Paths are efr's directories and the user's home.
type Paths struct {
	Home   string
	Config string
	Data   string
	State  string
	Run    string
}

// FindPaths derives efr's directories from an environment, such as [os.Getenv].
func FindPaths(getenv func(string) string) (Paths, error) {
	home := getenv("HOME")
	if !filepath.IsAbs(home) {
		return Paths{}, errors.New("HOME is not set to an absolute path; set it to your home directory")
	}
	home = filepath.Clean(home)
	if root := getenv("EFR_HOME"); root != "" {
		if !filepath.IsAbs(root) {
			return Paths{}, fmt.Errorf("EFR_HOME is %q; set it to an absolute path", root)
		}
		in := func(name string) string { return filepath.Join(root, name) }
		return Paths{Home: home, Config: in("config"), Data: in("data"), State: in("state"), Run: in("run")}, nil
	}
	// The XDG specification says to ignore a relative path.
	xdg := func(name, fallback string) string {
		if dir := getenv(name); filepath.IsAbs(dir) {
			return filepath.Join(dir, "efr")
		}
		return fallback
	}
	state := xdg("XDG_STATE_HOME", filepath.Join(home, ".local/state/efr"))
	return Paths{
		Home:   home,
		Config: xdg("XDG_CONFIG_HOME", filepath.Join(home, ".config/efr")),
		Data:   xdg("XDG_DATA_HOME", filepath.Join(home, ".local/share/efr")),
		State:  state,
		Run:    xdg("XDG_RUNTIME_DIR", state),
	}, nil
}

// ConfigFile is config.toml.
func (p Paths) ConfigFile() string { return filepath.Join(p.Config, "config.toml") }

// ProjectsFile lists the registered projects.
func (p Paths) ProjectsFile() string { return filepath.Join(p.Config, "projects.toml") }

// Database is the event log.
func (p Paths) Database() string { return filepath.Join(p.Data, "efr.db") }

// Snapshots is the store that undo reads.
func (p Paths) Snapshots() string { return filepath.Join(p.Data, "snapshots") }

// Secrets holds model keys and the phone's certificate.
func (p Paths) Secrets() string { return filepath.Join(p.Data, "secrets") }

// Scratch holds one $SCRATCH for each conversation.
func (p Paths) Scratch() string { return filepath.Join(p.Data, "scratch") }

// Sandbox holds cache layers, private /tmp directories and the quarantine.
func (p Paths) Sandbox() string { return filepath.Join(p.Data, "sandbox") }

// Log is the daemon's diagnostic log.
func (p Paths) Log() string { return filepath.Join(p.State, "efrd.log") }

// Lock is held by the running daemon. It lies beside the database that it guards.
func (p Paths) Lock() string { return filepath.Join(p.Data, "efrd.lock") }

// Socket is where the daemon listens.
func (p Paths) Socket() string { return filepath.Join(p.Run, "efrd.sock") }

// Create makes the directories, readable by the user alone.
func (p Paths) Create() error {
	for _, dir := range []string{p.Config, p.Data, p.State, p.Run, p.Secrets(), p.Scratch()} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		if err := os.Chmod(dir, 0o700); err != nil {
			return err
		}
	}
	return nil
}

// ExpandHome replaces a leading "~" or "$HOME" with the user's home.
func (p Paths) ExpandHome(path string) string {
	if prefix := homePrefix(path); prefix != "" {
		return p.Home + path[len(prefix):]
	}
	return path
}

func homePrefix(path string) string {
	if head, _, _ := strings.Cut(path, "/"); head == "~" || head == "$HOME" {
		return head
	}
	return ""
}
