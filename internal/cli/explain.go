package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/view"
	"github.com/efr-dev/efr/internal/connect"
	"github.com/efr-dev/efr/internal/screen"
	"github.com/efr-dev/efr/internal/shellquote"
)

// maxBatchLine leaves room for a command line that is too long to be read, which efrd still decides.
const maxBatchLine = 8 << 20

// explainCase is a call to decide, and a line of --batch.
type explainCase struct {
	Line    *string         `json:"line"`
	Tool    string          `json:"tool"`
	Input   json.RawMessage `json:"input"`
	Mode    string          `json:"mode"`
	Profile string          `json:"profile"`
	Cwd     string          `json:"cwd"`
}

// explainer decides calls, with the flags as their defaults.
type explainer struct {
	turns    efrv1.TurnServiceClient
	caller   *efrv1.Caller
	settings *efrv1.Settings
	cwd      string
}

func newExplainCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [flags] -- LINE",
		Short: "Decide a command line without running it, and name the rules",
		Long: "Decide a command line without running it, and name the rules. One argument is a line; several are its words.\n\n" +
			`With --batch, each line of input is {"line": "…"} or {"tool": "…", "input": {…}}, with optional "mode", "profile" and "cwd".`,
	}
	e := &explainer{settings: policyFlags(cmd)}
	asJSON := jsonFlag(cmd)
	batch := cmd.Flags().Bool("batch", false, "read JSON lines, and print one object for each")
	cmd.Flags().StringVar(&e.cwd, "cwd", "", "decide as if in this `directory`")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if *batch == (len(args) > 0) {
			return usagef("give either a line, as in: efr explain -- 'git push', or --batch")
		}
		if e.turns, err = dial(a, efrv1.NewTurnServiceClient); err != nil {
			return err
		}
		e.caller = a.caller()
		if *batch {
			return e.batch(cmd.Context(), a, os.Stdin)
		}
		ruling, err := e.decide(cmd.Context(), explainCase{Line: new(commandLine(args))})
		switch {
		case err != nil:
			return err
		case *asJSON:
			return a.printJSON(view.ObjectOf(ruling))
		}
		fmt.Print(describeRuling(a.style(), ruling))
		return nil
	}
	return cmd
}

// commandLine makes a line of a command's arguments: one is a line already, and several are its words.
func commandLine(args []string) string {
	if len(args) == 1 {
		return args[0]
	}
	words := make([]string, len(args))
	for i, word := range args {
		words[i] = shellquote.Word(word)
		// An equals sign within a word needs no quotes, and with them A=1 would be no assignment.
		if without := strings.ReplaceAll(word, "=", "-"); !strings.HasPrefix(word, "=") && shellquote.Word(without) == without {
			words[i] = word
		}
	}
	return strings.Join(words, " ")
}

func (e *explainer) decide(ctx context.Context, c explainCase) (*efrv1.Ruling, error) {
	request, err := e.request(c)
	if err != nil {
		return nil, err
	}
	response, err := e.turns.Explain(ctx, request)
	return response.GetRuling(), err
}

func (e *explainer) request(c explainCase) (request *efrv1.ExplainRequest, err error) {
	request = &efrv1.ExplainRequest{
		Caller:   &efrv1.Caller{Terminal: e.caller.GetTerminal(), Dir: e.caller.GetDir(), Env: e.caller.GetEnv()},
		Settings: proto.CloneOf(e.settings), Tool: c.Tool, Input: strings.ToValidUTF8(cmp.Or(string(c.Input), "{}"), "\uFFFD"),
	}
	if (c.Line == nil) == (c.Tool == "") {
		return nil, errors.New(`give either "line", or "tool" and "input"`)
	}
	if c.Line != nil {
		input, err := json.Marshal(map[string]string{"command": *c.Line})
		if err != nil {
			return nil, err
		}
		request.Tool, request.Input = "shell", string(input)
	}
	if c.Mode != "" {
		if request.Settings.Mode, err = modes.parse(c.Mode); err != nil {
			return nil, err
		}
	}
	if c.Profile != "" {
		if request.Settings.Profile, err = profiles.parse(c.Profile); err != nil {
			return nil, err
		}
	}
	if dir := cmp.Or(c.Cwd, e.cwd); dir != "" {
		request.Caller.Dir, err = directory(dir)
	}
	return request, err
}

func directory(path string) ([]byte, error) {
	if path == "~" || strings.HasPrefix(path, "~/") {
		path = os.Getenv("HOME") + path[1:]
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("the cwd %s is not a directory", path)
	}
	path, err := filepath.Abs(path)
	return []byte(path), err
}

// batch answers each line before it reads the next, so that a program can hold a dialogue with it. A
// line that cannot be decided is denied, with the cause in "error".
func (e *explainer) batch(ctx context.Context, a *app, from io.Reader) error {
	lines := bufio.NewReaderSize(from, maxBatchLine)
	for number := 1; ; number++ {
		line, err := lines.ReadSlice('\n')
		var ruling *efrv1.Ruling
		switch line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))); {
		case errors.Is(err, bufio.ErrBufferFull):
			for errors.Is(err, bufio.ErrBufferFull) {
				_, err = lines.ReadSlice('\n')
			}
			err = errors.New("it is longer than 8 MiB")
		case len(line) > 0:
			var c explainCase
			if err = json.Unmarshal(line, &c); err == nil {
				ruling, err = e.decide(ctx, c)
			}
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		default:
			continue
		}

		if ctx.Err() != nil || errors.Is(err, connect.ErrUnreachable) || status.Code(err) == codes.Unavailable {
			return err
		}
		result := view.ObjectOf(ruling)
		if err != nil {
			cause := fmt.Sprintf("line %d: %s", number, message(err))
			result = view.ObjectOf(&efrv1.Ruling{Decision: efrv1.Decision_DECISION_DENY, Reasons: []string{cause}}).With("error", cause)
		}
		if err := a.printJSON(result); err != nil {
			return err
		}
	}
}

func describeRuling(style screen.Style, ruling *efrv1.Ruling) string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s in %s: %s\n", style.Bold(paintDecision(style, ruling.GetDecision())), efrv1.Name(ruling.GetMode()), meaning(ruling))
	list := func(label string, values []string) {
		if len(values) > 0 {
			fmt.Fprintf(&out, "%s: %s\n", label, screen.Line(strings.Join(values, ", ")))
		}
	}
	detail := func(label, text string) {
		const indent = "          "
		if text != "" {
			rows := screen.Hang(indent, screen.EachWord(label+screen.Line(text), style.Dim), indent, screen.Width(os.Stdout))
			fmt.Fprintln(&out, strings.Join(rows, "\n"))
		}
	}
	list("asks for", ruling.GetAsksFor())
	if ruling.GetDecision() < efrv1.Decision_DECISION_SANDBOX {
		list("a yes grants", ruling.GetGrants())
	} else {
		list("it is granted", ruling.GetGrants())
	}
	for _, verdict := range ruling.GetVerdicts() {
		padding := strings.Repeat(" ", len("sandbox ")-len(efrv1.Name(verdict.GetDecision())))
		fmt.Fprintf(&out, "  %s%s%s\n", paintDecision(style, verdict.GetDecision()), padding, screen.Line(verdict.GetEffect()))
		detail("rule: ", verdict.GetRule())
		detail("why: ", strings.TrimPrefix(verdict.GetReason(), verdict.GetEffect()+": "))
	}
	for _, reason := range ruling.GetReasons() {
		if !slices.ContainsFunc(ruling.GetVerdicts(), func(v *efrv1.Verdict) bool { return v.GetReason() == reason }) {
			list("why", []string{reason})
		}
	}
	return out.String()
}

func meaning(ruling *efrv1.Ruling) string {
	switch decision := ruling.GetDecision(); {
	case decision == efrv1.Decision_DECISION_ALLOW && ruling.GetPlacement() == efrv1.Placement_PLACEMENT_HELD:
		return "runs with no question, and the kernel confines it to what is listed"
	case decision == efrv1.Decision_DECISION_ALLOW:
		return "runs as you, with no question"
	case decision == efrv1.Decision_DECISION_SANDBOX:
		return "runs in the sandbox, with no question"
	case decision == efrv1.Decision_DECISION_REVIEW:
		return "the reviewer decides, or you without one"
	case decision == efrv1.Decision_DECISION_ASK && ruling.GetLocalOnly():
		return "waits for you, local only"
	case decision == efrv1.Decision_DECISION_ASK:
		return "waits for you"
	}
	return "never runs"
}

func paintDecision(style screen.Style, decision efrv1.Decision) string {
	switch decision {
	case efrv1.Decision_DECISION_ALLOW, efrv1.Decision_DECISION_SANDBOX:
		return style.Green(efrv1.Name(decision))
	case efrv1.Decision_DECISION_ASK, efrv1.Decision_DECISION_REVIEW:
		return style.Yellow(efrv1.Name(decision))
	default:
		return style.Red(efrv1.Name(decision))
	}
}
