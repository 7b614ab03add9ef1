package tools

import (
	"context"
	"encoding/hex"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox"
	"github.com/efr-dev/efr/internal/sandbox/plan"
	"github.com/efr-dev/efr/internal/sandbox/wire"
	"github.com/efr-dev/efr/internal/shellquote"
)

// maxAgentCommands bounds the commands that run at once, since each has limits of its own on memory and processes.
const maxAgentCommands = 64

// A bwrapServer runs the commands that a wrapped agent would put under bubblewrap.
//
// No call can make mounts, and Landlock cannot keep .git read-only in a writable project. So the agent finds a stand-in
// for bwrap, and efrd starts each command as a second call, which has the agent's own grant less what the agent takes
// away. Only the agent's call can reach the socket, so a command cannot ask for a looser sandbox than it has.
type bwrapServer struct {
	scope    *Scope
	permit   Permit
	helper   string
	listener *agentSocket
	cancel   context.CancelFunc
	workers  sync.WaitGroup
}

func startBwrapServer(ctx context.Context, scope *Scope, permit Permit) (*bwrapServer, error) {
	helper, err := scope.Shell.Box().Stub()
	if err != nil {
		return nil, err
	}
	listener, err := listenForAgent(socketParent)
	if err != nil {
		return nil, fmt.Errorf("make a socket for the agent's sandbox: %w", err)
	}
	s := &bwrapServer{scope: scope, permit: permit, helper: helper, listener: listener}
	ctx, s.cancel = context.WithCancel(ctx)
	s.workers.Go(func() { s.accept(ctx) })
	return s, nil
}

func (s *bwrapServer) socket() string { return s.listener.Addr().String() }

// standIn is the script that the agent finds as bwrap.
func (s *bwrapServer) standIn() string {
	socket := s.socket()
	if !s.scope.Shell.Box().HasUnixSockets() {
		socket = ""
	}
	return "#!/bin/sh\nexec " + shellquote.Join([]string{s.helper, string(wire.Bwrap), wire.BwrapAsk, socket}) + ` "$@"` + "\n"
}

// stop ends the commands that still run.
func (s *bwrapServer) stop() {
	s.cancel()
	_ = s.listener.Close() // this removes the socket
	s.workers.Wait()
	s.listener.remove()
}

func (s *bwrapServer) accept(ctx context.Context) {
	defer s.listener.Close() // after a failure, so that no stand-in waits for ever
	slots := make(chan struct{}, maxAgentCommands)
	for {
		slots <- struct{}{}
		socket, err := s.listener.AcceptUnix()
		if err != nil {
			return
		}
		s.workers.Go(func() {
			defer func() { <-slots }()
			if conn, err := wire.Adopt(socket); err == nil {
				s.serve(ctx, conn)
			}
		})
	}
}

// serve runs one command, which ends when its stand-in does.
func (s *bwrapServer) serve(ctx context.Context, conn *wire.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	var order wire.Order
	fds, err := conn.Receive(&order)
	if err != nil {
		return
	}
	go func() {
		more, _ := conn.Receive(&wire.Order{})
		wire.CloseAll(more)
		cancel()
	}()
	report := wire.Report{Event: wire.Exited}
	if report.Number, err = s.run(ctx, order.Launch, fds); err != nil {
		report = wire.Report{Event: wire.Failed, Error: err.Error()}
	}
	_ = conn.Send(&report) // the stand-in may have been killed
}

// run returns the command's exit status, and closes its descriptors.
func (s *bwrapServer) run(ctx context.Context, asked wire.Launch, fds []int) (int, error) {
	permit := s.permit
	permit.Grant.Narrowing = narrowingOf(asked.Mounts)
	// The agent may keep its keys from its commands.
	permit.Grant.Variables = slices.DeleteFunc(slices.Clone(permit.Grant.Variables), func(name string) bool {
		_, passed := rules.LookupEnv(asked.Env, name)
		return !passed
	})
	// A call sees the names in the directory that it starts in, so the command changes to its own only once it is confined.
	command := sandbox.Command{
		Argv: append([]string{s.helper, string(wire.Bwrap), wire.BwrapRun, hex.EncodeToString([]byte(plan.OfflineFilter())), asked.Dir}, asked.Argv...),
		Env:  asked.Env, Dir: s.scope.nearestDir(s.scope.Dir, true),
	}
	for _, fd := range fds {
		command.Files = append(command.Files, os.NewFile(uintptr(fd), "stream"))
	}
	process, err := s.scope.Shell.Start(ctx, command, s.scope.bounds(permit))
	for _, file := range command.Files {
		_ = file.Close() // the command has its own
	}
	if err != nil {
		return 0, err
	}
	exit, err := process.Wait()
	s.scope.Shell.Box().AddNotices(slices.Concat(exit.Notices, process.Release())) // the agent's own call tells them at its end
	return exit.Code, err
}

func narrowingOf(mounts []wire.Mount) (narrowing rules.Narrowing) {
	for _, mount := range mounts {
		switch mount.Kind {
		case wire.Writable:
			narrowing.Except = append(narrowing.Except, mount.Target)
		case wire.Protect:
			narrowing.ReadOnly = append(narrowing.ReadOnly, mount.Target)
		default:
			narrowing.Hidden = append(narrowing.Hidden, mount.Target)
		}
	}
	return narrowing
}
