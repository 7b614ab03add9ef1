# Sourced by root in each guest of scripts/test-kernels.sh, where "user" runs a command as an ordinary user.
# A copy of a mounted disk is what a power cut leaves. Just after an undo it must hold the restored files.
PATH=$PATH:/usr/sbin:/sbin
at_home() { user HOME=/var/tmp/cut sh -ec "cd; $1"; }
mkdir cut
truncate -s 2G cut.img
mkfs.ext4 -q -E lazy_journal_init cut.img
mount -o loop,commit=600 cut.img cut
chown nobody: cut
at_home 'mkdir app; cd app; seq 1000 | tee deleted >changed; efr project add; sync
	efr run --mode auto -- "rm deleted; echo x >changed"; efr undo --yes'
cp --sparse=always cut.img after-cut.img
at_home 'efr daemon stop'
umount -l cut
mount -o loop after-cut.img cut
at_home 'cd app; seq 1000 | cmp - deleted; cmp deleted changed; efr undo --redo --yes; test ! -e deleted; efr daemon stop'
umount -l cut
echo "guest: an undo outlasts a power cut"
