package modeltest

// Calls answers every prompt with so many calls of one command line. It then reports a full context,
// so that efr sums the conversation up, and requests stay small however many turns there are.
func Calls(count int, line string) Reply {
	return Reply{Repeat: true, Func: func(request Request) (reply Reply) {
		switch {
		case request.WantsSummary():
			return Say("a summary")
		case request.Messages[len(request.Messages)-1].Role == "tool":
			return Reply{Text: "done", InputTokens: 1 << 30}
		}
		for range count {
			reply = reply.And(Shell(line))
		}
		return reply
	}}
}
