package standin

import (
	"regexp"
	"slices"
	"strings"
)

// Entry is one assignment of a .env file.
type Entry struct {
	Name, Value string
	// lead is "export " or empty, and quote the mark around the value, if any.
	lead, quote string
}

// assignment is the grammar that the common .env loaders share. A quoted value may span lines.
var assignment = regexp.MustCompile(`(?m)^[ \t]*(export[ \t]+)?([A-Za-z_][\w.-]*)[ \t]*=[ \t]*` +
	`(?:("(?:[^"\\]|\\(?s:.))*"|'[^']*'|` + "`[^`]*`" + `)[ \t]*(?:#.*)?$|(.*))`)

// Entries reads the text of a .env file.
func Entries(text string) (entries []Entry) {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	for _, m := range assignment.FindAllStringSubmatch(text, -1) {
		entry := Entry{Name: m[2]}
		if m[1] != "" {
			entry.lead = "export "
		}
		if quoted := m[3]; quoted != "" {
			entry.quote, entry.Value = quoted[:1], quoted[1:len(quoted)-1]
		} else if !strings.HasPrefix(m[4], "# ") {
			bare, _, _ := strings.Cut(m[4], " #")
			entry.Value = strings.TrimSpace(bare)
		}
		// The last line of a key that was pasted without quotes reads as a name with base64's padding.
		if strings.Trim(entry.Value, "=") != "" || !looksRandom(entry.Name) {
			entries = append(entries, entry)
		}
	}
	return entries
}

// EnvFile returns the text that a call reads in place of a .env file, and the names whose values are made up. A value
// that the tracked template has under the same name stays real. Comments and stray lines are left out, since
// people keep old keys there.
func (m Maker) EnvFile(text, template string) (shown string, names []string) {
	public := Entries(template)
	var out strings.Builder
	for _, entry := range Entries(text) {
		value := entry.Value
		if !slices.ContainsFunc(public, func(e Entry) bool { return e.Name == entry.Name && e.Value == value }) {
			value = m.Value(entry.Name, value)
		}
		if value != entry.Value {
			names = append(names, entry.Name)
		}
		out.WriteString(entry.lead + entry.Name + "=" + entry.quote + value + entry.quote + "\n")
	}
	return out.String(), names
}
