package config

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the generated part of docs/config.md")

func keyTables() string {
	var b strings.Builder
	heading := "none yet"
	for _, key := range Keys() {
		cut := strings.LastIndexByte(key.Name, '.')
		if table := key.Name[:max(cut, 0)]; table != heading {
			if list, ok := strings.CutSuffix(table, "[]"); ok {
				fmt.Fprintf(&b, "\n### `[[%s]]`\n", list)
			} else if table != "" {
				fmt.Fprintf(&b, "\n### `[%s]`\n", table)
			}
			heading = table
			b.WriteString("\n| Key | Takes | Default | Meaning |\n|---|---|---|---|\n")
		}
		if key.Default != "" {
			key.Default = "`" + key.Default + "`"
		}
		fmt.Fprintf(&b, "| `%s` | %s | %s | %s |\n", key.Name[cut+1:], key.Takes, key.Default, key.Doc)
	}
	return b.String()
}

func TestDocsListEveryKey(t *testing.T) {
	for _, key := range Keys() {
		if key.Doc == "" {
			t.Errorf("keyDocs lacks %s", key.Name)
		}
	}
	if len(keyDocs) > len(Keys()) {
		t.Error("keyDocs has a key that does not exist")
	}
	const page, mark = "../../docs/config.md", " -update -->\n"
	prose, tables, _ := strings.Cut(string(must(os.ReadFile(page))), mark)
	if *update {
		check(t, os.WriteFile(page, []byte(prose+mark+keyTables()), 0o644))
	} else if tables != keyTables() {
		t.Error("docs/config.md is out of date; run go test ./internal/config -run Docs -update")
	}
}
