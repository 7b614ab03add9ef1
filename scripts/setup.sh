#!/bin/sh
# Installs what efr needs to build and run on Debian or Ubuntu, and then runs make with the arguments.
# Usage: scripts/setup.sh [TARGET...]
set -eu
cd "$(dirname "$0")/.."

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install_packages() {
	if ! command -v apt-get >/dev/null; then
		echo "setup: install these with your package manager, then run this again: $*" >&2
		exit 1
	fi
	echo "setup: installing $*"
	as_root apt-get update -qq
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends ca-certificates "$@"
}

PATH=$PWD/.tools/go/bin:$PATH
missing=
for pair in bwrap:bubblewrap zsh:zsh git:git curl:curl make:make cc:gcc go:golang-go; do
	command -v "${pair%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
[ -e /usr/include/stdio.h ] || ! command -v apt-get >/dev/null || missing="$missing libc6-dev"
# shellcheck disable=SC2086 # a list of words
[ -z "$missing" ] || install_packages $missing

# A distribution's Go is often too old to build efr, but any Go can download a newer one as a module,
# from the user's own module proxy and checked against the checksum database.
need=$(sed -n 's/^go //p' go.mod)
have=$(cd / && GOTOOLCHAIN=local go env GOVERSION | sed 's/^go//')
if [ "$(printf '%s\n' "$need" "$have" | sort -V | head -n 1)" != "$need" ]; then
	toolchain=golang.org/toolchain@v0.0.1-go1.26.8.linux-$(cd / && go env GOARCH)
	echo "setup: Go $have is older than $need; downloading $toolchain into .tools/go"
	from=$(cd / && go mod download -json "$toolchain" | sed -n 's/^[[:space:]]*"Dir": "\(.*\)",$/\1/p')
	if [ -z "$from" ]; then
		echo "setup: the download failed; install Go $need or newer, then run this again" >&2
		exit 1
	fi
	rm -rf .tools/go
	mkdir -p .tools
	cp -r "$from" .tools/go
	# A module keeps no modes, and can hold no go.mod but its own.
	chmod -R u+w .tools/go
	chmod -R +x .tools/go/bin .tools/go/pkg/tool
	find .tools/go -name _go.mod -execdir cp _go.mod go.mod ';'
fi

exec make "$@"
