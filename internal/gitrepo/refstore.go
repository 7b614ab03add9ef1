package gitrepo

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
)

// Git moves refs between loose files, packed-refs and reftables at any time, so only their values say
// what has changed. They are read and written here, since git would run what the repository's config names.

const (
	packedRefsFile = "packed-refs"
	tablesFile     = "reftable/tables.list"
	// SymbolicPrefix starts the value of a ref that names another.
	SymbolicPrefix = "ref: "
)

var errPackedRefs = errors.New("packed-refs cannot be read")

// IsRefFile reports whether a path relative to a git directory is one of those that hold its refs.
func IsRefFile(rel string) bool {
	holdsRefs := rel == "HEAD" || rel == packedRefsFile || strings.HasPrefix(rel, "refs/") || strings.HasPrefix(rel, "reftable/")
	return holdsRefs && !strings.HasSuffix(rel, ".lock")
}

// Refs are the refs of one git directory at one moment.
type Refs struct {
	// Values maps each full name to an object's name, or to [SymbolicPrefix] and the name of another ref.
	Values map[string]string

	read          func(rel string) ([]byte, error)
	loose, packed map[string]string
	// stack is set for a repository that keeps its refs in reftables.
	stack *reftableStack
}

// LogEntry is an entry of a reflog.
type LogEntry struct {
	// Key tells it from all others.
	Key          string
	New, Message string
}

// ReadRefs reads the refs among the files of a git directory. read returns nothing for a file that is absent.
func ReadRefs(files []string, read func(rel string) ([]byte, error)) (*Refs, error) {
	r := &Refs{Values: map[string]string{}, read: read, loose: map[string]string{}, packed: map[string]string{}}
	if slices.Contains(files, tablesFile) {
		return r, r.readStack()
	}
	for _, rel := range files {
		if !IsRefFile(rel) || strings.HasPrefix(rel, "reftable/") {
			continue
		}
		data, err := read(rel)
		if err != nil {
			return nil, err
		}
		if rel != packedRefsFile {
			r.loose[rel] = strings.TrimSpace(string(data))
		} else if err := r.parsePacked(string(data)); err != nil {
			return nil, err
		}
	}
	maps.Copy(r.Values, r.packed)
	maps.Copy(r.Values, r.loose)
	return r, nil
}

func (r *Refs) parsePacked(text string) error {
	for line := range strings.Lines(text) {
		value, name, isRef := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		switch {
		case line[0] == '#', line[0] == '^':
		case isRef && isRefPath(name) && value != "" && strings.Trim(value, "0123456789abcdef") == "":
			r.packed[name] = value
		default:
			return errPackedRefs
		}
	}
	return nil
}

// isRefPath reports whether a ref's name can be that of a file below refs/. A call may have written the name.
func isRefPath(name string) bool {
	return strings.HasPrefix(name, "refs/") && path.Clean(name) == name && IsRefFile(name)
}

// InTables reports whether the refs, and their logs too, are kept in reftables.
func (r *Refs) InTables() bool { return r.stack != nil }

// Branch returns the full name of the ref that HEAD names, or "".
func (r *Refs) Branch() string {
	if name, symbolic := strings.CutPrefix(r.Values["HEAD"], SymbolicPrefix); symbolic {
		return name
	}
	return ""
}

// Log returns the reflog of a ref, the oldest entry first.
func (r *Refs) Log(name string) (log []LogEntry) {
	if r.stack != nil {
		return r.stack.log(name)
	}
	data, _ := r.read("logs/" + name) // a log that cannot be read names nothing
	for line := range strings.Lines(string(data)) {
		head, message, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		if fields := strings.Fields(head); len(fields) > 1 {
			log = append(log, LogEntry{Key: line, New: fields[1], Message: message})
		}
	}
	return log
}

// TableLogs lists the refs that have a log in the reftables.
func (r *Refs) TableLogs() []string {
	if r.stack == nil {
		return nil
	}
	return slices.Collect(maps.Keys(r.stack.logs))
}

// Revert returns the files that give some refs the values that they have in old, and leave all others as
// they are. A nil file is to be deleted. Of reftables, it also reverts the logs of some refs.
func (r *Refs) Revert(old *Refs, names, logs []string) (map[string][]byte, error) {
	if r.stack != nil {
		return r.stack.revert(old.stack, names, logs)
	}
	files, unpack := map[string][]byte{}, map[string]bool{}
	for _, name := range names {
		value, exists := old.Values[name]
		_, wasLoose := old.loose[name]
		if _, isPacked := r.packed[name]; isPacked && !exists {
			unpack[name] = true
		}
		if exists && (wasLoose || r.packed[name] != value) {
			files[name] = []byte(value + "\n")
		} else if _, isLoose := r.loose[name]; isLoose {
			files[name] = nil
		}
	}
	if len(unpack) == 0 {
		return files, nil
	}
	data, err := r.read(packedRefsFile)
	kept, dropping := []byte{}, false
	for line := range strings.Lines(string(data)) {
		if line[0] != '^' { // such a line belongs to the tag before it
			_, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
			dropping = unpack[name]
		}
		if !dropping {
			kept = append(kept, line...)
		}
	}
	files[packedRefsFile] = kept
	return files, err
}
