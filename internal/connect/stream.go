package connect

import (
	"context"
	"errors"
	"io"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// NewStream makes a streaming call. If the daemon turns it away to make way for another, the next one
// gets it, with all that was sent so far.
func (c *Conn) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	client, err := c.client()
	if err != nil {
		return nil, err
	}
	// The ping waits for a daemon that stays.
	reopen := func() (grpc.ClientStream, error) {
		if _, err := efrv1.NewDaemonServiceClient(c).Ping(ctx, &efrv1.PingRequest{}); err != nil {
			return nil, err
		}
		stream, err := client.NewStream(c.introduced(ctx), desc, method, options...)
		return stream, c.explain(err)
	}
	first, err := client.NewStream(c.introduced(ctx), desc, method, options...)
	switch {
	case !c.start || c.dialErr.Load() != nil:
		return first, c.explain(err)
	case err != nil:
		return reopen()
	}
	return &stream{ClientStream: first, reopen: reopen}, nil
}

// stream is a call that can be made once more, until the daemon has answered.
type stream struct {
	// mu guards all against a sender. Only the receiver changes ClientStream and reopen.
	mu sync.Mutex
	grpc.ClientStream
	reopen func() (grpc.ClientStream, error)
	sent   []any
	closed bool
}

func (s *stream) SendMsg(message any) error {
	s.mu.Lock()
	current, again := s.ClientStream, s.reopen != nil
	if again {
		s.sent = append(s.sent, message) // gRPC forbids changing it from here on
	}
	s.mu.Unlock()
	if err := current.SendMsg(message); !again || !errors.Is(err, io.EOF) {
		return err
	}
	return nil // the receiver learns why the call has ended, and may make it again
}

func (s *stream) CloseSend() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return s.ClientStream.CloseSend()
}

func (s *stream) RecvMsg(message any) error {
	err := s.ClientStream.RecvMsg(message)
	if s.reopen == nil {
		return err
	}
	// As in [Conn.Invoke], only a trailer says that the daemon has done nothing.
	turnedAway := status.Code(err) == codes.Unavailable && len(s.Trailer()) > 0
	s.mu.Lock()
	if turnedAway {
		err = s.resend()
	}
	s.reopen, s.sent = nil, nil
	s.mu.Unlock()
	if turnedAway && err == nil {
		return s.ClientStream.RecvMsg(message)
	}
	return err
}

func (s *stream) resend() error {
	next, err := s.reopen()
	if err != nil {
		return err
	}
	s.ClientStream = next
	for _, message := range s.sent {
		_ = next.SendMsg(message) // a failure reaches the receiver
	}
	if s.closed {
		return next.CloseSend()
	}
	return nil
}
