#!/bin/sh
# Runs a command in a new home with a daemon of its own, and removes both afterwards.
# Usage: scripts/throwaway.sh BIN_DIR COMMAND...
set -eu
PATH=$(cd "$1" && pwd):$PATH
shift
HOME=$(mktemp -d /var/tmp/efr-demo-XXXXXX)
EFR_TERMINAL=throwaway
export PATH HOME EFR_TERMINAL
unset MAKEFLAGS MAKELEVEL EFR_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_CACHE_HOME XDG_RUNTIME_DIR
trap 'efr daemon stop >/dev/null 2>&1; chmod -R u+rwX "$HOME"; rm -rf "$HOME"' EXIT
trap 'exit 130' INT TERM
cd "$HOME"
# Else go starts a process that may still write here when the home is removed.
mkdir -p .config/go/telemetry && echo off >.config/go/telemetry/mode
"$@"
