package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
)

func TestTheAuditListIsTrueAndShort(t *testing.T) {
	page, err := os.ReadFile("../docs/audit.md")
	rig.Must(t, err)
	tests, err := exec.Command("grep", "-rhoE", `^func (Test|Fuzz)\w+\(`, "--include=*_test.go", "..").Output()
	rig.Must(t, err)
	lines := 0
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\S+\\.go)` \\|.*\\| `(\\w+)` \\|$").FindAllStringSubmatch(string(page), -1) {
		source, err := os.ReadFile("../internal/" + row[1])
		if err != nil || strings.HasPrefix(row[1], "cmdline/") || !bytes.Contains(tests, []byte("func "+row[2]+"(")) {
			t.Errorf("%s, tried by %s: %v", row[1], row[2], err)
		}
		lines += bytes.Count(source, []byte("\n"))
	}
	if t.Logf("%d lines", lines); lines == 0 || lines > 8000 {
		t.Errorf("the list comes to %d lines", lines)
	}
}
