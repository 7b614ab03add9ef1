package acp

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/efr-dev/efr/internal/screen"
)

const noFile = "/dev/null"

var hunkHeader = regexp.MustCompile(`^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@`)

// diffContent turns a unified diff into what an editor draws: the old and the new text of each hunk. What
// that form cannot hold, such as a move, a deletion or a new mode, follows as text.
func diffContent(dir, diff string) (content []sdk.ToolCallContent) {
	var from, to, remarks string
	for lines := strings.SplitAfter(diff, "\n"); len(lines) > 0; {
		line := strings.TrimSuffix(lines[0], "\n")
		lines = lines[1:]
		switch counts := hunkHeader.FindStringSubmatch(line); {
		case counts != nil:
			var before, after string
			before, after, lines = readHunk(lines, lineCount(counts[1]), lineCount(counts[2]))
			content = append(content, hunkContent(dir, from, to, screen.Exact(before), screen.Exact(after)))
		case strings.HasPrefix(line, "--- "):
			from = line[len("--- "):]
		case strings.HasPrefix(line, "+++ "):
			to = line[len("+++ "):]
			if to == noFile {
				remarks += "deletes " + from + "\n"
			} else if from != noFile && from != to {
				remarks += "moves " + from + " to " + to + "\n"
			}
		case line != "" && line[0] != '\\':
			remarks += line + "\n"
		}
	}
	if remarks != "" {
		content = append(content, verbatim(screen.Exact(remarks)))
	}
	return content
}

// lineCount reads a count of a hunk's header, which leaves out a 1.
func lineCount(digits string) int {
	count, err := strconv.Atoi(digits)
	if err != nil {
		return 1
	}
	return count
}

// readHunk goes by the counts, since a removed line may look like a file's header.
func readHunk(lines []string, oldLines, newLines int) (before, after string, rest []string) {
	var oldText, newText strings.Builder
	for ; len(lines) > 0 && (oldLines > 0 || newLines > 0); lines = lines[1:] {
		if lines[0] == "" || !strings.ContainsAny(lines[0][:1], ` +-\`) {
			break // the diff was cut short
		}
		mark, text := lines[0][0], strings.Replace(lines[0][1:], "\r\n", "\n", 1)
		if mark == ' ' || mark == '-' {
			oldText.WriteString(text)
			oldLines--
		}
		if mark == ' ' || mark == '+' {
			newText.WriteString(text)
			newLines--
		}
	}
	return oldText.String(), newText.String(), lines
}

func hunkContent(dir, from, to, before, after string) sdk.ToolCallContent {
	switch {
	case from == noFile:
		return sdk.ToolDiffContent(absolute(dir, to), after)
	case to == noFile:
		return sdk.ToolDiffContent(absolute(dir, from), after, before)
	}
	return sdk.ToolDiffContent(absolute(dir, to), after, before)
}

// absolute spells a path of a call's as the protocol demands.
func absolute(dir, path string) string {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
