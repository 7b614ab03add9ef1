package proxy

import (
	"context"
	"errors"
	"io"
	"net"
)

// relay copies both ways until both are done, one fails or the call ends. Nothing is sent to the
// host before opening, if given, has read and accepted the client's first bytes.
func relay(from *client, to net.Conn, budget *budget, opening func() ([]byte, error)) {
	cut := func() { _, _ = from.Close(), to.Close() }
	defer cut()
	defer context.AfterFunc(from.call.ctx, cut)()

	downloaded := make(chan struct{})
	go func() {
		defer close(downloaded)
		// Both ends are bare TCP connections here, so the kernel splices and efrd copies nothing.
		if _, err := io.Copy(from.Conn, to); err != nil || !closeWrite(from.Conn) {
			cut()
		}
	}()

	err := upload(meteredConn{to, budget}, from.Conn, opening)
	if _, refused := errors.AsType[*RefusedError](err); refused {
		from.call.note(budget.host, err)
		cut()
	}
	// After any other error the host's last words, such as why it hung up, must still arrive.
	if !closeWrite(to) {
		cut()
	}
	<-downloaded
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

// closeWrite passes an end of file on, and reports whether the connection is one that can.
func closeWrite(conn net.Conn) bool {
	half, ok := conn.(interface{ CloseWrite() error })
	if ok {
		_ = half.CloseWrite()
	}
	return ok
}
