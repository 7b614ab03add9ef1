package rules

// Kind is what an effect does.
type Kind uint8

// The kinds of effect.
const (
	Unknown      Kind = iota // text that the reader cannot follow
	Read                     // Path
	ReadTree                 // Path and all below it
	Write                    // Path
	WriteTree                // Path and all below it
	Delete                   // Path and all below it; an empty Path is an unknown target
	Execute                  // Command
	Unread                   // runs code that efr has not read
	Connect                  // Host
	Upload                   // sends the user's data to Host, which may be empty
	Publish                  // a release or a forced push
	RemoteDelete             // deletes a database, a volume or a remote resource
	Login                    // needs the user's credentials
	Socket                   // Path of a Unix socket
	Device                   // Path of a device
	Install                  // installs packages
	Outside                  // the model asks to leave the sandbox
	Outlive                  // something runs after the turn
	ChangeUser               // sudo and its kin
	Container                // drives a container engine
	Control                  // changes or answers something in efr, or signals efrd
	Settings                 // a change through the settings tool
	UseTool                  // a tool of the user's or of an MCP server; see Traits
)

// Source is the sort of tool that an effect comes from.
type Source uint8

// The sources of effects.
const (
	FromShell Source = iota
	FromFileTool
	FromWebTool
	FromCustomTool
	FromAgent // settings, jobs and delegate
)

// Effect is one thing that a call would do.
type Effect struct {
	Kind   Kind
	Source Source
	// Part is the piece of the call that causes the effect, as a question names it.
	Part string

	// Path is absolute, with "..", links and globs resolved.
	Path string
	// Host is a lower-case name or address, with ":port" if the call gives one.
	Host string
	// Command is the simple command that causes the effect, for effects of a line.
	Command *Command
	// Traits describes the tool of a UseTool effect.
	Traits Traits

	// Masked says that Path is an untracked .env file of the project.
	Masked bool
	// Irreversible says that undo cannot revert this delete or overwrite.
	Irreversible bool
}

// Command is one simple command of a line, with its wrappers taken off.
type Command struct {
	Program string // base name
	Args    []string
	Dir     string
	// ReadOnly says that, with these arguments, the program does nothing but its listed effects.
	ReadOnly bool
}

// Traits is what a custom tool declares about itself. The zero value declares nothing, and so
// stands for a tool that writes, destroys and reaches the world.
type Traits struct {
	ReadOnly    bool
	Additive    bool // not destructive
	ClosedWorld bool
	Confinable  bool // efr starts it for each call, so it can run in the sandbox
}
