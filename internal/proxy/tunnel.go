package proxy

import (
	"errors"
	"io"
	"net"

	"github.com/efr-dev/efr/internal/proxy/relay"
)

// tunnel joins a call's connection to a host, within a budget. Nothing is sent to the host before opening, if
// given, has read and accepted the client's first bytes.
func tunnel(from *client, to net.Conn, budget *budget, opening func() ([]byte, error)) {
	defer from.Close()
	relay.Checked(from.call.ctx, from.Conn, to, func() bool {
		err := upload(meteredConn{to, budget}, from.Conn, opening)
		_, refused := errors.AsType[*RefusedError](err)
		if refused {
			from.call.note(budget.host, err)
		}
		return !refused
	})
}

func upload(to io.Writer, from io.Reader, opening func() ([]byte, error)) error {
	if opening != nil {
		first, err := opening()
		if err != nil {
			return err
		}
		if _, err := to.Write(first); err != nil {
			return err
		}
	}
	_, err := io.Copy(to, from)
	return err
}
