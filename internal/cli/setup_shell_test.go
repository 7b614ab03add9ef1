package cli

import "testing"

func TestThePluginGoesIntoAStartupFileOnce(t *testing.T) {
	const plain, capturing = `eval "$(efr init zsh)"`, `eval "$(efr init zsh --capture)"`
	const instant = "if [[ -r ~/.cache/p10k-instant-prompt-me.zsh ]]; then\nfi\n"
	for name, c := range map[string]struct {
		text     string
		captures bool
		want     string
	}{
		"no file":            {"", false, plain + "\n"},
		"no last newline":    {"a=1", false, "a=1\n" + plain + "\n"},
		"in a comment":       {"# " + plain + "\n", false, "# " + plain + "\n" + plain + "\n"},
		"there already":      {"a=1\r\n" + plain + "\r\n", false, "a=1\r\n" + plain + "\r\n"},
		"capture on":         {plain + "\nb=2\n", true, capturing + "\nb=2\n"},
		"capture off":        {capturing + "\nb=2\n", false, plain + "\nb=2\n"},
		"a plugin manager's": {"source ~/efr/efr.plugin.zsh\n", false, "source ~/efr/efr.plugin.zsh\n"},
		"an instant prompt":  {instant, true, capturing + "\n" + instant},
	} {
		if got, _ := (startup{shell: "zsh", text: c.text}).withPlugin("efr", c.captures); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
