// Approve sends a prompt to efr's agent, and answers its questions by looking at each call: it lets the
// agent run three of make's targets, and refuses all else.
//
//	go run ./examples/approve "fix the failing test"
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"strings"

	"github.com/efr-dev/efr/api/efr/client"
	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// harmless matches a whole line, so that "make test; rm -r src" does not pass for its start.
var harmless = regexp.MustCompile(`^make( (build|test|lint))*$`)

func approve(_ context.Context, question *efrv1.Question) client.Answer {
	if question.GetCall().GetTool() == "shell" && question.GetHost() == "" && harmless.MatchString(question.GetSummary()) {
		fmt.Printf("approved %q\n", question.GetSummary())
		return client.Yes()
	}
	fmt.Printf("refused %q\n", question.GetSummary())
	return client.No("only make build, make test and make lint may run")
}

func run(prompt string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	efr, err := client.New()
	if err != nil {
		return err
	}
	defer efr.Close()
	result, err := efr.Send(ctx, prompt, client.Options{
		Settings: &efrv1.Settings{Mode: efrv1.Mode_MODE_CAUTIOUS},
		Approve:  approve,
	})
	if err != nil {
		return err
	}
	fmt.Printf("the agent says %q\n", result.Text)
	return nil
}

func main() {
	if err := run(strings.Join(os.Args[1:], " ")); err != nil {
		fmt.Fprintln(os.Stderr, "approve:", err)
		os.Exit(1)
	}
}
