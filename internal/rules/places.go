package rules

// Layout is what the table of places is derived from. All paths are absolute.
type Layout struct {
	Home string
	// Env is the environment of the user's terminal, for the variables that move a tool's files.
	Env []string

	// ConfigDir, DataDir, StateDir and RunDir are efr's own; Programs are its executables.
	ConfigDir, DataDir, StateDir, RunDir string
	Programs                             []string

	// Scratch is the conversation's $SCRATCH.
	Scratch string
	// Project is the root of the turn's project, or empty. Projects lists all registered roots.
	Project  string
	Projects []string

	// SecretPaths, WriteRoots, Mask and Protect are the config's lists, as the user wrote them.
	SecretPaths, WriteRoots, Mask, Protect []string
}

// Places is the one table of secrets, efr's own files and files that run code later. The rules and
// the sandbox's mounts are both derived from it.
type Places struct {
	Layout
}
