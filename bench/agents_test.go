package bench

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
	"github.com/tiktoken-go/tokenizer"
)

// An agent is one of the three that the same scripted turns are put to.
type agent struct {
	name string
	argv []string
	call func(line string) modeltest.Reply
}

const claudeSandbox = `{"sandbox":{"enabled":true,"failIfUnavailable":true,"allowUnsandboxedCommands":false}}`

// raceAgents reports each agent's median time between a reply and the next request, summed over a turn, so
// that its start and the server's checks are left out. script returns the replies of one turn, given how the agent calls a command line.
func raceAgents(b *testing.B, script func(call func(string) modeltest.Reply) []modeltest.Reply) {
	claude, codex := rig.Npm(b, rig.ClaudeCode, "claude"), rig.Npm(b, rig.Codex, "codex")
	rig.NeedProgram(b, "socat") // for Claude Code's sandbox
	if !rig.Offline(b) {
		return
	}
	home, server := rig.NewHome(b), modeltest.Start(b)
	app := home.Project("app", map[string]string{"a.txt": "a\n"})
	home.Config(server.Config("anthropic"))
	home.Write(".codex/config.toml", rig.CodexConfig(server.URL))
	home.Env = append(home.Env, "ANTHROPIC_API_KEY=made-up-key", "ANTHROPIC_BASE_URL="+strings.TrimSuffix(server.URL, "/v1"), "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1")
	caller := func(tool, field string) func(string) modeltest.Reply {
		return func(line string) modeltest.Reply { return modeltest.Call(tool, fmt.Sprintf(`{%q:%q}`, field, line)) }
	}
	agents := []agent{
		{"efr", []string{"efr", "new", "--mode", "auto", "go"}, modeltest.Shell},
		{"claude", []string{claude, "-p", "go", "--dangerously-skip-permissions", "--settings", claudeSandbox}, caller("Bash", "command")},
		{"codex", []string{codex, "exec", "--sandbox", "workspace-write", "go"}, caller("exec_command", "cmd")},
	}
	times := make([][]time.Duration, len(agents))
	for b.Loop() {
		for i, a := range agents {
			syscall.Sync() // or this agent's first commits would flush what the one before has left
			for range runsInARow {
				took := timeReplies(server, script(a.call))
				process(a.name, home, app, a.argv...).run(b)
				if requests := server.Requests(); server.Pending() > 0 || !strings.Contains(string(requests[len(requests)-1].Body), "result-42") {
					b.Fatalf("%s did not run its calls: %s", a.name, requests[len(requests)-1].Last())
				}
				var sum time.Duration
				for len(took) > 0 {
					sum += <-took
				}
				times[i] = append(times[i], sum)
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	for i, a := range agents {
		b.ReportMetric(medianMs(times[i]), a.name+"-ms")
	}
	b.ReportMetric(medianMs(times[0])/min(medianMs(times[1]), medianMs(times[2])), "efr/faster-peer")
}

// timeReplies queues the replies of a turn. The channel gets the time from each to the next request.
func timeReplies(server *modeltest.Server, replies []modeltest.Reply) <-chan time.Duration {
	var answered time.Time
	took := make(chan time.Duration, len(replies))
	for _, reply := range append(replies, modeltest.Say("done")) {
		server.Add(modeltest.Reply{Func: func(request modeltest.Request) modeltest.Reply {
			if !answered.IsZero() {
				took <- request.Arrived.Sub(answered)
			}
			answered = time.Now()
			return reply
		}})
	}
	return took
}

// BenchmarkFirstRequest counts the tokens of the whole body of a first request in auto, as OpenAI's models split it.
func BenchmarkFirstRequest(b *testing.B) {
	rig.NeedSandbox(b)
	home, server := rig.NewHome(b), modeltest.Start(b)
	app := home.Project("app", map[string]string{"a.txt": "a\n"})
	home.Config(server.Config("anthropic"))
	server.Add(modeltest.Say("done").Forever())
	codec, err := tokenizer.Get(tokenizer.O200kBase)
	rig.Must(b, err)
	for b.Loop() {
		home.MustEfr(app, "new", "--mode", "auto", "go")
	}
	tokens, err := codec.Count(string(server.Requests()[0].Body))
	rig.Must(b, err)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(tokens), "tokens")
}

// BenchmarkCallAfterMany compares the first calls of a turn with those that follow 2,000 others.
func BenchmarkCallAfterMany(b *testing.B) {
	rig.NeedSandbox(b)
	const timed, others, inOneReply = 20, 2000, 20
	home, server := rig.NewHome(b), modeltest.Start(b)
	app := home.Project("app", nil)
	home.Config(server.Config("anthropic"))
	for b.Loop() {
		serial := 0
		replies := func(count, callsEach int) []modeltest.Reply {
			list := make([]modeltest.Reply, count)
			for i := range count * callsEach {
				serial++
				list[i%count] = list[i%count].And(modeltest.Shell(fmt.Sprint("echo ", serial)))
			}
			return list
		}
		took := timeReplies(server, slices.Concat(replies(timed, 1), replies(others/inOneReply, inOneReply), replies(timed, 1)))
		home.MustEfr(app, "new", "--quiet", "--mode", "auto", "go")
		var times []time.Duration
		for len(took) > 0 {
			times = append(times, <-took)
		}
		first, last := medianMs(times[:timed]), medianMs(times[len(times)-timed:])
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(first, "first-ms")
		b.ReportMetric(last, "last-ms")
		b.ReportMetric(last/first, "last/first")
	}
}

// BenchmarkReadsOfOneReply times four reads of a second each.
func BenchmarkReadsOfOneReply(b *testing.B) {
	raceAgents(b, func(call func(string) modeltest.Reply) []modeltest.Reply {
		var reply modeltest.Reply
		for i := range 4 {
			reply = reply.And(call(fmt.Sprintf("sleep 1; printf 'result-%%s' 42%d", i)))
		}
		return []modeltest.Reply{reply}
	})
}

// BenchmarkCallsInARow times 30 replies of one short call each.
func BenchmarkCallsInARow(b *testing.B) {
	raceAgents(b, func(call func(string) modeltest.Reply) (replies []modeltest.Reply) {
		for i := range 30 {
			replies = append(replies, call(fmt.Sprintf("printf 'result-%%s' 42%d", i)))
		}
		return replies
	})
}
