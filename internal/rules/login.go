package rules

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"
)

// LoginKind says which of the user's logins a command needs.
type LoginKind uint8

// The kinds of login. Most are lent: efrd does the step that needs the secret, and the
// secret never enters the sandbox.
const (
	NoLogin     LoginKind = iota
	GitSSH                // git and LFS over SSH
	GitHTTP               // git and LFS over HTTP or HTTPS, with the user's credential helper
	SSH                   // ssh, scp, sftp and rsync
	Forge                 // gh
	Signature             // a signed commit or tag
	ToolLogin             // the login files of a tool in [LoginTools], which are not lent
	SecretValue           // the one value that Variables names, which is lent if there is a Host
)

// AnyRepository stands for every repository of a host, for reading: a clone's submodules are not known
// before it.
const AnyRepository = "*"

// These commands of git's do more at a server than to fetch or to push, so a yes to those does not cover them.
const (
	GitArchive = "git archive"
	GitLock    = "git lfs lock"
)

// LoginUse is one use of a login. In an [Effect] it is what the reviewer or the user is shown, and in
// a [Grant] the same value is what each real use is held against.
type LoginUse struct {
	Kind LoginKind
	// Write says that the use changes something at the destination. A read must not.
	Write bool

	// User, Host and Port are the destination as the command hands it to ssh, where Host may be an alias
	// of the user's ssh config, or as the URL spells it. User and Port may be empty.
	User, Host, Port string
	// Address is the "host:port" that is really reached, if the user's ssh config leads elsewhere.
	Address string
	// ThisMachine says that the destination is the machine that efrd runs on.
	// For git it is set only if the repository there may run what a call has written.
	ThisMachine bool
	// ServerIsHere says that the server is this machine, whatever the repository.
	ServerIsHere bool

	// URL is git's whole address, after insteadOf and without a password.
	URL string
	// Password is set if the address itself holds a login. It is never shown, and being a pointer, not printed either.
	Password *string
	// Repository is the path in that address, or [AnyRepository]. For gh it is "owner/name", or empty
	// if the command is tied to none.
	Repository string
	// Refs are the full names of the remote refs that a push may set. A final "*" stands for any rest.
	Refs []string
	// Forces and Deletes say that a push may also rewind, or remove, those refs.
	Forces, Deletes bool
	// Remote is the name under which the repository at WorkTree keeps URL. It is empty if the line spells
	// the address out.
	Remote, WorkTree string
	// AgentSetRemote says that a call of the agent's set or changed that remote, or may have.
	AgentSetRemote bool

	// Program is the command that uses the login: git, [GitArchive], [GitLock], gh, ssh, scp, sftp, rsync, or a tool's name.
	Program string
	// Args are the words that ssh runs at the destination, the remote paths of scp and rsync, or the options that a
	// push sends. For gh they are its command, such as "pr merge", and then the options that widen it; for a
	// request of gh's, the options that it needs.
	Args []string
	// Method and Endpoint are a request to a forge: an HTTP method and a path, or [Mutation] and its name.
	Method, Endpoint string
	// Subjects are names of the pull request, issue, release or the like that gh changes. A grant with none covers any.
	Subjects []string
	// Identity is the key file that the command names with -i.
	Identity string

	// Prints says that the command prints the login itself, as `gh auth token` does.
	Prints bool
	// Changes says that the command stores, removes or switches the login, as `gh auth login` does.
	Changes bool

	// Files, Variables and Hosts are what a ToolLogin opens: the files that exist, the variables of the
	// terminal that are set, and host patterns.
	Files, Variables, Hosts []string
}

// Lent reports whether efrd uses the login for the call, which never sees it.
func (u *LoginUse) Lent() bool {
	if u.Kind == SecretValue {
		return u.Host != ""
	}
	return u.Kind != NoLogin && u.Kind != ToolLogin
}

// LastsForConversation reports whether a yes to the use lasts for the conversation, and whether an earlier one answers for it.
// What scp or rsync reads may be any file of the account, so each is decided by itself.
func (u *LoginUse) LastsForConversation() bool {
	return !u.Write && slices.Contains([]LoginKind{GitSSH, GitHTTP, Forge, Signature}, u.Kind)
}

// Name tells one login from another, in words for a person. A yes to a read or a signature lasts for
// the conversation under this name.
func (u *LoginUse) Name() string {
	switch u.Kind {
	case GitSSH, SSH:
		return "your SSH login at " + u.account()
	case GitHTTP:
		return "your git login at " + u.account()
	case Forge:
		return "your gh login at " + u.account()
	case Signature:
		return "your signing key"
	case SecretValue:
		return "your secret " + u.Variables[0]
	default:
		return "your " + u.Program + " login"
	}
}

// account is "user@host:port", with the parts that are known.
func (u *LoginUse) account() string {
	account := u.Host
	if u.Port != "" {
		account = net.JoinHostPort(u.Host, u.Port)
	}
	if u.User != "" {
		account = u.User + "@" + account
	}
	return account
}

// Destination says where the use leads, such as "git@example.org:a/b.git (refs/heads/main)".
func (u *LoginUse) Destination() string {
	destination := cmp.Or(u.URL, u.account())
	if u.URL == "" && u.Kind == GitSSH {
		destination += ":" + u.Repository
	} else if u.URL == "" && u.Repository != "" {
		destination += "/" + strings.TrimPrefix(u.Repository, "/")
	}
	if u.Address != "" {
		destination += ", which is " + u.Address
	}
	if u.Kind == SSH && u.Program != "ssh" && len(u.Args) > 0 {
		destination += ":" + unknownText.ReplaceAllString(strings.Join(u.Args, " "), "…")
	}
	if u.Kind == Forge && u.Write && u.Method != "" {
		destination += fmt.Sprintf(" (%s %.100s)", u.Method, unknownText.ReplaceAllString(u.Endpoint, "…"))
	}
	if u.Kind == Forge && u.Write && u.Method == "" && len(u.Args) > 0 {
		destination += " (gh " + unknownText.ReplaceAllString(strings.Join(u.Args, " "), "…") + ")"
	}
	if len(u.Refs) > 0 {
		destination += " (" + strings.Join(u.Refs, ", ") + ")"
	}
	return destination
}

// Effects are those of a use that a running call asks for, which no line has shown.
func (u LoginUse) Effects() []Effect {
	kind := Login
	switch {
	case u.Deletes:
		kind = RemoteDelete
	case u.Forces:
		kind = Publish
	case u.Write:
		kind = Upload
	}
	return []Effect{{Kind: kind, Source: FromShell, Host: u.Host, Part: u.Program, Login: &u}}
}
