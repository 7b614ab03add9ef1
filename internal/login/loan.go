// Package login lends the user's logins to a sandboxed call, which never sees them.
//
//	loan, err := login.Open(terms)
//	// the call runs, with loan.Dir() and loan.Variables(env)
//	refusals := loan.Close()
//
// Git, ssh, scp, rsync and gh run in the sandbox, with their hooks. For the one step that needs a secret
// they reach this package, through a stub or through the proxy. All that comes from there is untrusted: each
// request is parsed into a [rules.LoginUse] and held against the grant, and the real command is built anew. The
// package holds a request to its place and its kind, and not to its text: what a comment says, or what a commit holds.
package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/proxy"
	"github.com/efr-dev/efr/internal/proxy/trust"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/standin"
)

// Terms are what one call is lent.
type Terms struct {
	Grant  rules.Grant
	Places *rules.Places
	// Env is the environment of the user's terminal, with its agents' sockets and its tokens.
	Env []string
	// Stub is the path of efr-sandbox.
	Stub string
	// Trust has the roots by which a server is checked, and Deny is network.deny.
	Trust *trust.Bundle
	Deny  []string
	// Secrets holds the values that the grant lends, by name.
	Secrets map[string][]standin.Pair
	// ConfigIsSettled reports whether no other call is running that may write a repository's config.
	ConfigIsSettled func() bool
	// SSHHost returns the name behind an alias of the user's ssh config.
	SSHHost func(alias string) string
	// ServingMayRunCode reports whether this machine's sshd, asked by git for a path, may run what a call has written.
	ServingMayRunCode func(path string) bool
	// OnHost says where a path of the call's view lies.
	OnHost func(path string) string
	// Lend, if set, decides a use that the grant does not cover. Its error is the refusal.
	Lend func(context.Context, rules.LoginUse) error
	// Used records a use before it is made, or why it is refused. Its error refuses it.
	Used func(use rules.LoginUse, refusal string) error
	// Password asks the user's terminal.
	Password func(ctx context.Context, prompt string, echo bool) ([]byte, error)
}

// Loan serves one call, until it is closed.
type Loan struct {
	Terms
	// dir holds "shown", which the call sees, and what it must not.
	dir string
	// projectConfig is git's and forge is gh's, as they were before the call.
	projectConfig gitrepo.Config
	forge         gitrepo.ForgeConfig
	subjects      subjects

	ctx     context.Context
	cancel  context.CancelFunc
	serving sync.WaitGroup

	mu      sync.Mutex
	granted []rules.LoginUse
	// servers has a use for each server of git or gh to which a login is lent over HTTP, or may be.
	servers  []rules.LoginUse
	refusals []string
	// recorded holds the uses that are in the log already.
	recorded map[string]bool
	// passwords holds what the user's helpers and gh have told, by origin.
	passwords map[string]func() (string, error)
	// transfers are what LFS servers have handed out, by the name that the call has for each.
	transfers map[string]transfer
	// downloads holds the addresses to which a forge has sent gh on, each with its host.
	downloads map[string]string
	accounts  map[string]func() *account
	gateways  map[route]*proxy.Gateway
}

// Open starts to serve a call, which must not have started yet.
func Open(terms Terms) (_ *Loan, err error) {
	l := &Loan{
		Terms: terms, granted: slices.Clone(terms.Grant.Logins), forge: gitrepo.ReadForgeConfig(terms.Places),
		recorded: map[string]bool{}, passwords: map[string]func() (string, error){}, transfers: map[string]transfer{},
		downloads: map[string]string{}, accounts: map[string]func() *account{}, gateways: map[route]*proxy.Gateway{},
	}
	if terms.Lend != nil || slices.ContainsFunc(l.granted, func(use rules.LoginUse) bool { return use.Program != "gh" && use.Kind != rules.SecretValue }) {
		l.projectConfig = l.readProjectConfig()
	}
	l.servers = l.findServers()
	for _, name := range slices.Sorted(maps.Keys(terms.Secrets)) {
		if len(terms.Secrets[name]) == 0 {
			l.refusals = append(l.refusals, "efr had nothing to lend for "+name+": neither the terminal nor a masked .env of the project has a secret of that name")
		}
	}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	defer func() {
		if err != nil {
			l.Close()
			err = fmt.Errorf("lend the logins: %w", err)
		}
	}()
	// efr's data is hidden from every call, and unlike its runtime directory never forbids programs.
	if l.dir, err = os.MkdirTemp(terms.Places.DataDir, "lent-"); err != nil {
		return nil, err
	}
	if err := l.writeShown(); err != nil {
		return nil, err
	}
	return l, l.listen()
}

func (l *Loan) findServers() []rules.LoginUse {
	servers := slices.DeleteFunc(slices.Clone(l.granted), func(use rules.LoginUse) bool { return use.Kind != rules.GitHTTP && use.Kind != rules.Forge })
	if l.Lend == nil {
		return servers
	}
	// Which server a wrapped agent will want is not known.
	addresses := []string{"https://" + gitrepo.GitHub + "/"}
	for _, remote := range l.projectConfig.Remotes() {
		addresses = slices.Concat(addresses, []string{l.projectConfig.FetchAddress(remote)}, l.projectConfig.PushAddresses(remote))
	}
	for _, text := range addresses {
		if a := gitrepo.ParseAddress(text); a.Transport == gitrepo.HTTP {
			port := cmp.Or(a.Port, map[string]string{"http": "80", "https": "443"}[a.Scheme])
			servers = append(servers, rules.LoginUse{Kind: rules.GitHTTP, URL: a.URL, User: a.User, Host: a.Host, Port: port, Repository: a.Path})
		}
	}
	for _, host := range append(slices.Sorted(maps.Keys(l.forge.Accounts)), gitrepo.GitHub) {
		servers = append(servers, rules.LoginUse{Kind: rules.Forge, Host: host})
	}
	return servers
}

// Dir is what the call is to see at [plan.LentDir].
func (l *Loan) Dir() string { return filepath.Join(l.dir, "shown") }

func (l *Loan) listen() error {
	dir, err := os.Open(l.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	for name, stubs := range map[string]map[string]stub{"shown/socket": l.stubs(), "askpass": {"askpass": l.askpass}} {
		// An address holds 108 bytes, and a path through the directory's descriptor always fits.
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: safepath.OfFD(int(dir.Fd())) + "/" + name})
		if err != nil {
			return err
		}
		listener.SetUnlinkOnClose(false)
		context.AfterFunc(l.ctx, func() { _ = listener.Close() })
		l.serving.Go(func() { l.serveStubs(listener, stubs) })
	}
	return nil
}

// Close ends every use, and returns a sentence for each that was refused.
func (l *Loan) Close() []string {
	l.cancel()
	l.serving.Wait()
	if l.dir != "" {
		_ = os.RemoveAll(l.dir) // it holds no secret
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, gateway := range l.gateways {
		gateway.Close()
	}
	return l.refusals
}

// covering returns a granted use that covers a real one.
func (l *Loan) covering(asked rules.LoginUse) (rules.LoginUse, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	at := slices.IndexFunc(l.granted, func(granted rules.LoginUse) bool { return granted.Covers(asked) })
	if at < 0 {
		return asked, false
	}
	return l.granted[at], true
}

// permit returns the granted use that covers a real one, and records that before it is made.
func (l *Loan) permit(ctx context.Context, asked rules.LoginUse) (rules.LoginUse, error) {
	if granted, covered := l.covering(asked); covered {
		return granted, l.record(asked, "")
	}
	if l.Lend == nil {
		return asked, l.refuse(asked, l.whyNotCovered(asked))
	}
	offered := l.withLikelyRefs(asked)
	if err := l.Lend(ctx, offered); err != nil {
		return asked, l.refuse(asked, err.Error())
	}
	l.mu.Lock()
	l.granted = append(l.granted, offered)
	l.mu.Unlock()
	return offered, l.record(asked, "")
}

func (l *Loan) whyNotCovered(asked rules.LoginUse) string {
	plain := asked
	plain.Forces = false
	if _, covered := l.covering(plain); covered {
		return "the push would move a tag, or efr could not prove that it keeps every commit, and it was not shown as forced"
	}
	return "that is not what this call was shown to do; run it as a command of its own"
}

// withLikelyRefs adds the project's current branch to the start of a push, which names no refs yet. So a plain push
// takes one question.
func (l *Loan) withLikelyRefs(use rules.LoginUse) rules.LoginUse {
	if repo, found := gitrepo.At(l.Places.Project); found && use.Program == "git" && use.Write && len(use.Refs) == 0 && repo.Branch() != "" {
		use.Refs = []string{"refs/heads/" + repo.Branch()}
	}
	return use
}

// maxRecorded bounds what one call can put in the log.
const maxRecorded = 256

func (l *Loan) record(use rules.LoginUse, refusal string) error {
	key := fmt.Sprint(use.Name(), use.Destination(), use.Write, refusal)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.recorded[key] {
		return nil
	}
	if len(l.recorded) == maxRecorded {
		return errors.New("the call has made too many uses of logins")
	}
	err := l.Used(use, refusal)
	l.recorded[key] = err == nil
	return err
}

// refuse names a refusal in the log and in the call's result, and returns it.
func (l *Loan) refuse(use rules.LoginUse, why string) error {
	const maxShown = 5
	what := use.Name()
	if destination := use.Destination(); use.Kind == rules.SecretValue {
		what += " to " + destination
	} else if destination != "" {
		what += map[bool]string{false: " to read from ", true: " to write to "}[use.Write] + destination
	}
	refusal := fmt.Sprintf("efr refused %.400s: %.400s", what, why)
	_ = l.record(use, why) // it is refused in any case
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.refusals) < maxShown && !slices.Contains(l.refusals, refusal) {
		l.refusals = append(l.refusals, refusal)
	}
	return &proxy.Refusal{Text: refusal}
}

// once asks for a secret one time in a call.
func (l *Loan) once(key string, ask func() (string, error)) (string, error) {
	l.mu.Lock()
	if l.passwords[key] == nil {
		l.passwords[key] = sync.OnceValues(ask)
	}
	get := l.passwords[key]
	l.mu.Unlock()
	return get()
}
