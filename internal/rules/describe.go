package rules

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// This file sums the effects of a call up for a person. It decides nothing.

// Describe says in a few words what a call would do, the gravest first: "moves 10 files within ~/Downloads".
// It is empty for a call that was not read.
func (r Ruling) Describe(places *Places) string {
	d := description{places: places, objects: map[string][]string{}}
	var effects []*Effect
	for i := range r.Verdicts {
		if e := &r.Verdicts[i].Effect; e.Kind != UseTool || e.Source == FromCustomTool { // else it stands for the whole call
			effects = append(effects, e)
		}
	}
	if len(effects) == 0 {
		return ""
	}
	if r.namesSecret() {
		d.add(showsSecret)
	}
	d.addPaths(effects)
	for _, e := range effects {
		d.addAction(e, effects)
	}
	if len(d.verbs) == 0 {
		d.addReads(effects)
	}
	slices.SortStableFunc(d.verbs, func(a, b string) int { return cmp.Compare(gravity(b), gravity(a)) })
	var clauses []string
	for _, verb := range d.verbs {
		clauses = append(clauses, strings.TrimSpace(verb+" "+Few(d.objects[verb], 4)))
	}
	return strings.Join(clauses, "; ")
}

// description collects clauses, each a verb with its objects.
type description struct {
	places  *Places
	verbs   []string
	objects map[string][]string
}

const (
	asAnotherUser = "runs as another user"
	showsSecret   = "touches a key or a login of yours"
	runs          = "runs"
)

func gravity(verb string) int {
	switch {
	case verb == asAnotherUser, verb == showsSecret:
		return 3
	case strings.HasPrefix(verb, "deletes"), strings.HasPrefix(verb, "overwrites"):
		return 2
	case verb == runs:
		return 1
	}
	return 0
}

func (d *description) add(verb string, objects ...string) {
	d.verbs = appendNew(d.verbs, verb)
	for _, object := range objects {
		d.objects[verb] = appendNamed(d.objects[verb], object)
	}
}

// addPaths tells what becomes of files.
func (d *description) addPaths(effects []*Effect) {
	// A command that takes an entry away, keeps its contents and writes another has moved it.
	takes, puts := map[*Command]bool{}, map[*Command]bool{}
	for _, e := range effects {
		takes[e.Command] = takes[e.Command] || (e.Kind == Delete && e.Keeps)
		puts[e.Command] = puts[e.Command] || e.Kind == Write || e.Kind == WriteTree
	}
	var deleted, sources, targets, made, overwritten, written []*Effect
	for _, e := range effects {
		moves := e.Command != nil && takes[e.Command] && puts[e.Command]
		switch {
		case !e.Writes() || e.Path == "":
		case e.Kind == Delete && e.Keeps && moves:
			sources = append(sources, e)
		case e.Kind == Delete:
			deleted = append(deleted, e)
		case moves && e.Overwrites:
			targets, overwritten = append(targets, e), append(overwritten, e)
		case moves:
			targets = append(targets, e)
		case e.Overwrites:
			overwritten = append(overwritten, e)
		case e.Implied && e.Keeps: // the command's own files, as git's
		case e.Command != nil && e.Command.Program == "mkdir" && e.Folder:
			made = append(made, e)
		default:
			written = append(written, e)
		}
	}
	d.add(d.clause("deletes", deleted))
	d.add(d.clause("overwrites", overwritten))
	d.add(d.clause("makes", made))
	d.add(d.move(sources, targets))
	d.add(d.clause("writes", written))
}

// clause words what is done to some paths, or returns "" if there are none.
func (d *description) clause(verb string, effects []*Effect) string {
	switch paths := pathsOf(effects); {
	case len(paths) == 0:
		return ""
	case len(paths) == 1, slices.ContainsFunc(effects, func(e *Effect) bool { return e.Some }):
		var names []string
		for _, e := range effects {
			names = appendNamed(names, d.name(e))
		}
		return verb + " " + Few(names, 3)
	default:
		return verb + " " + count(effects) + " in " + d.folders(paths)
	}
}

func (d *description) move(sources, targets []*Effect) string {
	from, to := pathsOf(sources), pathsOf(targets)
	switch {
	case len(from) == 0 || len(to) == 0:
		return d.clause("moves", sources)
	case len(from) == 1 && len(to) == 1:
		return "moves " + d.name(sources[0]) + " to " + d.places.Short(to[0])
	case len(parents(from)) == 1 && !slices.ContainsFunc(to, func(path string) bool { return !Within(path, parents(from)[0]) }):
		return "moves " + count(sources) + " within " + d.folders(from)
	}
	return "moves " + count(sources) + " from " + d.folders(from) + " to " + d.folders(to)
}

func (d *description) name(e *Effect) string {
	path := d.places.Short(e.Path)
	switch {
	case e.Some:
		return "files in " + path
	case e.Folder && e.Kind != Write && !Within(e.Path, "/dev"):
		return "the folder " + path
	}
	return path
}

// folders names the directories that hold some paths.
func (d *description) folders(paths []string) string {
	dirs := parents(paths)
	for i, dir := range dirs {
		dirs[i] = d.places.Short(dir)
	}
	return Few(dirs, 3)
}

// parents returns the outermost of the directories that hold some paths.
func parents(paths []string) (dirs []string) {
	for _, path := range paths {
		dirs = append(dirs, filepath.Dir(path))
	}
	slices.Sort(dirs)
	var outermost []string
	for _, dir := range dirs {
		if len(outermost) == 0 || !Within(dir, outermost[len(outermost)-1]) {
			outermost = append(outermost, dir)
		}
	}
	return outermost
}

func pathsOf(effects []*Effect) (paths []string) {
	for _, e := range effects {
		paths = append(paths, e.Path)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// count words how many files and folders some effects name.
func count(effects []*Effect) string {
	all := len(pathsOf(effects))
	folders := len(pathsOf(slices.DeleteFunc(slices.Clone(effects), func(e *Effect) bool { return !e.Folder })))
	return strings.Join(appendNew(nil, countOf(all-folders, "file"), countOf(folders, "folder")), " and ")
}

func countOf(n int, noun string) string {
	switch n {
	case 0:
		return ""
	case 1:
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// phraseOfKind words the effects that need no object.
var phraseOfKind = map[Kind]string{
	ChangeUser: asAnotherUser, Install: "installs packages", Container: "drives a container engine",
	Outlive: "leaves something that runs after the turn", Detach: "leaves something that runs after the turn",
	Outside: "leaves the sandbox", Control: "controls efr", Settings: "changes efr's settings",
	Unknown: "does something that efr cannot follow", Unparsed: "efr cannot read the line",
}

// verbOfExit words the effects that reach another machine, without a destination and with one.
var verbOfExit = map[Kind][2]string{
	Connect: {"uses the network", "connects to"}, Upload: {"uploads data", "uploads to"},
	Publish: {"publishes or overwrites", "publishes or overwrites at"}, RemoteDelete: {"deletes remote data", "deletes data at"},
}

// addAction tells what an effect does beside changing files.
func (d *description) addAction(e *Effect, all []*Effect) {
	// One command is one action: an upload is not also a connection.
	uploads := func() bool {
		return slices.ContainsFunc(all, func(other *Effect) bool {
			return other.Command == e.Command && (other.Kind == Upload || other.Kind == Publish || other.Kind == RemoteDelete)
		})
	}
	destination := e.Host
	if e.Login != nil {
		destination = cmp.Or(e.Login.Destination(), e.Host)
	}
	switch verbs, exits := verbOfExit[e.Kind]; {
	case e.Kind == Connect && uploads():
	case exits && destination == "":
		d.add(verbs[0])
	case exits:
		d.add(verbs[1], destination)
	case e.Kind == Login && e.Login != nil:
		d.add("uses", e.Login.Name())
	case e.Kind == Login:
		d.add("uses", "a login of yours")
	case e.Kind == Execute && e.Command != nil:
		d.addCommand(e, all)
	case e.Kind == Unread && e.Command == nil:
		d.add(runs, "code that efr has not read")
	case e.Kind == Delete && e.Path == "":
		d.add("deletes something that efr cannot name")
	case e.Kind == UseTool:
		d.add("uses", "the tool "+e.Part)
	case e.Kind == Socket, e.Kind == Device:
		d.add("opens", d.places.Short(e.Path))
	case e.Kind == Signal:
		d.add("sends", e.Signal.String())
	default:
		d.add(phraseOfKind[e.Kind])
	}
}

// addCommand names a command, unless it only reads or its other effects tell all that it does.
func (d *description) addCommand(e *Effect, all []*Effect) {
	c := e.Command
	// Another command answers for an implied one, but sudo's name would not tell what runs.
	implied := e.Implied && !slices.Contains(d.verbs, asAnotherUser)
	if c.ReadOnly || c.Wrapper || c.Suspected || implied || strings.Contains(c.Program, UnknownWord) {
		return
	}
	tellsAll := func(other *Effect) bool {
		return other.Command == c && (other.Kind == ChangeUser || (c.FullyRead && other.Writes()))
	}
	if !slices.ContainsFunc(all, tellsAll) {
		d.add(runs, d.program(c))
	}
	if discardsWork(c) {
		d.add("may throw away work of yours")
	}
}

// program names a command with its subcommand, and where it lies if it is not the installed one.
func (d *description) program(c *Command) string {
	name := cmp.Or(c.Title, strings.Join(append([]string{c.Program}, c.Args[:c.Stem]...), " "))
	name = strings.ReplaceAll(name, UnknownWord, "…")
	if c.File != "" {
		name += " from " + d.places.Short(filepath.Dir(c.File))
	}
	return name
}

func (d *description) addReads(effects []*Effect) {
	reads := slices.DeleteFunc(slices.Clone(effects), func(e *Effect) bool { return e.Kind != Read && e.Kind != ReadTree })
	d.add(cmp.Or(d.clause("only reads", reads), "changes no file"))
}

// Few joins the first items of a list, and counts the others.
func Few(items []string, most int) string {
	switch last := len(items) - 1; {
	case len(items) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	case last > 0:
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}
