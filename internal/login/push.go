package login

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/proxy/protocol"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/spawn"
)

// checkedPush holds each ref of a push against the grant, and returns the stream to send on.
func (l *Loan) checkedPush(ctx context.Context, from io.Reader, asked rules.LoginUse, dir string) (io.Reader, error) {
	push, err := protocol.ReadPush(from)
	if errors.Is(err, io.EOF) {
		return nil, err // git has given up by itself, as when a hook says no
	} else if err != nil {
		return nil, l.refuse(asked, err.Error())
	}
	asked.Args = push.Options
	for _, u := range push.Updates {
		asked.Refs = append(asked.Refs, u.Ref)
		switch {
		case u.To == "":
			asked.Deletes = true
		case u.From == "":
		case strings.HasPrefix(u.Ref, "refs/tags/"), !gitrepo.In(l.Places).ProvesDescent(dir, u.To, u.From):
			asked.Forces = true
		}
	}
	if _, err := l.permit(ctx, asked); err != nil {
		return nil, err
	}
	return io.MultiReader(bytes.NewReader(push.Raw), from), nil
}

// relayPush runs git-receive-pack over ssh, and lets nothing of the call's through before it is checked.
func (l *Loan) relayPush(ctx context.Context, cmd *spawn.Cmd, r stubRequest, asked rules.LoginUse) error {
	cmd.Stdin = nil
	toServer, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	refused := make(chan error, 1)
	go func() {
		defer toServer.Close()
		stream, err := l.checkedPush(ctx, r.in, asked, l.OnHost(r.dir))
		if err == nil {
			_, _ = io.Copy(toServer, stream) // ssh says what went wrong
		} else if !errors.Is(err, io.EOF) {
			refused <- err
		}
	}()
	err = cmd.Wait()
	select {
	case err = <-refused:
	default:
	}
	return err
}
