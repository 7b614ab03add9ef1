package cmdline

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

// An access is a way in which a program uses a path.
type access struct {
	kind rules.Kind
	// entry says that it acts on the directory entry, and so on a link rather than its target.
	entry                      bool
	needsParent, keeps, folder bool
	depth                      int
}

var (
	looks    = access{kind: rules.Look}
	lists    = access{kind: rules.LookTree}
	reads    = access{kind: rules.Read}
	searches = access{kind: rules.ReadTree}
	writes   = access{kind: rules.Write}
	appends  = access{kind: rules.Write, keeps: true}
	rewrites = access{kind: rules.Write, needsParent: true}
	replaces = access{kind: rules.Write, entry: true, needsParent: true}
	makesDir = access{kind: rules.Write, needsParent: true, keeps: true, folder: true}
	fills    = access{kind: rules.WriteTree, keeps: true, folder: true}
	deletes  = access{kind: rules.Delete, entry: true, needsParent: true}
	movesOut = access{kind: rules.Delete, entry: true, needsParent: true, keeps: true}
	mentions = access{kind: rules.Mention}
)

// accesses names them for the table of programs.
var accesses = map[string]access{
	"look": looks, "list": lists, "read": reads, "search": searches, "write": writes, "append": appends,
	"rewrite": rewrites, "replace": replaces, "mkdir": makesDir, "fill": fills, "delete": deletes, "rmdir": movesOut,
}

func (a access) changes() bool {
	return a.kind == rules.Write || a.kind == rules.WriteTree || a.kind == rules.Delete
}

var (
	// ownStreams are paths that reach nothing but the command's own descriptors and environment.
	ownStreams = regexp.MustCompile(`^/(dev/(null|zero|full|u?random|tty|std(in|out|err)|fd(/\d+)?)|proc/self/(fd(/\d+)?|environ))$`)
	disks      = regexp.MustCompile(`^/dev/([shv]d[a-z]|xvd|nvme|mmcblk|md\d|dm-|loop\d|disk/|mapper/)`)
)

// absolute puts a known word in the command's directory.
func (in *invocation) absolute(word string) (string, bool) {
	switch {
	case word == "" || len(word) > maxPath || !known(word):
		return "", false
	case word[0] == '/':
		return word, true
	}
	return in.at.dir + "/" + word, in.at.dir != ""
}

// locate finds what a word reaches, if that can be known.
func (in *invocation) locate(word string, followLast bool) (Path, bool) {
	absolute, ok := in.absolute(word)
	if !ok {
		return Path{}, false
	}
	return in.resolve(&in.disk, absolute, followLast), true
}

func (in *invocation) isFolder(word string) bool {
	path, _ := in.locate(word, true)
	return path.Folder
}

// touch records that the command uses the path in a word.
func (in *invocation) touch(how access, word string) {
	isStream := (strings.HasPrefix(word, "/dev/") || strings.HasPrefix(word, "/proc/")) && ownStreams.MatchString(word)
	if word == "" || (len(word) > maxPath && known(word)) || (!how.needsParent && (word == "-" || isStream)) {
		return
	}
	if how.changes() && in.command != nil {
		in.command.ReadOnly = false
	}
	// What a glob merely lists is not named, so a link among it is not followed to a file.
	listed := (how.kind == rules.Look || how.kind == rules.LookTree) && in.globbed[word] != ""
	path, ok := in.locate(word, !how.entry && (!listed || in.isFolder(word)))
	if !ok {
		in.touchUnknown(how, word)
		return
	}
	e := in.effectOn(how, path)
	e.Implied = e.Implied || listed
	switch {
	case rules.Within(path.Path, "/dev") && !rules.Within(path.Path, "/dev/shm") && path.Path != "/dev" && how.kind != rules.Look && !how.needsParent:
		in.touchDevice(e)
	case how == makesDir && path.Folder:
		e.Kind = rules.Look
		in.add(e)
	default:
		if how == makesDir {
			in.disk.AssumeFolder(path.Path)
			// mkdir -p takes a folder that the grant has made, so its parent can stay closed.
			e.NeedsParent = in.command.Program != "mkdir" || !in.has("-p")
		}
		in.add(e)
	}
}

func (in *invocation) effectOn(how access, path Path) rules.Effect {
	e := rules.Effect{
		Kind: how.kind, Part: in.part, Command: in.command, Path: path.Path, Named: path.Named, Depth: how.depth,
		Folder: path.Folder || (how.folder && !path.Exists), NeedsParent: how.needsParent, Keeps: how.keeps,
	}
	if path.Exists && !path.Folder {
		e.Overwrites = how == writes || how == replaces
		switch how.kind {
		case rules.ReadTree:
			e.Kind = rules.Read
		case rules.LookTree:
			e.Kind = rules.Look
		case rules.WriteTree:
			e.Kind = rules.Write
		default:
		}
	}
	return e
}

func (in *invocation) touchDevice(e rules.Effect) {
	if address, ok := strings.CutPrefix(strings.Replace(e.Path, "/udp/", "/tcp/", 1), "/dev/tcp/"); ok {
		in.reach(rules.Connect, strings.Replace(address, "/", ":", 1))
		return
	}
	if ownStreams.MatchString(e.Path) {
		return
	}
	if e.Writes() && disks.MatchString(e.Path) {
		in.add(rules.Effect{Kind: rules.Delete, Part: in.part, Command: in.command, Path: e.Path, Folder: true, Irreversible: true})
	}
	e.Kind = rules.Device
	in.add(e)
}

// touchUnknown records the use of a path that is not known in full.
func (in *invocation) touchUnknown(how access, word string) {
	if w, rest, ok := in.walkOf(word); ok && known(rest) && !strings.Contains(rest, "..") && (!w.loose || how.kind != rules.Delete) {
		if rest != "" {
			w.names = nil
		}
		in.touchWalk(how, w)
		return
	}
	// The directory before the unknown text may be a secret already, and so may what follows a process id.
	start, _, _ := strings.Cut(word, rules.UnknownWord)
	dir, ok := in.locate(start[:strings.LastIndexByte(start, '/')+1], true)
	if start == "/proc/" {
		dir, ok = in.locate(replaceUnknown(word, "1"), true)
	}
	if ok && in.Places.Closes(dir.Path, how.changes()) {
		in.add(in.effectOn(how, dir))
	}
	switch folder, name := filepath.Split(word); {
	case how.kind == rules.Mention:
	case how.kind != rules.Delete:
		in.add(rules.Effect{Kind: rules.Unknown, Part: in.part, Command: in.command, Detail: "a path in it is only known when it runs"})
	case in.at.dir != "" && known(folder) && !known(name) && known(strings.ReplaceAll(name, anyNumber, "")):
		root, _ := in.absolute(folder + ".")
		in.touchWalk(how, walk{roots: []string{root}, filter: filter{names: []string{strings.ReplaceAll(escapeGlob(name), anyNumber, "[0-9]*")}, some: true}})
	default:
		in.add(rules.Effect{Kind: rules.Delete, Part: in.part, Command: in.command})
	}
}

// touchWalk records the use of all that a walk finds.
func (in *invocation) touchWalk(how access, w walk) {
	switch how.kind {
	case rules.Look:
		return // the walk has looked there
	case rules.Read, rules.Mention:
		how.kind = rules.ReadTree
	case rules.Write:
		how.kind = rules.WriteTree
	case rules.ReadTree, rules.WriteTree:
		if !w.files {
			w.names = nil // all below a directory that it picks is meant too
		}
	default:
	}
	for _, root := range w.roots {
		path := in.resolve(&in.disk, root, true)
		e := in.effectOn(how, path)
		if path.Folder {
			// What it changes lies below the root, so the root is the directory that must be writable.
			e.Names, e.Some, e.NeedsParent = w.names, w.some || how.kind != rules.Delete, how.kind == rules.Delete && !w.some
			e.Keeps = e.Keeps || (how.kind != rules.Delete && len(w.names) == 0)
		}
		in.add(e)
	}
}

// mention looks for paths in an argument of a program that efr does not know: the word itself, what
// follows "=" or "@", and the parts of a list such as "source:target".
func (in *invocation) mention(word string) {
	in.mentionPath(word)
	if len(word) > 2 && word[0] == '-' && word[1] != '-' && strings.ContainsAny(word[2:3], "/~.") {
		in.mentionPath(word[2:])
	}
	if !strings.ContainsAny(word, "=@:,") || strings.ContainsAny(word, "\n") || len(word) > maxPath {
		return
	}
	if scheme, _, isURL := strings.Cut(word, "://"); isURL && !strings.HasSuffix(scheme, "file") {
		return
	}
	for piece := range strings.FieldsFuncSeq(word, func(r rune) bool { return strings.ContainsRune("=@:,", r) }) {
		in.mentionPath(piece)
	}
}

func (in *invocation) mentionPath(word string) {
	if strings.HasPrefix(word, "-") {
		return
	}
	word = in.expandHome(word)
	path, ok := in.locate(word, true)
	if (!ok && !known(word)) || (ok && !rules.Within(path.Path, "/dev") && (path.Exists || (strings.Contains(word, "/") && in.Places.Closes(path.Path, true)))) {
		how := mentions
		if in.command != nil && in.command.ReadOnly {
			how = reads
		}
		if !ok {
			how = mentions
		}
		in.touch(how, word)
	}
}

// expandHome reads a "~" that the shell left alone, as many programs do.
func (in *invocation) expandHome(word string) string {
	if strings.HasPrefix(word, "~/") {
		return in.Places.Home + word[1:]
	}
	return word
}
