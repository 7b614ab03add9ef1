#!/usr/bin/env bash
# Boots Debian's older kernels in qemu, and runs scripts/guest-tests.sh on each as an ordinary user.
# Usage: test-kernels.sh [SERIES...], such as 6.1. The guest has no network device. It sees this machine's
# files read-only, and has a disk of its own on /var/tmp.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PATH:/usr/sbin:/sbin
kernels=$PWD/.tools/kernels
modules=(virtio_pci virtio_blk 9p 9pnet_virtio crc32c_generic ext4 overlay unix_diag loop)

# fetch SERIES unpacks the newest kernel of a series, and packs an initramfs for it.
fetch() (
	mkdir -p "$kernels/$1" && cd "$kernels/$1"
	package=$(apt-cache search --names-only "^linux-image-${1//./\\.}\\.[0-9]+[-+][a-z0-9]+-amd64-unsigned\$" | cut -d' ' -f1 | sort -V | tail -1)
	[ -n "$package" ] || { echo "apt knows no kernel $1; this needs Debian 12's package lists (apt-get update)" >&2; exit 1; }
	rm -rf pkg root ./*.deb
	apt-get download -qq "$package" 2>/dev/null
	dpkg-deb -x ./*.deb pkg
	[ -e pkg/lib ] || ln -s usr/lib pkg/lib
	version=$(ls pkg/lib/modules)
	cp pkg/boot/vmlinuz* vmlinuz
	depmod -b pkg "$version"
	mkdir -p root/{bin,proc,sys,dev,root,"lib/modules/$version"}
	{ modprobe -a -d pkg -S "$version" --show-depends "${modules[@]}" 2>/dev/null || true; } |
		awk '$1 == "insmod" { print $2 }' | sort -u | xargs cp -t "root/lib/modules/$version"
	find root -name '*.xz' -exec xz -d {} +
	depmod -b root "$version" 2>/dev/null
	cp /bin/busybox root/bin
	cat >root/init <<-END
		#!/bin/busybox sh
		/bin/busybox --install -s /bin
		mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
		for module in ${modules[*]}; do modprobe \$module 2>/dev/null; done
		mount -t 9p -o trans=virtio,version=9p2000.L,ro,cache=loose,msize=512000 host /root
		mount /dev/vda /root/var/tmp
		for dir in tmp run; do mount -t tmpfs -o mode=1777 tmpfs /root/\$dir; done
		for dir in proc sys dev; do mount --move /\$dir /root/\$dir; done
		mkdir /root/dev/pts /root/dev/shm; mount -t devpts devpts /root/dev/pts; mount -t tmpfs tmpfs /root/dev/shm
		mount -t cgroup2 cgroup2 /root/sys/fs/cgroup
		ln -s /proc/self/fd /root/dev/fd; ln -s fd/0 /root/dev/stdin; ln -s fd/1 /root/dev/stdout; ln -s fd/2 /root/dev/stderr
		ip link set lo up
		exec switch_root /root /bin/sh /var/tmp/boot.sh
	END
	chmod +x root/init
	(cd root && find . | cpio --quiet -o -H newc) | gzip -1 >initrd.new
	rm -rf pkg root ./*.deb
	mv initrd.new initrd
)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/disk/{bin,sandbox,e2e}
go build -ldflags=-w -o "$work/disk/bin/" ./cmd/...
for package in internal/sandbox e2e; do
	go test -c -ldflags=-w -o "$work/disk/${package##*/}/test" "./$package"
	cp -r "$package/testdata" "$work/disk/${package##*/}/"
done
cc -O1 -pthread -o "$work/disk/sandbox/testdata/race" internal/sandbox/testdata/race.c
cp scripts/guest-*.sh "$work/disk/"
cat >"$work/disk/boot.sh" <<-END
	cd /var/tmp; chown -R nobody: .; chmod 1777 .
	# As systemd delegates one to each user.
	cd /sys/fs/cgroup; mkdir -p user/terminal; echo +memory +pids | tee cgroup.subtree_control user/cgroup.subtree_control >/dev/null
	chown -R nobody: user; echo \$\$ >user/terminal/cgroup.procs; cd /var/tmp
	user() { setpriv --reuid=nobody --regid=nogroup --clear-groups env -i CI=true USER=nobody LANG=C.UTF-8 PATH="/var/tmp/bin:$PATH" "\$@"; }
	(set -e; echo; echo "guest: Linux \$(uname -r)"; . ./guest-power-cut.sh; user sh guest-tests.sh) </dev/null 2>&1 | cat
	echo o >/proc/sysrq-trigger; sleep 60
END

# boot SERIES prints what the guest did.
boot() {
	mkfs.ext4 -q -d "$work/disk" "$work/$1.img" 6G >/dev/null
	timeout 1200 qemu-system-x86_64 -accel tcg -cpu max -m 2048 -nographic -no-reboot -nic none \
		-kernel "$kernels/$1/vmlinuz" -initrd "$kernels/$1/initrd" -append 'console=ttyS0 quiet panic=-1' \
		-drive "file=$work/$1.img,if=virtio,format=raw,cache=unsafe" \
		-virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap </dev/null
}

(($#)) || set -- 6.1 6.12
for series; do
	[ -e "$kernels/$series/initrd" ] || fetch "$series"
done
for series; do
	boot "$series" >"$work/$series.log" 2>&1 &
done
wait
failed=0
for series; do
	tr -d '\r' <"$work/$series.log" | sed -n '/guest: /,$p'
	grep -q "^guest: all passed on $series\\." "$work/$series.log" || { echo "FAILED on Linux $series" >&2; failed=1; }
done
exit $failed
