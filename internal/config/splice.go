package config

import (
	"fmt"
	"slices"
	"strings"
)

// splice replaces a span with text, whose line endings become the file's.
func (d *document) splice(at span, text string) error {
	if strings.HasSuffix(d.text[:d.lineEnd(0)], "\r\n") {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return d.replace(d.text[:at.start] + text + d.text[at.end:])
}

func (d *document) replace(text string) error {
	next, err := parseDocument(d.file, d.bom+text)
	if err != nil {
		return fmt.Errorf("the change does not fit how the file is written; make it with efr config edit: %w", err)
	}
	*d = *next
	return nil
}

// insertLines puts whole lines at the start of a line or at the end of the file.
func (d *document) insertLines(at int, lines string) error {
	if at > 0 && d.text[at-1] != '\n' {
		lines = "\n" + lines
	}
	return d.splice(span{at, at}, lines)
}

// insertSection is insertLines with an empty line above.
func (d *document) insertSection(at int, section string) error {
	if above := strings.ReplaceAll(d.text[:at], "\r", ""); above != "" && !strings.HasSuffix(above, "\n\n") {
		section = "\n" + section
	}
	return d.insertLines(at, section)
}

// set gives a key a value, in the place and the style that the file already has for it.
func (d *document) set(path keyPath, v *value) error {
	old, depth := d.root.deepest(path)
	switch {
	case depth == len(path) && old.inline:
		return d.splice(old.own, v.String())
	case depth == len(path) && old.isTable() && v.isTable():
		return d.setMembers(path, old, v)
	case depth == len(path):
		if err := d.unset(path); err != nil {
			return err
		}
		return d.set(path, v)
	case path[depth:].hasIndex():
		return fmt.Errorf("the file has no %s", path)
	case !old.isTable():
		return fmt.Errorf("%s is not a table; unset it first", path[:depth])
	}
	if holder, above := d.inlineHolder(path[:depth]); holder != nil {
		return d.appendMember(holder, pair(path[above:], v))
	}
	switch {
	case v.isListOfTables() && !path.hasIndex():
		for _, entry := range v.items {
			if err := d.appendEntry(path, entry); err != nil {
				return err
			}
		}
		return nil
	case v.isTable() && len(v.items) > 0 && len(path) <= 2:
		return d.setMembers(path, newTable(), v)
	}
	return d.insertPair(path, v)
}

// setMembers makes a table equal to v one key at a time, which keeps its header and its comments.
func (d *document) setMembers(path keyPath, old, v *value) error {
	for i, name := range v.names {
		if err := d.set(path.key(name), v.items[i]); err != nil {
			return err
		}
	}
	for _, name := range old.names {
		if slices.Contains(v.names, name) {
			continue
		}
		if err := d.unset(path.key(name)); err != nil {
			return err
		}
	}
	return nil
}

// inlineHolder returns the innermost inline table or list on a path, and its depth.
func (d *document) inlineHolder(path keyPath) (*value, int) {
	for depth := len(path); depth > 0; depth-- {
		if v := d.root.find(path[:depth]); v.inline {
			return v, depth
		}
	}
	return nil, 0
}

// appendMember adds to an inline table or list.
func (d *document) appendMember(holder *value, member string) error {
	at := holder.own.start + 1
	if len(holder.items) > 0 {
		at, member = lastEnd(holder), ", "+member
	}
	return d.splice(span{at, at}, member)
}

// lastEnd is where the last member of an inline table or list ends.
func lastEnd(holder *value) (end int) {
	for _, item := range holder.items {
		if item.inline {
			end = max(end, item.own.end)
		} else {
			end = max(end, lastEnd(item))
		}
	}
	return end
}

// insertPair adds a key after the last line that writes into its table, or under a new header.
func (d *document) insertPair(path keyPath, v *value) error {
	table := path.parent()
	for _, s := range slices.Backward(d.statements) {
		// No header can name a table inside an entry of a list, so that takes a dotted key.
		inTable := s.path.within(table) || (table.hasIndex() && s.section.hasIndex())
		if inTable && table.within(s.section) {
			return d.insertLines(d.lineEnd(s.end), pair(path[len(s.section):], v)+"\n")
		}
	}
	if len(table) == 0 {
		return d.insertLines(0, pair(path, v)+"\n")
	}
	return d.insertSection(len(d.text), "["+table.String()+"]\n"+pair(path[len(table):], v)+"\n")
}

// appendEntry adds a table to the end of a list of tables.
func (d *document) appendEntry(list keyPath, entry *value) error {
	old, depth := d.root.deepest(list)
	holder, above := d.inlineHolder(list[:depth])
	switch {
	case depth == len(list) && !old.isList():
		return fmt.Errorf("%s is not a list; unset it first", list)
	case holder == old && depth == len(list):
		return d.appendMember(holder, entry.String())
	case holder != nil:
		return d.appendMember(holder, list[above:].String()+" = ["+entry.String()+"]")
	}
	at := len(d.text)
	for _, s := range d.statements {
		if s.path.within(list) {
			at = d.lineEnd(s.end)
		}
	}
	return d.insertSection(at, entry.listEntry(list))
}

// unset removes a key with all below it. Comments on lines of their own stay.
func (d *document) unset(path keyPath) error {
	v := d.root.find(path)
	if v == nil {
		return nil
	}
	if holder, _ := d.inlineHolder(path.parent()); holder != nil {
		return d.removeMember(path, v)
	}
	text := d.text
	for _, s := range slices.Backward(d.statements) {
		if !s.path.within(path) {
			continue
		}
		above, below := text[:d.lineStart(s.start)], text[d.lineEnd(s.end):]
		// The empty line that set a section apart goes with it.
		if len(s.path) == len(s.section) && above != "" {
			gap := d.lineStart(len(above) - 1)
			if strings.TrimSpace(above[gap:]) == "" {
				above = above[:gap]
			}
		}
		text = above + below
	}
	return d.replace(text)
}

// removeMember takes a member out of an inline table or list, with the comma that follows it.
func (d *document) removeMember(path keyPath, v *value) error {
	if !v.inline {
		if err := d.unset(path.key(v.names[0])); err != nil {
			return err
		}
		return d.unset(path)
	}
	cut := v.whole
	if after, ok := strings.CutPrefix(strings.TrimLeft(d.text[cut.end:], " \t\r\n"), ","); ok {
		cut.end = len(d.text) - len(strings.TrimLeft(after, " \t"))
	} else if before, ok := strings.CutSuffix(strings.TrimRight(d.text[:cut.start], " \t"), ","); ok {
		cut.start = len(before)
	}
	return d.splice(cut, "")
}
