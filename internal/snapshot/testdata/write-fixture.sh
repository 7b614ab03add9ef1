#!/bin/sh
# Usage: write-fixture.sh FOLDER-OF-PROGRAMS ARCHIVE
# Has one release of efr run some turns, and packs its snapshots with the project. Each new format gets an
# archive, and the old ones stay as they are.
set -eu
place=/tmp/efr-fixture
mkdir "$place" "$place/app" "$place/home"
trap 'rm -rf "$place"' EXIT
export PATH="$1:$PATH" HOME="$place/home" EFR_HOME="$place/efr" EFR_TERMINAL=fixture
cd "$place/app"
git init -q -b main --template=
git config user.name efr
git config user.email efr@example.org
mkdir src .state
echo one >a
echo x >src/x
echo gone >gone
echo .state >.gitignore
echo 0 >.state/s
git add .
git commit -qm first
efr config set permissions.allow_full true
efr project add
efr run --mode full -- 'echo two >a; git commit -qam second'
efr run --mode full -- 'mv src lib; rm gone; echo 1 >.state/s'
efr run --mode full -- 'echo three >a'
efr undo --yes
efr daemon stop
tar -czf "$2" --owner=0 --group=0 -C "$place" app -C "$EFR_HOME/data" snapshots
