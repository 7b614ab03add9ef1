package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/buildinfo"
	"github.com/efr-dev/efr/internal/safepath"
)

const (
	// maxRequest has room for a line that is past the reader's own limit, which then gets a verdict.
	maxRequest = 32 << 20
	// window is fixed, which spares each connection the pings that would size it.
	window = 1 << 20
	// farewell is how long clients get to read the ends of their turns when the daemon stops.
	farewell = 2 * time.Second
)

// register adds the parts of the API. Only the user may call one, unless leastPeer says otherwise.
func (d *Daemon) register(server grpc.ServiceRegistrar) {
	efrv1.RegisterDaemonServiceServer(server, daemonService{Daemon: d})
	efrv1.RegisterTurnServiceServer(server, turnService{Daemon: d})
	efrv1.RegisterRunServiceServer(server, runService{Daemon: d})
	efrv1.RegisterApprovalServiceServer(server, approvalService{Daemon: d})
	efrv1.RegisterUndoServiceServer(server, undoService{daemon: d})
	efrv1.RegisterSandboxServiceServer(server, sandboxService{daemon: d})
	efrv1.RegisterModelServiceServer(server, modelService{Daemon: d})
	efrv1.RegisterAgentServiceServer(server, agentService{Daemon: d})
	efrv1.RegisterMcpServiceServer(server, mcpService{Daemon: d})
	efrv1.RegisterHighlightServiceServer(server, highlightService{})
	efrv1.RegisterPhoneServiceServer(server, phoneService{Daemon: d})
}

// serve answers requests until the daemon is told to stop.
func (d *Daemon) serve() error {
	server := grpc.NewServer(
		grpc.Creds(newPeerCheck()), grpc.MaxRecvMsgSize(maxRequest),
		grpc.NumStreamWorkers(1), // it keeps its grown stack; while it is busy, a request gets a new goroutine
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window),
		grpc.UnaryInterceptor(d.unary), grpc.StreamInterceptor(d.stream))
	d.register(server)
	go d.watchConfig()
	again := make(chan os.Signal, 1)
	signal.Notify(again, listenAgain)
	accept := func(listener net.Listener) {
		if err := server.Serve(listener); err != nil && !errors.Is(err, net.ErrClosed) {
			slog.Error("accept", "error", err)
		}
	}
	go accept(d.inProcess)
	current, err := listen(d.paths)
	if err != nil {
		return err
	}
	go accept(current)

	for d.ctx.Err() == nil {
		select {
		case <-d.ctx.Done():
		case <-again:
			if current.reachable() {
				continue
			}
			next, err := listen(d.paths)
			if err != nil {
				slog.Error("make the socket again", "error", err)
				continue
			}
			_ = current.Close() // nobody can reach it any more
			current = next
			go accept(current)
		}
	}
	err = current.remove()
	d.finishWork()
	hurry := time.AfterFunc(farewell, server.Stop)
	defer hurry.Stop()
	server.GracefulStop()
	return err
}

// phoneConn connects to the API as the phone.
func (d *Daemon) phoneConn() (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///efrd",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxRequest)),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return d.inProcess.DialContext(ctx) }))
}

func newInProcess() *bufconn.Listener { return bufconn.Listen(64 << 10) }

func (d *Daemon) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	if err := d.admit(ctx, info.FullMethod); err != nil {
		return nil, err
	}
	response, err := handle(ctx, request)
	if message, ok := response.(proto.Message); ok && err == nil {
		efrv1.Scrub(message, nil)
	}
	return response, err
}

func (d *Daemon) stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	if err := d.admit(stream.Context(), info.FullMethod); err != nil {
		return err
	}
	return handle(service, stream)
}

// admit checks who calls, and makes way for a client of another version if nothing is going on.
func (d *Daemon) admit(ctx context.Context, method string) error {
	who := peerOf(ctx)
	if err := who.may(method); err != nil {
		return err
	}
	versions := metadata.ValueFromIncomingContext(ctx, efrv1.VersionKey)
	if who == user && len(versions) > 0 && !slices.Contains(versions, buildinfo.Version) {
		d.stopIfIdle()
	}
	if theirs := metadata.ValueFromIncomingContext(ctx, efrv1.ConfigKey); who == user && len(theirs) > 0 && method != efrv1.DaemonService_Stop_FullMethodName {
		if err := d.checkConfig(theirs[0]); err != nil {
			return err
		}
	}
	if d.ctx.Err() != nil && method != efrv1.DaemonService_Stop_FullMethodName {
		return errStopping
	}
	return nil
}

// checkConfig refuses a client whose config lies elsewhere, since none of its rules would hold. A daemon that
// has no config at all, as when a program with a bare environment has started it, makes way if it is idle.
func (d *Daemon) checkConfig(theirs string) error {
	var disk safepath.Disk
	if theirs == d.paths.Config || disk.Resolve(theirs, true).Path == disk.Resolve(d.paths.Config, true).Path {
		return nil
	}
	if name := filepath.Base(d.paths.ConfigFile()); !disk.Resolve(d.paths.ConfigFile(), true).Exists && disk.Resolve(filepath.Join(theirs, name), true).Exists {
		d.stopIfIdle()
	}
	if d.ctx.Err() != nil {
		return errStopping
	}
	return precondition(fmt.Errorf("the running efrd reads its config from %s, and this program from %s; "+
		"give both the same XDG_CONFIG_HOME, or run efr daemon restart here", d.paths.Config, theirs))
}

var errStopping = status.Error(codes.Unavailable, "efrd is stopping")

func precondition(err error) error { return status.Error(codes.FailedPrecondition, err.Error()) }
