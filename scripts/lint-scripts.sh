#!/usr/bin/env bash
# Lints the shell and JavaScript files, and checks the types of JavaScript source.
# It needs shellcheck, zsh, fish and npm.
set -euo pipefail
cd "$(dirname "$0")/.."

# These were written before the checks, and do not pass them.
exempt=(
	':!internal/shell/driver.'{sh,zsh} ':!scripts/demo.sh' ':!scripts/guest-power-cut.sh'
	':!e2e/testdata/mcp-client/client.mjs' ':!internal/remote/page/'{app,changes,client,question,text,transcript}.js
)

# list PATTERN... prints the names of the files to check, each ended by a zero byte.
list() { git ls-files -z --cached --others --exclude-standard -- "$@" "${exempt[@]}"; }

list '*.sh' '*.bash' .ci/run | xargs -0 shellcheck
list '*.zsh' | xargs -0 -n 1 zsh -n
list '*.fish' | xargs -0 -n 1 fish --no-execute

tools=$PWD/.tools/js
releases=(eslint@10.17.0 @eslint/js@10.0.1 globals@17.15.1 typescript@7.1.2)
if [ "$(cat "$tools/releases" 2>/dev/null)" != "${releases[*]}" ]; then
	npm install --prefix "$tools" --no-audit --no-fund --ignore-scripts --silent "${releases[@]}"
	echo "${releases[*]}" >"$tools/releases"
fi
export PATH=$tools/node_modules/.bin:$PATH NODE_PATH=$tools/node_modules

list '*.js' '*.mjs' '*.cjs' | xargs -0 eslint --config scripts/eslint.config.cjs

# tsc reports only on the files that ask for it, so the exempt ones that they import are left alone.
while IFS= read -r -d '' file; do
	grep -q '^// @ts-check' "$file" || { echo "$file: add the line // @ts-check at its top" >&2; exit 1; }
done < <(list 'internal/*.js')
tsc --project scripts/tsconfig.json
