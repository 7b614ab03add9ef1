package e2e

import (
	"encoding/binary"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/efr-dev/efr/e2e/rig"
)

func TestADatabaseOfANewerReleaseIsLeftAlone(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t)
	home.MustEfr("", "run", "--", "pwd")
	home.MustEfr("", "daemon", "stop")
	file := pathsOf(t, home).Database()
	db, err := bbolt.Open(file, 0o600, nil)
	rig.Must(t, err)
	rig.Must(t, db.Update(func(tx *bbolt.Tx) error {
		return tx.Bucket([]byte("meta")).Put([]byte("version"), binary.BigEndian.AppendUint64(nil, 99))
	}))
	rig.Must(t, db.Close())
	before := home.Read(file)

	got := home.Efr("", "history")
	if got.Code != 3 || !strings.Contains(got.Stderr, "a newer efr wrote it") || home.Read(file) != before {
		t.Errorf("want a refusal that names the cause, and the file unchanged; got %+v", got)
	}
}

// On a full disk no call runs unrecorded, the error says why, and all works again once there is room.
const fullDisk = `
trap 'efr daemon stop' EXIT
cd app
efr run -- 'echo one > first'
cat /dev/zero > "$HOME/.local/share/filler" 2>/dev/null || true
head -c 100000 /dev/urandom > new-data
efr run -- "echo $(head -c 50000 /dev/zero | tr '\0' x) > second" 2>&1 | cut -c 1-300 || true
test ! -e second
for mode in cautious auto full; do
	test -z "$(efr run --mode $mode -- "echo $(head -c 50000 /dev/zero | tr '\0' x)" 2>/dev/null)"
done
efr status > /dev/null
rm "$HOME/.local/share/filler"
efr run -- 'echo three > third'
efr undo --yes
test -e first && test ! -e third
`

func TestAFullDisk(t *testing.T) {
	t.Parallel()
	rig.NeedSandbox(t)
	home := rig.NewHome(t)
	home.Config("[snapshot]\nmin_free = 1\n")
	home.Project("app", nil)
	home.MustEfr("", "daemon", "stop")
	got := home.Run(home.Command("", "bwrap", "--dev-bind", "/", "/", "--size", "8000000", "--tmpfs", home.Path(".local/share"), "sh", "-ec", fullDisk))
	if got.Code != 0 || !strings.Contains(got.Stdout, "space") {
		t.Errorf("%+v", got)
	}
}
