package proxy

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
)

const (
	recordHandshake = 22
	// maxOpening is twice the largest hello that crypto/tls takes.
	maxOpening = 128 << 10
)

// checkOpening reads the start of a tunnel and returns all that it read. One server often holds many
// sites, so a TLS hello must name the host that was allowed. Other protocols pass, but not on the
// port of HTTPS.
func checkOpening(hostPort string, early []byte, conn io.Reader) ([]byte, error) {
	seen := bytes.NewBuffer(bytes.Clone(early))
	stream := bufio.NewReader(io.MultiReader(bytes.NewReader(early), io.TeeReader(io.LimitReader(conn, maxOpening), seen)))
	first, err := stream.Peek(1)
	if err != nil {
		return nil, err
	}
	// Servers skip some records before a hello, so the start of any record counts as TLS.
	if isTLS := first[0] >= recordHandshake-2 && first[0] <= recordHandshake+2; !isTLS && portOf(hostPort) != 443 {
		return seen.Bytes(), nil
	}
	name, ok := serverName(stream)
	if !ok {
		return nil, &RefusedError{hostPort, "the connection does not start with a TLS hello"}
	}
	host, _, _ := net.SplitHostPort(hostPort)
	// Clients send no name to an address.
	if (strings.EqualFold(name, host) && hostName.MatchString(name)) || (net.ParseIP(host) != nil && (name == "" || name == host)) {
		return seen.Bytes(), nil
	}
	return nil, &RefusedError{hostPort, fmt.Sprintf("the TLS server name is %+.100q, which is not that host", name)}
}

// serverName has crypto/tls read a hello, however it is split into records, and stops it there.
func serverName(stream io.Reader) (name string, ok bool) {
	config := &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		name, ok = hello.ServerName, true
		return nil, errors.ErrUnsupported
	}}
	_ = tls.Server(muteConn{replayConn{reader: stream}}, config).Handshake() //nolint:noctx // the call's end closes the stream
	return name, ok
}

// muteConn keeps the alert of the stopped handshake from the client.
type muteConn struct{ replayConn }

func (muteConn) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }
