#!/bin/sh
# Lays efr out below DESTDIR/PREFIX. make install, the archives and the .deb all take this one layout.
#
#   install.sh PROGRAMS SHARE DESTDIR PREFIX
set -eu
umask 022
programs=$1 share=$2 prefix=$4 root=$3$4

case $prefix in
/*) ;;
*) echo "PREFIX is '$prefix'; give an absolute path, such as PREFIX=\$HOME/.local" >&2 && exit 2 ;;
esac

# Debian's zsh and systemd keep the files of packages apart from those of the administrator.
zsh=share/zsh/site-functions units=share/systemd/user
if [ "$prefix" = /usr ]; then
	zsh=share/zsh/vendor-completions units=lib/systemd/user
fi

install -D -m 755 -t "$root/bin" "$programs/efr" "$programs/efrd" "$programs/efr-sandbox"
install -D -m 644 "$share/efr.bash" "$root/share/bash-completion/completions/efr"
install -D -m 644 "$share/efr.zsh" "$root/$zsh/_efr"
install -D -m 644 "$share/efr.fish" "$root/share/fish/vendor_completions.d/efr.fish"
install -D -m 644 -t "$root/share/efr" shell/zsh/efr.plugin.zsh shell/zsh/efr.zsh
install -D -m 644 -t "$root/share/man/man1" "$share"/man/*
install -D -m 644 -t "$root/share/doc/efr" README.md
install -D -m 644 -t "$root/share/doc/efr/docs" docs/*.md
mkdir -p "$root/$units"
sed "s|@PREFIX@|$prefix|" packaging/efrd.service >"$root/$units/efrd.service"
