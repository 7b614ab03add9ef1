#!/usr/bin/env bash
# Runs every test, and prints the share of statements that each package had run, in the tests' own
# processes or in efr and efrd. For the packages that decide, it lists the lines that no test reached.
set -euo pipefail
cd "$(dirname "$0")/.."
counts=$(mktemp -d /var/tmp/efr-cover-XXXXXX)
trap 'rm -rf "$counts"' EXIT
chmod 777 "$counts" # under root, many tests run as nobody
profile=.tools/cover.txt

mkdir -p .tools
go test -count=1 -timeout 40m -cover -coverpkg=./internal/... ./internal/... -args -test.gocoverdir="$counts" | grep -v "^\s.*coverage:"
EFR_TEST_COVER=1 GOCOVERDIR=$counts go test -count=1 -timeout 40m ./e2e ./api/...
go tool covdata textfmt -i "$counts" -o "$profile"
go tool covdata percent -i "$counts" | sed "s|^\s*$(go list -m)/||"
echo "Not reached:"
sed -nE 's#.*/(internal/(rules|gate|sandbox/plan)/[a-z]+\.go:[0-9]+)\..* 0$#  \1#p' "$profile"
echo "To see each line: go tool cover -html=$profile"
