package rules

import (
	"maps"
	"slices"
)

var processViewers = setOf("ps pgrep pidof pstree top lsof ss netstat")

// named returns the grant that a confined call has with no yes: what its line names, the model could read anyway.
func (j *judgement) named() Grant {
	read, lists, walks, spellings, repos, writes := paths{}, paths{}, paths{}, paths{}, paths{}, paths{}
	programs, withheld, planted, viewer := paths{}, paths{}, false, ""
	for i := range j.findings {
		f := &j.findings[i]
		e := f.effect
		switch {
		case f.concern == requestIgnored:
			continue
		case e.Kind == Execute && e.Command != nil:
			if c := e.Command; c.Program == "git" || (c.ReadOnly && c.Title != "") {
				repos[c.Dir] = true
			}
			if processViewers[e.Command.Program] {
				viewer = e.Command.Program
			}
			if c := e.Command; !j.Places.SandboxWrites(c.File) {
				programs[c.Named] = true
			}
			continue
		case e.Path == "", j.confines(e) && e.Source != FromNeeds && j.Places.InPrivateTmp(e.Path):
			continue
		case e.Writes():
			writes[e.Path] = true
		case e.Diverted && j.unread && e.Source != FromNeeds:
			withheld[e.Path] = e.Opens()
			planted = true // a script must not choose what the next line opens to it
			continue
		case e.Kind == Mention && e.Folder && (e.Unchecked || j.opensHome(e)):
			withheld[e.Path] = e.Path != "/"
			lists[e.Path] = true // the word may be no path at all, which is not worth a question
		case e.Opens():
			read[e.Path] = true
		case e.Kind == Look && !e.SizeOnly:
			lists[e.Path] = true
		case e.reads():
			walks[e.Path] = true
		}
		spellings[e.Named] = true
	}
	if planted {
		clear(repos)
	}
	return Grant{Read: read.list(), Programs: programs.list(), Line: LineFacts{
		Lists: lists.list(), Walks: walks.list(), Spellings: spellings.list(), Repos: repos.list(), Writes: writes.list(),
		Withheld: withheld.list(), Viewer: viewer, AllRead: !j.unread,
	}}
}

// opensHome reports whether an effect would show a whole home to code that efr has not read.
func (j *judgement) opensHome(e *Effect) bool {
	if !e.Opens() || !j.Places.HoldsAHome(e.Path) || WithinAny(e.Path, j.Places.readRoots.Paths) {
		return false
	}
	return j.unread || (j.Mode == Auto && !j.isConfirmed())
}

// paths is a set, since one glob can name thousands.
type paths map[string]bool

func (p paths) list() []string {
	maps.DeleteFunc(p, func(path string, is bool) bool { return path == "" || !is })
	return slices.Sorted(maps.Keys(p))
}
