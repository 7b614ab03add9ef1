// Package connect reaches efrd, and starts it when none runs.
//
//	conn := connect.New(paths)
//	defer conn.Close()
//	status, err := efrv1.NewDaemonServiceClient(conn).Status(ctx, &efrv1.StatusRequest{Caller: connect.Caller()})
//
// A call that may have had an effect is never sent twice.
package connect

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/buildinfo"
	"github.com/efr-dev/efr/internal/config"
)

const (
	// startTimeout covers a daemon that opens a large log on a busy machine.
	startTimeout = 20 * time.Second
	retryPause   = 20 * time.Millisecond
	// window is fixed, which spares each connection the pings that would size it.
	window = 1 << 20
)

// ErrUnreachable is in the chain of the error of a call that reached no daemon.
var ErrUnreachable = errors.New("efrd cannot be reached")

// Conn is a connection to efrd that is made at its first call, and again after it was lost.
type Conn struct {
	paths config.Paths
	start bool
	// replace says that the next call names efr's version. Only the first does: the efrd that then starts
	// may be of yet another one, as after an upgrade.
	replace atomic.Bool

	client func() (*grpc.ClientConn, error)
	used   atomic.Bool
	// dialErr keeps the cause of the last failed dial, of which gRPC passes on only the text.
	dialErr atomic.Pointer[error]
}

// New returns a connection that starts efrd when none runs, and replaces an idle one of another version.
func New(paths config.Paths) *Conn {
	c := AnyVersion(paths)
	c.replace.Store(true)
	return c
}

// AnyVersion returns a connection that starts efrd when none runs, and never replaces one.
func AnyVersion(paths config.Paths) *Conn {
	c := Existing(paths)
	c.start = true
	return c
}

// Existing returns a connection to whichever efrd runs. It never starts or replaces one.
func Existing(paths config.Paths) *Conn {
	c := &Conn{paths: paths}
	c.client = sync.OnceValues(func() (*grpc.ClientConn, error) {
		c.used.Store(true)
		return grpc.NewClient("passthrough:///efrd",
			grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithContextDialer(c.dial),
			grpc.WithStaticStreamWindowSize(window),
			grpc.WithStaticConnWindowSize(window),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
			grpc.WithConnectParams(grpc.ConnectParams{
				Backoff:           backoff.Config{BaseDelay: 5 * retryPause, Multiplier: 2, MaxDelay: 5 * time.Second},
				MinConnectTimeout: startTimeout + time.Second,
			}))
	})
	return c
}

// Close ends the connection and its calls.
func (c *Conn) Close() error {
	if !c.used.Load() {
		return nil
	}
	client, err := c.client()
	if err != nil {
		return err
	}
	return client.Close()
}

// Invoke makes a call that has one answer.
func (c *Conn) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	client, err := c.client()
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(startTimeout); ; time.Sleep(retryPause) {
		var trailer metadata.MD
		var server peer.Peer
		err := client.Invoke(c.introduced(ctx), method, request, reply, append(options, grpc.Trailer(&trailer), grpc.Peer(&server))...)
		if status.Code(err) != codes.Unavailable {
			return err
		}
		// A daemon that makes way for another says so, having done nothing. A connection that broke
		// after the request went out has no trailer, and the call may have had its effect.
		undone := len(trailer) > 0 || server.Addr == nil
		if !c.start || !undone || c.dialErr.Load() != nil || time.Now().After(deadline) {
			return c.explain(err)
		}
	}
}

func (c *Conn) introduced(ctx context.Context) context.Context {
	if c.start {
		ctx = metadata.AppendToOutgoingContext(ctx, efrv1.ConfigKey, c.paths.Config)
	}
	if !c.replace.Swap(false) {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, efrv1.VersionKey, buildinfo.Version)
}

func (c *Conn) explain(err error) error {
	if cause := c.dialErr.Load(); cause != nil && status.Code(err) == codes.Unavailable {
		return fmt.Errorf("%w: %w", ErrUnreachable, *cause)
	}
	return err
}

func (c *Conn) dial(ctx context.Context, _ string) (net.Conn, error) {
	conn, err := dialSocket(ctx, c.paths.Socket())
	if c.start && NotListening(err) {
		conn, err = startDaemon(ctx, c.paths)
	}
	if err != nil {
		c.dialErr.Store(&err)
		return nil, err
	}
	c.dialErr.Store(nil)
	return conn, nil
}
