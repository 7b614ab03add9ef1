package login

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/spawn"
)

// maxCommands bounds the list of refs with which a push starts.
const maxCommands = 8 << 20

// An update is one command of a push: a ref, the object that it has, and the one that it is to have.
type update struct{ from, to, ref string }

var updateLine = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64}) ([0-9a-f]{40}|[0-9a-f]{64}) (refs/[^\x00-\x20]+)(\x00[^\x00]*|\n)?$`)

// readUpdates reads the start of what git sends to git-receive-pack, and nothing beyond it; see
// gitprotocol-pack(5). It also returns those bytes. The server takes no further command after them.
func readUpdates(from io.Reader) (updates []update, raw []byte, err error) {
	const lengthSize = 4
	var read bytes.Buffer
	from = io.TeeReader(io.LimitReader(from, maxCommands), &read)
	for {
		digits := make([]byte, lengthSize)
		if _, err := io.ReadFull(from, digits); err != nil {
			return nil, nil, err
		}
		length, err := strconv.ParseUint(string(digits), 16, 16)
		if err == nil && length == 0 {
			return updates, read.Bytes(), nil
		}
		if err != nil || length <= lengthSize {
			return nil, nil, errors.New("the push is not in git's protocol")
		}
		line := make([]byte, length-lengthSize)
		if _, err := io.ReadFull(from, line); err != nil {
			return nil, nil, err
		}
		if m := updateLine.FindSubmatch(line); m != nil {
			updates = append(updates, update{string(m[1]), string(m[2]), string(m[3])})
		} else if !bytes.HasPrefix(line, []byte("shallow ")) {
			return nil, nil, fmt.Errorf("efr cannot hold %.20q to the grant", line)
		}
	}
}

// checkedPush holds each ref of a push against the grant, and returns the stream to send on.
func (l *Loan) checkedPush(ctx context.Context, from io.Reader, asked rules.LoginUse, dir string) (io.Reader, error) {
	updates, raw, err := readUpdates(from)
	if errors.Is(err, io.EOF) {
		return nil, err // git has given up by itself, as when a hook says no
	} else if err != nil {
		return nil, l.refuse(asked, err.Error())
	}
	isNone := func(object string) bool { return strings.Trim(object, "0") == "" }
	for _, u := range updates {
		asked.Refs = append(asked.Refs, u.ref)
		switch {
		case isNone(u.to):
			asked.Deletes = true
		case isNone(u.from):
		case strings.HasPrefix(u.ref, "refs/tags/"), !gitrepo.In(l.Places).Descends(dir, u.to, u.from):
			asked.Forces = true
		}
	}
	if _, err := l.permit(ctx, asked); err != nil {
		return nil, err
	}
	return io.MultiReader(bytes.NewReader(raw), from), nil
}

// relayPush runs git-receive-pack over ssh, and lets nothing of the call's through before it is checked.
func (l *Loan) relayPush(ctx context.Context, cmd *spawn.Cmd, r request, asked rules.LoginUse) error {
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
