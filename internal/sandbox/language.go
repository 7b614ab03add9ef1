package sandbox

import (
	"encoding/binary"
	"os"
	"strings"
	"sync"

	"github.com/efr-dev/efr/internal/rules"
)

// errorTexts are the C library's words for the errors that confinement causes.
var errorTexts = []string{
	"Permission denied", "Operation not permitted", "Read-only file system", "Device or resource busy", "No such file or directory",
	"Network is unreachable", "Temporary failure in name resolution", "Connection refused", "No such process",
}

var translations sync.Map // the path of a catalogue to its pairs

// inEnglish puts the C library's errors back into English, from the languages that an environment asks for.
func inEnglish(output string, env []string) string {
	var pairs []string
	for _, name := range []string{"LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"} {
		value, _ := rules.LookupEnv(env, name)
		for locale := range strings.SplitSeq(value, ":") {
			locale, _, _ = strings.Cut(locale, ".")
			language, _, _ := strings.Cut(locale, "_")
			if len(language) < 2 || language == "en" || strings.Contains(locale, "/") {
				continue
			}
			for _, dir := range []string{"/usr/share/locale/", "/usr/share/locale-langpack/"} {
				pairs = append(append(pairs, catalogue(dir+locale)...), catalogue(dir+language)...)
			}
		}
	}
	if len(pairs) == 0 {
		return output
	}
	return strings.NewReplacer(pairs...).Replace(output)
}

// catalogue returns each of errorTexts after its translation in a locale's folder.
func catalogue(dir string) []string {
	if pairs, ok := translations.Load(dir); ok {
		return pairs.([]string)
	}
	data, _ := os.ReadFile(dir + "/LC_MESSAGES/libc.mo") // the C library then speaks English too
	pairs := translationsIn(data)
	translations.Store(dir, pairs)
	return pairs
}

// translationsIn reads a gettext catalogue, which has two tables of lengths and offsets: the originals and their translations.
func translationsIn(data []byte) (pairs []string) {
	const magic, entrySize = 0x950412de, 8
	number := func(at uint64) uint64 {
		if at+4 > uint64(len(data)) {
			return 0
		}
		return uint64(binary.NativeEndian.Uint32(data[at:]))
	}
	text := func(entry uint64) string {
		length, start := number(entry), number(entry+4)
		if start+length > uint64(len(data)) {
			return ""
		}
		return string(data[start : start+length])
	}
	if number(0) != magic {
		return nil
	}
	for i := range min(number(8), uint64(len(data))/entrySize) {
		original := text(number(12) + i*entrySize)
		for _, wanted := range errorTexts {
			if original == wanted && text(number(16)+i*entrySize) != "" {
				pairs = append(pairs, text(number(16)+i*entrySize), original)
			}
		}
	}
	return pairs
}
