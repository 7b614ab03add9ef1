#!/bin/sh
# Installs the last commit in two ways, deletes its checkout, and runs a sandboxed turn with each: from
# the unpacked .deb, and from make install in a clone.
set -eu
cd "$(dirname "$0")/.."
work=$(mktemp -d /var/tmp/efr-install-XXXXXX)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work" # under root, the test runs as another user

git clone --quiet "file://$PWD" "$work/clone"
# The clone shares the pinned nfpm, which takes a minute to build.
mkdir -p "$work/clone/.tools"
make --no-print-directory nfpm
cp -r .tools/nfpm-* "$work/clone/.tools"
make --no-print-directory -C "$work/clone" install dist PREFIX="$work/prefix" ARCHES="$(go env GOARCH)"
deb=$(ls "$work"/clone/dist/*.deb)
test "$(dpkg-deb --field "$deb" Depends)" = "bubblewrap, zsh"
dpkg-deb --extract "$deb" "$work/deb"
rm -rf "$work/clone"

EFR_INSTALLED="$work/deb/usr:$work/prefix" go test -count=1 -v -tags installed ./packaging
