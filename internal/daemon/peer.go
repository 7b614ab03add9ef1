package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	grpcpeer "google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/sandbox"
)

// peer is who is at the other end of a connection. The zero value may do least.
type peer uint8

const (
	toolCall peer = iota // a process that descends from a tool call
	phone                // the phone page, inside this process
	user                 // any other process of the user's
)

// AuthType makes a peer a [credentials.AuthInfo].
func (peer) AuthType() string { return "efr-peer" }

func peerOf(ctx context.Context) peer {
	if p, ok := grpcpeer.FromContext(ctx); ok {
		if known, ok := p.AuthInfo.(peer); ok {
			return known
		}
	}
	return toolCall
}

// leastPeer lists the methods that are open to more than the user.
var leastPeer = map[string]peer{
	efrv1.DaemonService_Ping_FullMethodName:   toolCall,
	efrv1.DaemonService_Status_FullMethodName: toolCall,

	efrv1.TurnService_Send_FullMethodName:              phone,
	efrv1.TurnService_Watch_FullMethodName:             phone,
	efrv1.TurnService_Steer_FullMethodName:             phone,
	efrv1.TurnService_Interrupt_FullMethodName:         phone,
	efrv1.TurnService_Answer_FullMethodName:            phone,
	efrv1.TurnService_ListConversations_FullMethodName: phone,
	efrv1.UndoService_Diff_FullMethodName:              phone,
	efrv1.ApprovalService_ListApprovals_FullMethodName: phone,
}

func (p peer) may(method string) error {
	if least, listed := leastPeer[method]; p == user || (listed && p >= least) {
		return nil
	}
	if p == phone {
		return status.Error(codes.PermissionDenied, "a phone may not do this")
	}
	return status.Error(codes.PermissionDenied, "denied: a process that a tool call started may only ask for efr status; run this in a terminal of your own")
}

// peerCheck is the server's handshake. It sends nothing: the kernel says who has connected.
type peerCheck struct {
	credentials.TransportCredentials
}

func newPeerCheck() peerCheck { return peerCheck{insecure.NewCredentials()} }

func (c peerCheck) Clone() credentials.TransportCredentials { return c }

func (peerCheck) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		return conn, phone, nil
	}
	raw, err := unixConn.SyscallConn()
	if err != nil {
		return nil, nil, err
	}
	var who peer
	var refusal error
	if err := errors.Join(raw.Control(func(fd uintptr) { who, refusal = identify(int(fd)) }), refusal); err != nil {
		return nil, nil, err
	}
	return conn, who, nil
}

func identify(fd int) (peer, error) {
	cred, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return toolCall, err
	}
	if int(cred.Uid) != os.Geteuid() {
		return toolCall, fmt.Errorf("user %d is not efrd's", cred.Uid)
	}
	if sandbox.FromCall(int(cred.Pid)) {
		return toolCall, nil
	}
	// If the process that connected is gone, its number may have been another's by the time of the look.
	// Kernels before 6.5 cannot tell.
	pidfd, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PEERPIDFD)
	if errors.Is(err, unix.ENOPROTOOPT) {
		return user, nil
	} else if err != nil {
		return toolCall, err
	}
	defer unix.Close(pidfd)
	return user, unix.PidfdSendSignal(pidfd, 0, nil, 0)
}
