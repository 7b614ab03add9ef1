package wire

// The role [Bwrap] has two halves, which its first argument names. The arguments of bubblewrap's come last in both.
const (
	// BwrapAsk runs in the agent's own call, and takes a socket of efrd's. It sends a [Start] order with its standard
	// streams, whose mounts say what the agent wants protected, writable and hidden.
	BwrapAsk = "ask"
	// BwrapRun is what efrd then starts in a call of its own. It takes the seccomp program, in hex, for a command that
	// is to have no network, and the directory to start in.
	BwrapRun = "run"
)

// BwrapNoSockets is what the stand-in says when it is given an empty path for its socket.
const BwrapNoSockets = "no command can run in the agent's own sandbox here, because calls get no Unix sockets (efr sandbox check says why); " +
	"with codex --sandbox danger-full-access, efr's sandbox alone holds the commands"
