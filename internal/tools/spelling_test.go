package tools

import (
	"testing"

	"github.com/efr-dev/efr/internal/model"
)

func TestRespell(t *testing.T) {
	own := []Tool{Custom{Definition: model.Tool{Name: "fetch"}}}
	for _, c := range [][4]string{
		{"Bash", `{"command":"a >b && c","timeout":120000,"description":"x"}`, "shell", `{"command":"a >b && c","timeout_s":120}`},
		{"shell", `{"cmd":["grep","a b","$x"],"timeout":30}`, "shell", `{"command":"grep 'a b' '$x'","timeout_s":30}`},
		{"shell", `{"command": "as it is"}`, "shell", `{"command": "as it is"}`},
		{"shell", `{"command":"a","cmd":"b"}`, "shell", `{"command":"a","cmd":"b"}`},
		{"bash", `{"cmd":"a","cmd":"b"}`, "shell", `{"cmd":"a","cmd":"b"}`},
		{"Bash", `{"command":"a","dangerouslyDisableSandbox":true}`, "shell", `{"command":"a","needs":{"outside":true}}`},
		{"shell", `{"command":["apply_patch","*** Begin Patch"]}`, "apply_patch", `{"patch":"*** Begin Patch"}`},
		{"Edit", `{"file_path":"f","old_string":"a","new_string":""}`, "edit", `{"new":"","old":"a","path":"f"}`},
		{"TodoWrite", `{"todos":[{"content":"a","status":"in_progress"}]}`, "checklist", `{"items":[{"state":"doing","text":"a"}]}`},
		{"fetch", `{"description":"the user's own"}`, "fetch", `{"description":"the user's own"}`},
	} {
		if name, input := Respell(own, c[0], c[1]); name != c[2] || input != c[3] {
			t.Errorf("%s %s becomes %s %s, want %s %s", c[0], c[1], name, input, c[2], c[3])
		}
	}
}

func TestLinesKeepTheirNumbersAroundAHiddenSecret(t *testing.T) {
	const read = "a\nBEGIN\nkey\nEND\nb\n[a note]"
	for shown, want := range map[string]string{
		read:                       "7\ta\n8\tBEGIN\n9\tkey\n10\tEND\n11\tb\n[a note]",
		"a\n[hidden]\nb\n[a note]": "7\ta\n[hidden]\n11\tb\n[a note]",
	} {
		if got := numbered(shown, read, 7, 5); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
