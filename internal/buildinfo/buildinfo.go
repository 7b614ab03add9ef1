// Package buildinfo names this build.
package buildinfo

// Version is efr's version. The Makefile sets it from git.
var Version = "0.1.0"
