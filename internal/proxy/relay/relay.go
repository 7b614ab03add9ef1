// Package relay joins two TCP connections.
//
//	relay.Plain(ctx, client, server)
//
// Each direction is copied until its end, which is passed on, so a peer that has stopped writing can still read.
package relay

import (
	"context"
	"io"
	"net"
)

// Plain copies both ways until both directions have ended or the context has. It closes both connections.
func Plain(ctx context.Context, client, server net.Conn) {
	Checked(ctx, client, server, func() bool {
		_, _ = io.Copy(server, client) // either side may hang up
		return true
	})
}

// Checked is [Plain] with a function that copies from the client to the server. If that reports false, both
// connections are cut at once. Otherwise the server's last words, such as why it hung up, still arrive.
func Checked(ctx context.Context, client, server net.Conn, upload func() (accepted bool)) {
	cut := func() { _, _ = client.Close(), server.Close() }
	defer cut()
	defer context.AfterFunc(ctx, cut)()

	downloaded := make(chan struct{})
	go func() {
		defer close(downloaded)
		// Between bare TCP connections the kernel splices, and efrd copies nothing.
		_, err := io.Copy(client, server)
		if err != nil || !closeWrite(client) {
			cut()
		}
	}()
	accepted := upload()
	if !accepted || !closeWrite(server) {
		cut()
	}
	<-downloaded
}

// closeWrite passes an end of file on, and reports whether the connection is one that can.
func closeWrite(conn net.Conn) bool {
	half, ok := conn.(interface{ CloseWrite() error })
	if ok {
		_ = half.CloseWrite()
	}
	return ok
}
