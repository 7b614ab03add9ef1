// Package view works out what a confined call sees, may write and has in its environment.
//
//	finder := &view.Finder{Policy: policy}
//	v, err := finder.Of(view.Request{Grant: grant, Dir: dir})
//	env = v.Env(env)
//
// The rules take their facts from the same [Finder], the sandbox and Landlock alone both hold a call to the same
// [View], and the check after a call starts from its [Survey], so they cannot disagree.
//
// Everything outside the system's folders is closed until something here opens it. The package cannot tell a secret
// under an innocent name from any other file, so what it opens, it opens with whatever lies there under such a name.
package view

import (
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
	"github.com/efr-dev/efr/internal/standin"
)

// Request is what a view is made for.
type Request struct {
	Grant rules.Grant
	// Granted are those paths of Grant.Write that exist, clean.
	Granted []string
	// Program is the path of what efrd starts, and Dir where it starts.
	Program, Dir string
	// OnlyReads says that the call writes nothing but Granted and its own folders.
	OnlyReads bool
}

// View is what one confined call has of the machine. Every path in it is free of links.
type View struct {
	Request
	Places *rules.Places

	// Closed are the folders of which the call has only what the other fields open.
	Closed []string
	// Readable is open in them, less Masks. Unmasked is open even where a mask would lie.
	Readable, Unmasked []string
	// Listed are the paths of which the call sees the names and sizes, and no contents.
	Listed []safepath.Found
	// Links lead to these.
	Links []safepath.Link
	// Roots are writable, less Masks, ReadOnly and what the survey protects. Granted is writable even there.
	Roots    []string
	Masks    []Mask
	Settings []Setting
	ReadOnly []string
	// Unsaved are the files that are read-only because undo could not bring them back.
	Unsaved []string
	// Survey covers what the call can write, less $SCRATCH.
	Survey *Survey

	finder *Finder
	maker  standin.Maker
}

// Of returns the view of a call as the disk is now.
func (f *Finder) Of(call Request) (*View, error) {
	maker, err := f.standIns()
	if err != nil {
		return nil, err
	}
	v := &View{Request: call, Places: f.places(), finder: f, maker: maker.Keeping(call.Grant.Variables)}
	masks, err := v.addWritable()
	if err != nil {
		return nil, err
	}
	own := masks
	if v.Places.Project == "" {
		inWorkTree, _ := f.ProjectMasks() // it fails only for a project
		own = slices.Concat(own, inWorkTree)
	}
	masks = slices.Concat(masks, v.addAlwaysOpen(), v.addNamed(), v.addRepos())
	v.learnSecrets(own)
	v.addSettings()
	v.addRepoConfig()
	v.addMasks(masks)
	v.addClosed()
	err = v.addReadOnly()
	v.narrow()
	return v, err
}

// addWritable opens what the call can write, and surveys it.
func (v *View) addWritable() ([]Mask, error) {
	places := v.Places
	var trees []string
	for _, root := range places.Writable() {
		switch {
		case !hostfs.Exists(root), root == "/tmp", root == "/dev/shm":
		case root == places.Scratch:
			v.Granted = append(slices.Clip(v.Granted), root) // it lies in efr's data, which is masked
		case v.OnlyReads && rules.HoldsHome(root, places.Home): // of such a project a line sees what it names
		default:
			v.Roots, trees = append(v.Roots, root), append(trees, root)
		}
	}
	if v.OnlyReads {
		return v.readRoots(trees)
	}
	for _, entry := range v.Grant.Entries {
		// As a root, the directory keeps every mask and protection that lies in it.
		dir := filepath.Dir(filepath.Clean(entry))
		for !hostfs.Exists(dir) {
			dir = filepath.Dir(dir)
		}
		if !places.SandboxWrites(dir) {
			v.Roots = appendNew(v.Roots, dir)
			// A plain command touches nothing but its entries.
			trees = appendNew(trees, filepath.Clean(entry))
			if v.Grant.Only == nil {
				trees = appendNew(trees, dir)
			}
		}
	}
	for _, path := range v.Granted {
		if path != places.Scratch && !places.SandboxWrites(path) {
			trees = appendNew(trees, path)
		}
	}
	var err error
	v.Survey, err = v.finder.survey(outermost(trees, places.Project), nil, v.repoAbove())
	v.Roots = append(v.Roots, v.Survey.Writable[len(v.Survey.Trees):]...)
	return v.Survey.Masks, err
}

// repoAbove returns the repository of which the project is one folder, for a line that only commits to it. A line that
// checks files out would stop half-way, at those outside the project.
func (v *View) repoAbove() gitrepo.Repository {
	project := v.Places.Project
	repo, found := gitrepo.Holding(project)
	switch {
	case !found, project == "", !v.Grant.PlainGit, v.Grant.Checkout:
	case repo.WorkTree == project, repo.GitDir != filepath.Join(repo.WorkTree, ".git"), rules.HoldsHome(repo.WorkTree, v.Places.Home):
	default:
		return repo
	}
	return gitrepo.Repository{}
}

// readRoots is for a call that sees the writable trees, and cannot change them.
func (v *View) readRoots(trees []string) (masks []Mask, err error) {
	for _, root := range trees {
		found, err := v.finder.MasksIn(root)
		if err != nil {
			return nil, err
		}
		masks = append(masks, found...)
	}
	if shared := gitrepo.SharedDir(v.finder.git(), v.Places.Project); v.Places.Project != "" && shared != "" {
		v.Roots = append(v.Roots, shared)
	}
	v.Readable = append(v.Readable, v.finder.warmCaches()...)
	return masks, nil
}

// outermost drops the trees that lie in another, but for one that is always kept.
func outermost(trees []string, kept string) []string {
	return slices.DeleteFunc(slices.Clone(trees), func(tree string) bool {
		return tree != kept && slices.ContainsFunc(trees, func(other string) bool { return other != tree && rules.Within(tree, other) })
	})
}

func (v *View) open(opened rules.Opened) (masks []Mask) {
	v.Readable, v.Links = append(v.Readable, opened.Paths...), append(v.Links, opened.Links...)
	for _, root := range opened.Roots {
		masks = append(masks, v.finder.looseMasks(root)...)
	}
	for _, path := range opened.Paths {
		masks = append(masks, condaMasks(path)...)
		// Outside the dot entries it may be a checkout of the user's, with a .env in it.
		if v.Places.IsClosed(path) && !v.Places.InDotEntry(path) && !v.Places.SandboxWrites(path) && !slices.Contains(v.finder.warmCaches(), path) {
			masks = append(masks, v.finder.masksOf(path, v.finder.glance(path))...)
		}
	}
	return masks
}

// addAlwaysOpen opens the toolchains, the program and sandbox.read_roots.
func (v *View) addAlwaysOpen() []Mask {
	places := v.Places
	masks := slices.Concat(v.open(places.Toolchains()), v.open(places.InstallOf(v.Program)), v.open(places.ReadRootsOpened()))
	for _, program := range v.Grant.Programs {
		masks = append(masks, v.open(places.InstallOf(program))...)
		if file := safepath.Resolve(program); unix.Access(file, unix.X_OK) != nil && v.finder.Masks(file, file) {
			masks = append(masks, Mask{Path: file}) // it is no program, and to call it one must not open it
		}
	}
	for _, root := range places.ReadRootsOpened().Paths {
		masks = append(masks, v.finder.masksOf(root, v.finder.glance(root))...)
		for _, project := range places.Projects {
			if rules.Within(project, root) && project != root && !places.SandboxWrites(project) {
				masks = append(masks, v.finder.masksOf(project, v.finder.glance(project))...)
			}
		}
	}
	return masks
}

// addNamed opens what the line names.
func (v *View) addNamed() (masks []Mask) {
	line := v.Grant.Line
	disk := safepath.Disk{OnLink: func(link safepath.Link) { v.Links = append(v.Links, link) }}
	for _, spelling := range slices.Concat(line.Spellings, []string{v.Dir, v.Places.Getenv("HOME")}, v.Grant.Sockets, v.Grant.Devices) {
		disk.Resolve(spelling, true)
	}
	disk.OnLink = nil
	// Each path was judged with its links resolved. One that leads elsewhere now is not opened.
	stillThere := func(path string) (safepath.Found, bool) {
		found := disk.Resolve(path, false)
		return found, found.Exists && !found.Link && found.Path == path
	}
	for _, path := range v.Grant.Read {
		found, ok := stillThere(path)
		if !ok || rules.WithinAny(path, v.Roots) {
			continue
		}
		v.Readable = append(v.Readable, path)
		if found.Folder {
			some, _ := v.finder.MasksIn(path) // the user has been asked about one that is too large
			masks = append(masks, some...)
		} else if filepath.Base(filepath.Dir(path)) == "bin" {
			masks = append(masks, v.open(v.Places.InstallOf(path))...) // such as the script that activates a virtual environment
		}
	}
	for _, path := range slices.Concat(line.Lists, line.Walks, []string{disk.Resolve(v.Dir, true).Path}) {
		if found, ok := stillThere(path); ok && (v.OnlyReads || !v.Places.InPrivateTmp(path)) && !v.sees(path) {
			v.Listed = append(v.Listed, found)
		}
	}
	for _, path := range slices.Concat(v.Grant.Unmask, v.Grant.Sockets) {
		disk.OnLink = func(link safepath.Link) { v.Links = append(v.Links, link) }
		if found := disk.Resolve(path, true); found.Exists && !v.Places.IsOwn(found.Path) {
			v.Unmasked = append(v.Unmasked, found.Path)
		}
	}
	return masks
}

// addRepos opens what git needs: the repositories that the line's commands work in, and what the project's own leads to.
func (v *View) addRepos() (masks []Mask) {
	places, git := v.Places, v.finder.git()
	// openTree opens a work tree, or only its names if it cannot be checked.
	openTree := func(root string) {
		var found []Mask
		var err error
		switch {
		case rules.HoldsHome(root, places.Home):
			err = ErrTooLarge
		case v.Grant.Line.AllRead: // such a command opens no untracked file that the line does not name
			found = v.finder.masksOf(root, v.finder.glance(root))
		default:
			found, err = v.finder.MasksIn(root)
		}
		if err != nil {
			v.Listed = append(v.Listed, safepath.Found{Path: root, Exists: true, Folder: true})
			return
		}
		v.Readable, masks = append(v.Readable, root), append(masks, found...)
	}
	for _, dir := range v.Grant.Line.Repos {
		repo, found := gitrepo.Holding(dir)
		switch {
		case !v.OnlyReads && places.InPrivateTmp(dir), found && v.sees(repo.WorkTree), !found && v.sees(dir):
		case found:
			openTree(repo.WorkTree)
			v.Readable = append(v.Readable, git.DirsOf(repo)...)
		case !rules.HoldsHome(dir, places.Home):
			openTree(dir)
		}
	}
	if repo, found := gitrepo.Holding(places.Project); found && places.Project != "" && !rules.HoldsHome(repo.WorkTree, places.Home) {
		v.Readable = slices.Concat(v.Readable, git.DirsOf(repo), gitrepo.LocalRemotes(places, repo))
		if !v.sees(repo.WorkTree) {
			v.Listed = append(v.Listed, safepath.Found{Path: repo.WorkTree, Exists: true, Folder: true})
		}
	}
	return masks
}

// sees reports whether a path is open already, masks aside.
func (v *View) sees(path string) bool {
	return !v.Places.ReachesClosed(path) || rules.WithinAny(path, v.Roots) || rules.WithinAny(path, v.Granted) || rules.WithinAny(path, v.Readable)
}

// Opens reports whether the call can read the host's file at a path.
func (v *View) Opens(path string) bool {
	isSetting := slices.ContainsFunc(v.Settings, func(s Setting) bool { return s.Path == path })
	return !v.Places.IsClosed(path) || v.sees(path) || rules.WithinAny(path, v.Unmasked) || isSetting
}

// Lists reports whether the call sees the name of a closed path.
func (v *View) Lists(path string) bool {
	return v.OnlyReads || slices.ContainsFunc(v.Listed, func(found safepath.Found) bool { return rules.Within(path, found.Path) })
}

// lifts reports whether the call may read a path that would be masked.
func (v *View) lifts(path string) bool {
	grant := v.Grant
	if v.Places.IsOwn(path) {
		return false
	}
	for private := range grant.Private {
		if rules.Within(path, private) {
			return true
		}
	}
	return rules.WithinAny(path, v.Unmasked) || rules.WithinAny(path, grant.LoginFiles) || grant.Names(path) || v.finder.Policy.LiftsMask(path)
}

func (v *View) addMasks(found []Mask) {
	denied, _ := v.finder.Policy.DeniedPaths()
	for _, path := range v.Places.Hidden() {
		if !hostfs.ShutAnyway(path) {
			found = append(found, Mask{Path: path, Secret: true})
		}
	}
	seen := map[string]bool{}
	for _, m := range slices.Backward(found) {
		isSettings := slices.ContainsFunc(v.Settings, func(s Setting) bool { return s.Path == m.Path })
		if seen[m.Path] || v.lifts(m.Path) || v.inTheWay(m) || isSettings {
			continue
		}
		seen[m.Path] = true
		if m, needed := v.fill(m, false); needed {
			// It may be tracked, and git must not take it for emptied.
			m.Sealed = m.Sealed || (m.Secret && rules.Within(m.Path, v.Places.Project) && v.Survey != nil && v.Survey.WorkTreeOf(m.Path) != "")
			v.Masks = append(v.Masks, m)
		}
	}
	if file := v.finder.ConfigFile; file != "" && v.Opens(file) {
		text, _ := safepath.ReadNoLink(file, maxText) // no call can read it either
		if hidden := v.finder.Hide(text); hidden != text {
			v.Masks = append(v.Masks, Mask{Path: file, Secret: true, Text: hidden})
		}
	}
	for _, path := range denied {
		v.Masks = append(v.Masks, Mask{Path: path, Secret: true})
	}
}

// inTheWay reports whether a mask would only hinder a line that efr has read: a plain command that moves or removes the
// file's folder, or one that gives the user back their rights on a folder.
func (v *View) inTheWay(m Mask) bool {
	switch {
	case m.Secret:
		return false
	case m.Unreadable:
		return v.Grant.Line.AllRead && len(v.Grant.Read) == 0 && rules.WithinAny(m.Path, v.Grant.Line.Writes)
	}
	return v.Grant.Only != nil && !v.Places.SandboxWrites(m.Path) && rules.WithinAny(m.Path, v.Grant.Removes)
}

// MasksNow lists what is masked in the roots at this moment.
func (v *View) MasksNow() (masks []Mask) {
	for _, root := range v.Roots {
		if v.finder.isWatched(root) {
			entries, _ := v.finder.list(root, maxEntries) // the next call fails on that
			masks = append(masks, v.finder.masksOf(root, entries)...)
		}
	}
	return masks
}

// NewMasks returns the masks of a later survey that the view lacks, but for the files that the line itself writes.
func (v *View) NewMasks(later []Mask) (masks []Mask) {
	for _, m := range later {
		isKnown := slices.ContainsFunc(v.Masks, func(other Mask) bool { return other.Path == m.Path })
		if isKnown || v.lifts(m.Path) || v.inTheWay(m) || slices.Contains(v.Grant.Line.Writes, m.Path) || m.Unreadable {
			continue
		}
		if m, needed := v.fill(m, true); needed {
			masks = append(masks, m)
		}
	}
	return masks
}

// addClosed keeps closed what nothing has opened as a whole.
func (v *View) addClosed() {
	places := v.Places
	whole := slices.Concat(v.Roots, v.Granted, v.Grant.Read, places.ReadRootsOpened().Paths)
	for _, dir := range slices.Concat(places.Closed(), places.SharedInTmp()) {
		if found := new(safepath.Disk).Resolve(dir, false); found.Folder && found.Path == dir && !rules.WithinAny(dir, whole) && !slices.Contains(v.Readable, dir) {
			v.Closed = appendNew(v.Closed, dir)
		}
	}
	disk := safepath.Disk{OnLink: func(link safepath.Link) { v.Links = append(v.Links, link) }}
	for _, path := range places.SharedInTmp() {
		disk.Resolve(path, true)
	}
}

func (v *View) addReadOnly() (err error) {
	if v.OnlyReads {
		return nil
	}
	_, denied := v.finder.Policy.DeniedPaths()
	v.ReadOnly = slices.Concat(slices.DeleteFunc(v.Places.Protected(), v.Grant.Names), slices.DeleteFunc(denied, func(path string) bool {
		_, err := os.Lstat(path)
		return err != nil
	}))
	if v.finder.Unsaved == nil {
		return nil
	}
	unsaved, err := v.finder.Unsaved()
	for _, path := range unsaved {
		if !rules.WithinAny(path, v.Granted) && !rules.WithinAny(path, v.Grant.Entries) {
			v.Unsaved = append(v.Unsaved, path)
		}
	}
	return err
}
