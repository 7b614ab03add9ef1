// Package safepath resolves and opens paths in places that a call can write too.
//
//	path := safepath.Resolve(name)      // what a name really reaches, to be judged
//	dir, err := safepath.PinDir(path)   // that very folder, or an error if a link has been swapped in since
//	text, err := safepath.Read(file, n) // never a device or a FIFO, and never more than n bytes
package safepath

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// maxLinks is the kernel's limit on the links in one path.
const maxLinks = 40

// Found is what a path really reaches.
type Found struct {
	// Path is absolute and free of "..", and of links unless Link is set.
	Path                 string
	Exists, Folder, Link bool

	// Shared is set for a file that has several hard links.
	Shared FileID
}

// FileID tells a file from every other, also from one that has taken its name.
type FileID struct{ Device, Inode uint64 }

// IDOf returns the identity of what is at a path, or zero if nothing is. It follows no link at the end.
func IDOf(path string) FileID {
	var stat syscall.Stat_t
	if syscall.Lstat(path, &stat) != nil {
		return FileID{}
	}
	return FileID{stat.Dev, stat.Ino}
}

// Link is a symbolic link.
type Link struct{ Path, Target string }

// ProcessEntries are the entries of /proc/PID that give away a process's memory or its files.
var ProcessEntries = map[string]bool{"environ": true, "mem": true, "fd": true, "root": true, "cwd": true, "map_files": true}

// Find says what an absolute path leads to, with all of its links followed.
func Find(path string) Found { return new(Disk).Resolve(path, true) }

// Resolve follows the links in an absolute path, as far as it exists.
func Resolve(path string) string { return Find(path).Path }

// Disk resolves paths as the kernel would for a call, also where their end does not exist yet. It
// remembers what it has seen, so use one for a single call. The zero value is the daemon's own view.
type Disk struct {
	// OnHost, if set, says where a path of the call's view lies in the daemon's.
	OnHost func(path string) string
	// OnLink, if set, is told of each link that is followed.
	OnLink func(Link)
	// OnStep, if set, is told of each path that the way leads through.
	OnStep func(path string)

	seen    map[string]node
	parents map[string]Found
}

type node struct {
	exists, folder bool
	target         string
	shared         FileID
}

// Resolve follows "..", and every link in an absolute path but the last, which it follows if asked.
func (d *Disk) Resolve(path string, followLast bool) Found {
	done, at, links := "", node{exists: true, folder: true}, 0
	inProcess := false
	for rest := path; rest != ""; {
		name, after, more := strings.Cut(rest, "/")
		rest = after
		switch name {
		case "", ".":
			continue
		case "..":
			if inProcess {
				return Found{Path: "/proc/self/root"} // it may lead anywhere, as that link does
			}
			done = done[:max(strings.LastIndexByte(done, '/'), 0)]
			at = d.look(done, true)
			continue
		}
		next := done + "/" + name
		if d.OnStep != nil {
			d.OnStep(next)
		}
		found := d.look(next, at.folder)
		// Links under /proc lead elsewhere for each process that follows them.
		if strings.HasPrefix(next, "/proc/") && (found.target != "" || ProcessEntries[name]) {
			inProcess = true
		}
		follows := (more || followLast) && links < maxLinks && !inProcess
		if found.target == "" || !follows {
			done, at = next, found
			continue
		}
		links++
		if d.OnLink != nil {
			d.OnLink(Link{next, found.target})
		}
		if filepath.IsAbs(found.target) {
			done = ""
		}
		rest = found.target
		if more {
			rest += "/" + after
		}
	}
	if done == "" {
		done = "/"
	}
	return Found{Path: done, Exists: at.exists, Folder: at.folder, Link: at.target != "", Shared: at.shared}
}

// Entry is Resolve without following the last link, made cheap for many names in few directories.
func (d *Disk) Entry(path string) Found {
	dir, name := filepath.Split(path)
	if name == "" || name == "." || name == ".." {
		return d.Resolve(path, false)
	}
	parent, ok := d.parents[dir]
	if !ok {
		parent = d.Resolve(dir, true)
		if d.parents == nil {
			d.parents = make(map[string]Found)
		}
		d.parents[dir] = parent
	}
	if len(parent.Path)+1 != len(dir) || !strings.HasPrefix(dir, parent.Path) {
		path = filepath.Join(parent.Path, name)
	}
	n := d.look(path, parent.Folder)
	return Found{Path: path, Exists: n.exists, Folder: n.folder, Link: n.target != "", Shared: n.shared}
}

// AssumeLink makes later paths resolve as if a link had been made, as a line may do on its way.
func (d *Disk) AssumeLink(path, target string) { d.remember(path, node{exists: true, target: target}) }

// AssumeFolder makes later paths resolve as if a directory had been made.
func (d *Disk) AssumeFolder(path string) { d.remember(path, node{exists: true, folder: true}) }

// List returns at most so many entries of a resolved directory, and whether the listing ended as it
// should. One that cannot be opened has no entries, for the shell either.
func (d *Disk) List(dir string, most int) (entries []os.DirEntry, ok bool) {
	file, err := os.OpenFile(d.Host(dir), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, true
	}
	defer file.Close()
	entries, err = file.ReadDir(most)
	return entries, err == nil || errors.Is(err, io.EOF)
}

// Host returns where a resolved path lies in the daemon's view.
func (d *Disk) Host(path string) string {
	if d.OnHost == nil {
		return path
	}
	return d.OnHost(path)
}

func (d *Disk) look(path string, parentExists bool) node {
	if path == "" {
		return node{exists: true, folder: true}
	}
	if n, ok := d.seen[path]; ok || !parentExists {
		return n
	}
	var n node
	var stat syscall.Stat_t
	if host := d.Host(path); syscall.Lstat(host, &stat) == nil {
		n = node{exists: true, folder: stat.Mode&syscall.S_IFMT == syscall.S_IFDIR}
		if !n.folder && stat.Nlink > 1 {
			n.shared = FileID{stat.Dev, stat.Ino}
		}
		if stat.Mode&syscall.S_IFMT == syscall.S_IFLNK {
			n.target, _ = os.Readlink(host) // a link that has just gone leads nowhere
		}
	}
	d.remember(path, n)
	return n
}

func (d *Disk) remember(path string, n node) {
	if d.seen == nil {
		d.seen = make(map[string]node)
	}
	d.seen[path] = n
}
