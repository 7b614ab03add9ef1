package registry

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/spawn"
)

// Setup is the user's side of a call, from which registries are learnt.
type Setup struct {
	// Env is the environment of the user's terminal, never one that a call has changed.
	Env []string
	// Project is the root of the turn's project, or empty.
	Project string
	// Writable lists all else that a sandbox can write: the other projects, sandbox.write_roots and
	// the directory of all scratch directories. No program or config in these is used.
	Writable []string
}

// trust tells what a sandbox can write from the rest.
func (s Setup) trust() spawn.Trust {
	return spawn.Distrusting(getenv(s.Env, "HOME"), append(slices.Clone(s.Writable), s.Project)...)
}

// trusted returns the set-up without all in its environment that points to a writable place.
func (s Setup) trusted() Setup {
	s.Env = s.trust().Env(s.Env)
	return s
}

// expand returns where a file of the catalog lies for this user, or "" if its variable is not set.
func (s Setup) expand(pattern string) string {
	places := rules.Places{Layout: rules.Layout{Home: getenv(s.Env, "HOME"), Env: s.Env}}
	paths := places.Locate(pattern)
	if len(paths) == 0 || !filepath.IsAbs(paths[len(paths)-1]) {
		return ""
	}
	return paths[len(paths)-1] // a variable beats the default
}

// managerSetup is one package manager as the user has set it up.
type managerSetup struct {
	*manager
	// key changes with all that efr knows to change the manager's answer.
	key string
	// tainted says that a sandbox can write its config, as when that links into a dotfiles project.
	tainted          bool
	mentionsLoopback bool
}

var loopbackURL = regexp.MustCompile(`://([^/@\s]*@)?(127\.|\[::1\]|([\w.-]+\.)?localhost)`)

func (s Setup) ofManager(m *manager) managerSetup {
	v := managerSetup{manager: m}
	var settings []string
	for _, entry := range s.Env {
		if m.readsVariable(entry) {
			settings = append(settings, entry)
		}
	}
	slices.Sort(settings)
	for _, pattern := range m.configs() {
		path := s.expand(pattern)
		text, err := safepath.Read(path, maxSettings)
		if err != nil {
			continue
		}
		if s.trust().Writable(path) {
			v.tainted = true
			return v
		}
		settings = append(settings, path, text)
	}
	all := strings.Join(settings, "\x00")
	v.key = fmt.Sprintf("%s-%.12x", m.Registry.Asked, sha256.Sum256([]byte(all)))
	v.mentionsLoopback = loopbackURL.MatchString(all)
	return v
}

// survey is the set-up of each manager, with all that it was read from.
type survey struct {
	setup    Setup
	files    map[string]fileStamp
	managers []managerSetup
	// withLogin lists the hosts for which the settings hold a registry's token. Often only a project names these.
	withLogin []string
}

// fileStamp is zero for a file that does not exist.
type fileStamp struct {
	inode   uint64
	size    int64
	changed unix.Timespec
}

func stampOf(path string) fileStamp {
	var stat unix.Stat_t
	_ = unix.Stat(path, &stat)
	return fileStamp{stat.Ino, stat.Size, stat.Ctim}
}

func newSurvey(setup Setup, managers []manager) *survey {
	s := &survey{
		setup: Setup{slices.Clone(setup.Env), setup.Project, slices.Clone(setup.Writable)},
		files: map[string]fileStamp{},
	}
	trusted := setup.trusted()
	// The stamps come first, so that a change during the reading shows the next time.
	var patterns []string
	for _, m := range managers {
		patterns = append(patterns, m.configs()...)
	}
	for _, pattern := range patterns {
		if path := trusted.expand(pattern); path != "" {
			s.files[path] = stampOf(path)
		}
	}
	for _, login := range ReadSettings(setup.Env, setup.trust()).Logins {
		if login.Scheme != "" {
			s.withLogin = append(s.withLogin, login.HostPort)
		}
	}
	for i := range managers {
		s.managers = append(s.managers, trusted.ofManager(&managers[i]))
	}
	return s
}

func (s *survey) holdsFor(setup Setup) bool {
	for path, stamp := range s.files {
		if stampOf(path) != stamp {
			return false
		}
	}
	return s.setup.Project == setup.Project && slices.Equal(s.setup.Env, setup.Env) && slices.Equal(s.setup.Writable, setup.Writable)
}

func getenv(env []string, name string) string {
	value, _ := rules.LookupEnv(env, name)
	return value
}
