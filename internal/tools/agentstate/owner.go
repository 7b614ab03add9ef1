package agentstate

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf16"

	"github.com/efr-dev/efr/internal/catalog"
)

// OwnerOf names the directory that a transcript is about, or "" if it cannot tell. start returns the first bytes of a file.
type OwnerOf func(transcript string, start func(path string) []byte) string

// OwnerReader is nil where the pattern of transcripts matches only those of one project.
func OwnerReader(where catalog.TranscriptOwner) OwnerOf {
	return map[catalog.TranscriptOwner]OwnerOf{catalog.InItsFirstLine: codexOwner, catalog.InProjectRootFile: geminiOwner}[where]
}

// codexOwner reads the directory that a session names in its first line, of which only the start may be given.
func codexOwner(transcript string, start func(string) []byte) (dir string) {
	_, rest, _ := strings.Cut(string(start(transcript)), `"cwd":`)
	_ = json.NewDecoder(strings.NewReader(rest)).Decode(&dir) // then it names none
	return dir
}

// geminiOwner reads the mark in the folder that holds a project's chats.
func geminiOwner(transcript string, start func(string) []byte) string {
	return strings.TrimSpace(string(start(strings.TrimSuffix(filepath.Dir(transcript), "/chats") + "/.project_root")))
}

// ClaudeFolders is a pattern for the folders in which Claude Code keeps the transcripts of some directories.
func ClaudeFolders(dirs ...string) string {
	const longest = 200 // a longer name is cut, and ends in a hash
	var names []string
	for _, dir := range dirs {
		name := regexp.MustCompile(`[^a-zA-Z0-9]`).ReplaceAllStringFunc(dir, func(other string) string {
			return strings.Repeat("-", len(utf16.Encode([]rune(other)))) // JavaScript counts an emoji as two
		})
		if len(name) > longest {
			name = name[:longest] + "-*"
		}
		names = append(names, name)
	}
	return "{" + strings.Join(names, ",") + "}"
}
