package cmdline

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/efr-dev/efr/internal/cmdline/programs"
	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
)

// An invocation is one simple command that is being read.
type invocation struct {
	*reader
	// at is the state that the command runs in, and shell the one that a builtin changes.
	at, shell state
	input     string
	part      string
	command   *rules.Command
	spec      *programs.Spec
	// within says that a program which may do anything starts this one.
	within bool

	args, operands []string
	options        []given
	// doubtful lists the operands that may be the value of an option which the table does not list.
	doubtful []int
	// blind says that an unknown word may be an option.
	blind bool

	// overrides are git's -c options.
	overrides gitrepo.Config
	// starts says that it starts another command, which its words name.
	starts bool
	// guarded is the directory whose whole contents the command was last found to delete.
	guarded string

	output string
	// result replaces the outcome that follows from shell and output.
	result *outcome
}

// call reads a simple command: assignments, words, or both.
func (r *reader) call(c *syntax.CallExpr, s state, input string) outcome {
	if len(c.Args) == 0 {
		for _, a := range c.Assigns {
			r.assignment(a, &s, &s, false)
		}
		out := unchanged(s)
		out.output = ""
		return out
	}
	words := r.words(c.Args, &s)
	in := &invocation{reader: r, at: s, shell: s, input: input}
	for _, a := range c.Assigns {
		r.assignment(a, &in.at, &in.at, true)
	}
	if len(words) == 0 {
		return unchanged(in.at)
	}
	in.part = clip(r.between(c.Args[0].Pos(), c.Args[len(c.Args)-1].End()))
	out := in.run(words)
	// The definition may lie on a way that is not taken, so the program is read as well.
	for _, f := range r.functions[words[0]] {
		out = r.either(r.union(r.ends(out), r.callFunction(f, words[1:], in.at, input).ok))
	}
	if len(c.Assigns) > 0 && (in.result != nil || r.functions[words[0]] != nil) {
		out.ok, out.failed = r.restore(out.ok, c.Assigns, s), r.restore(out.failed, c.Assigns, s)
	}
	return out
}

// restore takes back the assignments that held for one command only.
func (r *reader) restore(ends states, assigns []*syntax.Assign, before state) states {
	ends = slices.Clone(ends)
	for i := range ends {
		for _, a := range assigns {
			ends[i].bind(a.Name.Value, []string{r.value(&before, a.Name.Value)}, true)
		}
	}
	return ends
}

// run reads a command from its words.
func (in *invocation) run(words []string) outcome {
	defer in.leave()
	if !in.enter() {
		return unchanged(in.shell)
	}
	name, args := words[0], words[1:]
	if in.dialect == plainZsh && len(name) > 1 {
		name = strings.TrimPrefix(name, "=")
	}
	in.output, in.args = anyText, args
	in.command = &rules.Command{Program: filepath.Base(name), Args: args, Suspected: in.suspecting}
	if in.at.dir != "" {
		in.command.Dir = in.physical(in.at.dir)
	}
	in.add(rules.Effect{Kind: rules.Execute, Part: in.part, Command: in.command, Implied: in.within})
	execute := len(in.effects) - 1

	in.apply(programs.LookUp(in.command.Program), args)
	if in.spec == programs.Any {
		in.command.Unlisted = true
		in.suspect(args)
	}
	in.nameStem()
	if doubt := in.doubt(name); doubt != "" && !in.gaveUp {
		in.distrust(doubt)
		in.effects[execute].Detail, in.output = doubt, anyText
	}
	if in.result != nil {
		return *in.result
	}
	out := unchanged(in.shell)
	out.output = in.output
	return out
}

// doubt says why a command may not be the program that its name promises, or "".
func (in *invocation) doubt(name string) string {
	in.command.Altered = in.at.altered || in.command.Altered
	switch {
	case !known(name):
		in.add(rules.Effect{Kind: rules.Unknown, Part: in.part, Command: in.command, Detail: "its program is only known when it runs"})
		return "its program is only known when it runs"
	case slices.Contains(in.Functions, name):
		in.command.Altered = true
		return "an earlier call defined a function that it runs"
	}
	if in.command.File = in.ownFile(name); in.command.File != "" {
		if in.command.OnPath = !strings.Contains(name, "/"); !in.command.OnPath {
			in.command.Named, _ = in.absolute(name)
		}
		if in.Places.IsSecret(in.command.File) {
			in.touch(reads, in.command.File)
		}
		return "it runs " + in.Places.Short(in.command.File) + ", which efr has not read"
	}
	if in.command.Altered {
		return "the line changes which code it runs"
	}
	return ""
}

// distrust takes back what the table said in the command's favour.
func (in *invocation) distrust(why string) {
	c := in.command
	c.ReadOnly, c.FullyRead, c.Wrapper = false, false, false
	if in.spec != programs.Any && !in.within {
		in.add(rules.Effect{Kind: rules.Unread, Part: in.part, Command: c, Detail: why})
	}
}

var systemBins = []string{"/usr/bin", "/bin", "/usr/sbin", "/sbin", "/usr/local/bin", "/usr/local/sbin"}

// ownFile returns where a program lies if that is not among the installed ones: it is named by a path
// off $PATH, or $PATH leads to a place that a call can write.
func (in *invocation) ownFile(name string) string {
	search := in.value(&in.at, "PATH")
	if strings.Contains(name, "/") {
		file, ok := in.locate(name, true)
		dir := filepath.Dir(name)
		if !ok {
			return name
		}
		onPath := slices.Contains(systemBins, dir) || (filepath.IsAbs(dir) && slices.Contains(filepath.SplitList(search), dir))
		if onPath && !in.writable(file) {
			return ""
		}
		return file.Path
	}
	if shellBuiltins[name] || !known(search) {
		return ""
	}
	var earlier []string
	for dir := range strings.SplitSeq(search, ":") {
		if slices.Contains(systemBins, dir) {
			earlier = append(earlier, dir) // looked at only if it matters, which saves most lines all I/O here
			continue
		}
		file, ok := in.locate(filepath.Join(dir, name), true)
		if !ok || !file.Exists || file.Folder {
			continue
		}
		if slices.ContainsFunc(earlier, func(dir string) bool { return in.disk.Resolve(dir+"/"+name, true).Exists }) {
			return ""
		}
		if !in.writable(file) {
			in.command.Named = cmp.Or(file.Named, file.Path) // the line itself may have put its folder on PATH
			return ""
		}
		return file.Path
	}
	return ""
}

func (in *invocation) writable(file Path) bool {
	if file.Named != "" && in.Places.SandboxWrites(in.physical(filepath.Dir(file.Named))) {
		return true
	}
	return in.Places.SandboxWrites(file.Path)
}

func (in *invocation) physical(dir string) string { return in.disk.Resolve(dir, true).Path }

// apply reads arguments by a row of the table.
func (in *invocation) apply(s *programs.Spec, args []string) {
	c := in.command
	in.spec = s
	c.ReadOnly, c.FullyRead, c.Wrapper = s.Is >= programs.ReadOnly, s.Is >= programs.FullyRead, s.Is == programs.Wrapper
	if in.onlyAsksForHelp(s, args) {
		c.ReadOnly, c.FullyRead = true, true
		return
	}
	if s.Raw {
		in.args, in.operands = args, args
		steps[s.Then](in)
		return
	}
	in.parse(s, args)
	if c.Title == "" && len(in.operands) > 0 && (s.Verb != nil || s.Signs != nil) {
		c.Verb = slices.Index(c.Args, in.operands[0])
		c.Title = clip(c.Program + " " + in.operands[0])
	}
	if s.First != "" {
		steps[s.First](in)
	}
	if verb := s.Verb[in.operand(0)]; verb != nil {
		plain := !slices.ContainsFunc(in.options, func(g given) bool { return s.Option[g.name].MoreThanReadOnly })
		in.apply(verb, in.operands[1:])
		c.ReadOnly = c.ReadOnly && plain
		return
	}
	in.useOperands(s)
	in.does(s.Does...)
	if i := slices.IndexFunc(s.Signs, func(sign programs.Sign) bool { return in.is(sign.Forms) }); i >= 0 {
		in.does(s.Signs[i].Does...)
	}
	if s.Then != "" {
		steps[s.Then](in)
	}
	if s.Prints != "" {
		in.output = printers[s.Prints](in)
	}
	if optionsMatter := s.Exposed && s.Is != programs.Opaque; in.blind && optionsMatter {
		in.add(rules.Effect{Kind: rules.Unknown, Part: in.part, Command: c, Detail: "a word in it is only known when it runs, and may be any option"})
	}
}

// onlyAsksForHelp recognises "program --version", "program --help" and "program verb --help".
func (in *invocation) onlyAsksForHelp(s *programs.Spec, args []string) bool {
	if len(args) == 0 || len(args) > 4 || shellBuiltins[in.command.Program] || slices.Contains(s.Does, rules.ChangeUser) {
		return false
	}
	last := args[len(args)-1]
	if len(args) == 1 {
		return last == "--help" || last == "--version" || versionFlags[in.command.Program+":"+last]
	}
	isVerb := func(arg string) bool {
		return strings.Trim(arg, "abcdefghijklmnopqrstuvwxyz0123456789-") == "" && !strings.HasPrefix(arg, "-")
	}
	return last == "--help" && explainsVerbs[in.command.Program] && !slices.ContainsFunc(args[:len(args)-1], func(arg string) bool { return !isVerb(arg) || runsVerbs[arg] })
}

var (
	versionFlags = setOf(`python:-V python3:-V node:-v npm:-v pnpm:-v yarn:-v ruby:-v perl:-v php:-v java:-version javac:-version
		gcc:-v rustc:-V cargo:-V ssh:-V tmux:-V docker:-v pip:-V pip3:-V ffmpeg:-version terraform:version nginx:-v lua:-v
		openssl:version helm:version`)
	// explainsVerbs are programs whose subcommands take --help, and runsVerbs those that pass it on.
	explainsVerbs = setOf("gh glab docker podman kubectl helm terraform tofu gcloud az cargo npm pip pip3 uv systemctl efr")
	runsVerbs     = setOf("run exec x run-script start test ssh")
)

func (in *invocation) useOperands(s *programs.Spec) {
	for i, role := range s.Roles {
		switch {
		case role == "command":
			in.start(in.operandsFrom(i))
		case i == len(s.Roles)-1 && s.OrHere && len(in.operands) <= i:
			in.use(role, ".")
		case i == len(s.Roles)-1 && s.Repeats:
			in.useAll(role, in.operandsFrom(i))
		case i < len(in.operands):
			in.use(role, in.operands[i])
		}
	}
}

func (in *invocation) useAll(role string, words []string) {
	for _, word := range words {
		in.use(role, word)
	}
}

// use records what a word does in a role; see [program].
func (in *invocation) use(role, word string) {
	switch role {
	case "text":
	case "path":
		in.mention(word)
	case "names":
		in.touch(reads, word)
		in.cannotKnow("it takes its paths from a file")
	case "code":
		in.runsUnread("an argument makes it run other code")
		in.mention(word)
	case "script":
		in.runScript(word, posixShell)
	case "url":
		in.reachURL(rules.Connect, word)
	case "cd":
		in.touch(looks, word)
		dir, _ := in.locate(word, true)
		in.at.dir, in.command.Dir = dir.Path, dir.Path
	default:
		in.touch(accesses[role], word)
	}
}

// does records effects of the command as a whole.
func (in *invocation) does(kinds ...rules.Kind) {
	for _, kind := range kinds {
		in.add(rules.Effect{Kind: kind, Part: in.part, Command: in.command, Login: in.loginFor(kind)})
	}
}

func (in *invocation) cannotKnow(why string) {
	in.add(rules.Effect{Kind: rules.Unknown, Part: in.part, Command: in.command, Detail: why})
}

func (in *invocation) runsUnread(why string) {
	c := in.command
	c.ReadOnly, c.FullyRead, c.Wrapper = false, false, false
	in.add(rules.Effect{Kind: rules.Unread, Part: in.part, Command: c, Detail: why})
}

// start reads a command that this one starts.
func (in *invocation) start(words []string) outcome {
	if len(words) == 0 {
		in.command.Wrapper = false
		return unchanged(in.shell)
	}
	in.starts = true
	if !in.spend(len(words)) {
		return unchanged(in.shell)
	}
	inner := &invocation{
		reader: in.reader, at: in.at, shell: in.shell, input: in.input, within: in.within || in.spec.Is == programs.Opaque,
		part: clip(strings.Join(words[:min(len(words), maxPart)], " ")),
	}
	out := inner.run(words)
	in.output = out.output
	return out
}

// runScript reads shell text that the command hands to a new shell, with its positional parameters.
func (in *invocation) runScript(text string, d dialect, args ...string) {
	child := in.at.child()
	in.starts = true
	if len(args) > 0 {
		child.bind("0", args[:1], false)
		child.bind("@", args[1:], false)
	}
	in.output = in.evaluate(text, d, child).output
}

// evaluate reads shell text. Where a part of it is unknown, the rest is still read for what it shows.
func (in *invocation) evaluate(text string, d dialect, from state) outcome {
	text = strings.ReplaceAll(text, anyNumber, "$RANDOM")
	if !known(text) {
		in.cannotKnow("it runs text that is only known when it runs")
		text = replaceUnknown(text, "${_}")
	}
	return in.script(text, d, from, in.input)
}
