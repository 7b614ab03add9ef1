// Package snapshot records what calls change, and takes it back.
package snapshot

// Store holds the snapshots of all projects.
type Store struct{}
