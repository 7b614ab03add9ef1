package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/tty"
)

// loginMCP is efr login mcp:NAME.
func (a *app) loginMCP(ctx context.Context, name string, remove bool) error {
	servers, err := dial(a, efrv1.NewMcpServiceClient)
	if err != nil {
		return err
	}
	if remove {
		if _, err := servers.SignOut(ctx, &efrv1.SignOutRequest{Server: name}); err != nil {
			return err
		}
		a.printf("removed the login of mcp:%s\n", name)
		return nil
	}
	stream, err := servers.SignIn(ctx)
	if err != nil {
		return err
	}
	_ = stream.Send(&efrv1.SignInRequest{Caller: a.caller(), Server: name}) // Recv returns the cause of a failure
	page, err := stream.Recv()
	if err != nil {
		return err
	}
	a.printf("Log in to mcp:%s on this page:\n\n  %s\n\n", name, page.GetUrl())
	openInBrowser(page.GetUrl())
	if err := awaitSignIn(ctx, stream); err != nil {
		return err
	}
	a.printf("stored the login of mcp:%s\n", name)
	return nil
}

// openInBrowser tries the user's browser. The address is on the screen for when there is none.
func openInBrowser(address string) {
	// With no display, xdg-open would start a text browser that nobody can see.
	if cmp.Or(os.Getenv("BROWSER"), os.Getenv("DISPLAY"), os.Getenv("WAYLAND_DISPLAY")) != "" {
		_ = exec.Command(cmp.Or(os.Getenv("BROWSER"), "xdg-open"), address).Start()
	}
}

// awaitSignIn waits for the end of the login, and meanwhile takes an address that the user pastes.
func awaitSignIn(ctx context.Context, stream efrv1.McpService_SignInClient) error {
	outcome := sync.OnceValue(func() error {
		_, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	terminal, err := tty.Open()
	if err != nil {
		return outcome()
	}
	defer terminal.Close()
	waiting, stop := context.WithCancel(ctx)
	go func() {
		defer stop()
		_ = outcome() // it is returned below
	}()
	for {
		line, err := terminal.ReadLine(waiting, "If your browser is on another machine, paste the address at which it ends up: ", true)
		line = strings.TrimSpace(line)
		switch {
		case waiting.Err() != nil:
			return outcome()
		case err != nil:
			return err
		case line != "":
			_ = stream.Send(&efrv1.SignInRequest{RedirectedTo: line}) // Recv returns the cause of a failure
			return outcome()
		}
	}
}
