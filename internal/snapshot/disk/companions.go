package disk

import "strings"

// companionEnds are what the files beside a database add to its name. None is of any use with another state
// of the database than its own.
var companionEnds = []string{"-wal", "-shm", "-journal", ".wal"}

// MainFile returns the database that a name or a path is a companion of, or else the name itself.
func MainFile(name string) string {
	for _, end := range companionEnds {
		if main, isCompanion := strings.CutSuffix(name, end); isCompanion {
			return main
		}
	}
	return name
}

// IsDatabaseLog reports whether a name or a path is that of a companion which holds changes, and not only an index of them.
func IsDatabaseLog(name string) bool {
	return MainFile(name) != name && !strings.HasSuffix(name, "-shm")
}

// WithCompanions lists the main file of a name or a path, and each companion that that could have.
func WithCompanions(name string) []string {
	names := []string{MainFile(name)}
	for _, end := range companionEnds {
		names = append(names, names[0]+end)
	}
	return names
}
