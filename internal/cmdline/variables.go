package cmdline

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/efr-dev/efr/internal/rules"
)

// numberVariables are numbers that the shell keeps. It evaluates what is assigned to one.
var numberVariables = setOf(`? $ ! # ARGC RANDOM SECONDS EPOCHSECONDS LINENO PPID GID EGID UID EUID SHLVL
	COLUMNS LINES OPTIND HISTSIZE SAVEHIST HISTCMD ERRNO TTYIDLE FUNCNEST KEYTIMEOUT LISTMAX MAILCHECK
	TRY_BLOCK_ERROR TRY_BLOCK_INTERRUPT ZSH_SUBSHELL ZLE_RPROMPT_INDENT pipestatus PIPESTATUS`)

// shellVariables are set by the shell itself, whatever the environment says.
var shellVariables = setOf(`_ - 0 status PWD OLDPWD IFS REPLY reply MATCH match OPTARG argv path cdpath fpath HOST USERNAME TTY
	OSTYPE MACHTYPE ZSH_NAME ZSH_VERSION ZSH_ARGZERO ZSH_EXECUTION_STRING BASH BASH_SOURCE BASH_REMATCH HOSTNAME`)

// steeringVariables change which code the shell or a program runs, or where it finds its settings.
var steeringVariables = setOf(`PATH CDPATH FPATH MODULE_PATH galiases saliases nameddirs dirstack histchars HOME PWD OLDPWD SHELL ENV BASH_ENV ZDOTDIR SHELLOPTS BASHOPTS NULLCMD READNULLCMD
	TMPPREFIX STTY ARGV0 USERNAME UID EUID GID EGID PS4 PROMPT4 PROMPT_COMMAND GLOBIGNORE POSIXLY_CORRECT PS_PERSONALITY
	EDITOR VISUAL BROWSER LESS MORE GZIP BZIP BZIP2 UNZIP ZIPINFO GREP MAGIC TAPE RSYNC_RSH RUSTC CC GOFLAGS GOROOT
	GOTOOLCHAIN GOENV GNUPGHOME KUBECONFIG CURL_HOME WGETRC`)

// zshTables steer a plain zsh. The hidden shell makes them ordinary variables, as scripts for bash
// use these names; one that a line sets in zsh's way is still taken at its word.
var zshTables = setOf("path cdpath fpath module_path manpath argv commands functions aliases options")

var (
	steeringPrefixes = strings.Fields("LD_ GIT_ XDG_ SSH_ SUDO_ BASH_ LESS PYTHONSTART PYTHONHOME PERL5 RUBY GLIBC_ MALLOC_ npm_config_ NPM_CONFIG_ dis_ EFR_")
	steeringSuffixes = strings.Fields("PATH PAGER EDITOR ASKPASS _OPTIONS _OPTS _OPT _CONFIG _CONFIG_DIR _CONFIG_FILE _COMMAND _WRAPPER _BROWSER _functions _proxy _PROXY")
	// plainVariables look like steering ones, and hold only names, dates and switches.
	plainVariables = setOf(`GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_AUTHOR_DATE GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL
		GIT_COMMITTER_DATE GIT_TERMINAL_PROMPT GIT_OPTIONAL_LOCKS GIT_MERGE_AUTOEDIT GIT_LFS_SKIP_SMUDGE`)
	// idlePrograms are what a pager or an editor is set to in order to have none.
	idlePrograms = setOf("cat true :")
)

// steers reports whether an assignment can make a program that efr knows do something else.
func steers(name, value string) bool {
	if plainVariables[name] || ((strings.HasSuffix(name, "PAGER") || strings.HasSuffix(name, "EDITOR")) && (value == "" || idlePrograms[value])) {
		return false
	}
	return steeringVariables[name] ||
		slices.ContainsFunc(steeringPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) ||
		slices.ContainsFunc(steeringSuffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

// assign sets a variable, by whatever means the line does so.
func (r *reader) assign(s *state, name string, values []string, export bool) {
	if !syntax.ValidName(name) {
		if !known(name) || strings.ContainsAny(name, "[$`+") { // the shell refuses any other
			r.hidden(name, "a subscript in a variable's name can run a command", s)
		}
		return
	}
	value := strings.Join(values, " ")
	if numberVariables[name] {
		r.needNumber(value, s)
	}
	old := s.find(name)
	_, inherited := rules.LookupEnv(r.Env, name)
	export = export || inherited || (old != nil && old.exported)
	// A variable of the script's own, such as FILE_PATH, steers nothing until it is exported.
	steersShell := steeringVariables[name] || strings.HasSuffix(name, "_functions")
	if (steers(name, value) && (export || steersShell)) || (zshTables[name] && (export || r.dialect == plainZsh)) {
		r.steer(s, name)
	}
	if export && strings.Contains(value, "/") {
		in := invocation{reader: r, at: *s, part: name + "=…"}
		if path, ok := in.locate(value, true); ok && r.Places.IsSecret(path.Path) {
			in.touch(reads, value)
		} else if ok && r.Tmp != "" && path.Exists && r.Places.IsClosed(path.Path) && !r.Places.SandboxWrites(path.Path) {
			in.touch(mentions, value) // so that the sandbox opens it
		}
	}
	if old == nil || old.exported != export || !slices.Equal(old.values, values) {
		s.bind(name, values, export)
	}
}

func (r *reader) steer(s *state, name string) {
	s.altered = true
	r.add(rules.Effect{Kind: rules.Unread, Part: name + "=…", Detail: "the variable changes which code runs"})
}

// assignment reads NAME=value, NAME+=value and NAME=(words). It expands in one state and sets in another.
func (r *reader) assignment(a *syntax.Assign, from, into *state, export bool) {
	name, values := a.Name.Value, []string{r.word(a.Value, from)}
	if a.Array != nil {
		values = []string{}
		for _, element := range a.Array.Elems {
			r.arithmetic(element.Index, from)
			if element.Value != nil {
				values = append(values, r.words([]*syntax.Word{element.Value}, from)...)
			}
		}
	}
	if zshTables[name] && (a.Array != nil || a.Index != nil) {
		r.steer(into, name)
	}
	old, _ := r.variable(from, name)
	switch {
	case a.Index != nil:
		r.arithmetic(a.Index, from)
		values = []string{anyText}
	case a.Append && (a.Array != nil || len(old) > 1):
		values = slices.Concat(old, values)
	case a.Append:
		values[0] = strings.Join(old, "") + values[0]
	}
	if r.spend(len(values) + len(strings.Join(values, ""))) {
		r.assign(into, name, values, export)
	}
}

// declare reads export, local, typeset and their kin.
func (r *reader) declare(c *syntax.DeclClause, s *state) {
	export, exact := c.Variant.Value == "export", true
	for _, a := range c.Args {
		name := ""
		switch {
		case a.Name != nil && !a.Naked:
			name = a.Name.Value
			r.assignment(a, s, s, export)
		case a.Name != nil && export:
			if values, found := r.variable(s, a.Name.Value); found {
				r.assign(s, a.Name.Value, values, true)
			}
		case a.Name != nil:
			name = a.Name.Value
			r.arithmetic(a.Index, s)
			r.assign(s, name, []string{anyText}, false)
		default:
			for _, word := range r.words([]*syntax.Word{a.Value}, s) {
				if name, value, isAssignment := strings.Cut(word, "="); isAssignment || !strings.HasPrefix(word, "-") {
					r.assign(s, name, []string{value}, export)
				} else {
					export = export || strings.Contains(word, "x")
					exact = exact && strings.Trim(word, "-xragp") == ""
				}
			}
		}
		if name != "" && !exact {
			r.assign(s, name, []string{anyText}, export)
		}
		if name != "" && !export {
			r.locals = append(r.locals, name)
		}
	}
	if !exact || c.Variant.Value == "nameref" {
		r.hidden(r.textOf(c), "the option changes what later assignments do", s)
	}
}

func setOf(words string) map[string]bool {
	set := make(map[string]bool)
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}
