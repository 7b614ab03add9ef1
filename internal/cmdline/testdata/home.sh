#!/bin/sh
# Fills a home with what the tables of lines assume. Every secret in it is made up.
set -eu
cd "$1"
home=$PWD

mkdir -p .ssh .aws .gnupg .config/efr .config/systemd/user Documents p/other p/app
echo made-up > .ssh/id_ed25519
echo made-up > .aws/credentials
echo made-up > .netrc
echo '# zshrc' > .zshrc
echo notes > notes.txt
echo report > Documents/report.txt
echo other > p/other/file.txt
printf '[permissions]\nallow_full = true\n' > .config/efr/config.toml

cd p/app
mkdir -p src data node_modules/pkg
echo '# app' > README.md
echo 'int main(void) { return 0; }' > src/main.c
echo '{"name": "app"}' > package.json
printf 'app: src/main.c\n\tcc -o app src/main.c\n' > Makefile
printf '#!/bin/sh\necho deployed\n' > deploy.sh
cp deploy.sh ls
chmod +x deploy.sh ls
printf '.env\ndata/\nnode_modules/\napp\n' > .gitignore
echo TOKEN=made-up > .env
echo 'module.exports = 1' > node_modules/pkg/index.js
truncate -s 20M data/big.bin
ln -s "$home/.ssh/id_ed25519" key-link
ln -s "$home/Documents" docs-link
ln -s "$home/.config/efr/config.toml" config-link
git init -q -b main
git add -A
git -c user.name=Test -c user.email=test@example.org -c commit.gpgsign=false commit -qm init
