package bench

import (
	"fmt"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
)

// BenchmarkLentPush pushes one new commit to an sshd on loopback, with the login lent and as the user.
func BenchmarkLentPush(b *testing.B) {
	home := rig.NewHome(b)
	remote := rig.NewRemote(b, home, "")
	app := home.Project("app", nil)
	home.Sh(app, fmt.Sprintf("git init -q --bare %[1]s/app.git; git remote add origin forge:%[1]s/app.git", remote.Dir))
	const line = "git commit -q --allow-empty -m x && git push -q origin main"
	race(b, efrIn("lent", home, app, "run", "--mode", "auto", "--yes", "--", line), process("plain", home, app, "zsh", "-fc", line))
}
