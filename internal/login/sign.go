package login

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
)

// maxSigned bounds a commit or a tag.
const maxSigned = 4 << 20

// signable matches the start of a commit or a tag, so that the key signs nothing else.
var signable = regexp.MustCompile(`^(tree|object) [0-9a-f]{40,64}\n`)

// toSign reads what a request wants signed, and the config that says with which key. The stub's own words
// about the key are not read.
func (l *Loan) toSign(ctx context.Context, r stubRequest) (payload []byte, config gitrepo.Config, err error) {
	asked := rules.LoginUse{Kind: rules.Signature, Program: "git"}
	if payload, err = io.ReadAll(io.LimitReader(r.in, maxSigned+1)); err != nil {
		return nil, nil, err
	}
	if len(payload) > maxSigned || !signable.Match(payload) {
		return nil, nil, l.refuse(asked, "only a commit or a tag is signed")
	}
	granted, err := l.permit(ctx, asked)
	if err != nil {
		return nil, nil, err
	}
	return payload, l.configIn(granted.WorkTree), nil
}

// defaultKey runs the command by which the user's git finds a key when none is set.
func (l *Loan) defaultKey(ctx context.Context, command string) (string, error) {
	if command == "" || l.mentionsWritable(command) {
		return "", errors.New("your git config sets neither user.signingkey nor a gpg.ssh.defaultKeyCommand that no call can write")
	}
	cmd, err := l.command(ctx, "sh", "-c", command)
	if err != nil {
		return "", err
	}
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("gpg.ssh.defaultKeyCommand failed: %s", err.Error())
	}
	first, _, _ := strings.Cut(string(out), "\n")
	return "key::" + strings.TrimPrefix(first, "key::"), nil
}

func (l *Loan) signSSH(ctx context.Context, r stubRequest) error {
	payload, config, err := l.toSign(ctx, r)
	if err != nil {
		return err
	}
	key := config.Get("user.signingkey")
	if key == "" {
		if key, err = l.defaultKey(ctx, config.Get("gpg.ssh.defaultkeycommand")); err != nil {
			return err
		}
	}
	switch public := strings.TrimPrefix(key, "key::"); {
	case public != key, strings.HasPrefix(key, "ssh-"):
		key = filepath.Join(l.dir, "signing.pub") // ssh-keygen then asks the agent
		if err := os.WriteFile(key, []byte(public+"\n"), 0o600); err != nil {
			return err
		}
	default:
		key = l.Places.Expand(key)
	}
	cmd, err := l.command(ctx, cmp.Or(config.OutsideRepository().Get("gpg.ssh.program"), "ssh-keygen"), "-Y", "sign", "-n", "git", "-f", key)
	if err != nil {
		return err
	}
	// Programs that stand in for ssh-keygen take only a file.
	file := filepath.Join(l.dir, "signed-"+rand.Text())
	cmd.Args, cmd.Stderr = append(cmd.Args, file), r.errs
	if err := os.WriteFile(file, payload, 0o600); err != nil {
		return err
	}
	if err := cmd.Run(); err != nil {
		return err
	}
	signature, err := os.ReadFile(file + ".sig")
	if err == nil {
		_, err = r.out.Write(signature)
	}
	return err
}

// signGPG first signs with no prompt. If that fails it asks for the passphrase itself, since a pinentry
// would fight efr for the terminal.
func (l *Loan) signGPG(ctx context.Context, r stubRequest) error {
	payload, config, err := l.toSign(ctx, r)
	if err != nil {
		return err
	}
	own := config.OutsideRepository()
	key := cmp.Or(config.Get("user.signingkey"), config.Get("user.email"))
	sign := func(passphrase *os.File, options ...string) (status []byte, err error) {
		cmd, err := l.command(ctx, cmp.Or(own.Get("gpg.openpgp.program"), own.Get("gpg.program"), "gpg"), append(options, "--batch", "--status-fd=2", "-bsau", key)...)
		if err != nil {
			return nil, err
		}
		var said bytes.Buffer
		cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = bytes.NewReader(payload), r.out, &said, []*os.File{passphrase}
		err = cmd.Run()
		return said.Bytes(), err
	}
	status, err := sign(nil, "--pinentry-mode", "error")
	if err != nil && bytes.Contains(status, []byte("BEGIN_SIGNING")) {
		var passphrase *os.File
		if passphrase, err = l.passphrasePipe(ctx, "Passphrase for the GnuPG key "+key+":"); err != nil {
			return err
		}
		defer passphrase.Close()
		status, err = sign(passphrase, "--pinentry-mode", "loopback", "--passphrase-fd", "3")
	}
	_, _ = r.errs.Write(status) // git says if it misses it
	return err
}

func (l *Loan) passphrasePipe(ctx context.Context, prompt string) (*os.File, error) {
	passphrase, err := l.Password(ctx, prompt, false)
	if err != nil {
		return nil, err
	}
	out, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	_, err = in.Write(append(passphrase, '\n'))
	return out, errors.Join(err, in.Close())
}
