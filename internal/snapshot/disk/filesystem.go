package disk

import "golang.org/x/sys/unix"

// FileSystem is how far a directory's file system can be trusted.
type FileSystem uint8

// The sorts of file system.
const (
	remoteFS FileSystem = iota // it may change with no event: NFS, FUSE, a VM's shared folder, or unknown
	LocalFS
	KernelFS // it holds no files of the user's
)

// FileSystemOf classifies the file system of a descriptor.
func FileSystemOf(dir int) FileSystem {
	const zfsMagic = 0x2fc12fc1
	var fs unix.Statfs_t
	if unix.Fstatfs(dir, &fs) != nil {
		return remoteFS
	}
	switch uint32(fs.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, zfsMagic,
		unix.BCACHEFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, unix.ECRYPTFS_SUPER_MAGIC:
		return LocalFS
	case unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.DEVPTS_SUPER_MAGIC, unix.CGROUP2_SUPER_MAGIC:
		return KernelFS
	}
	return remoteFS
}

// HoldsPackages reports whether a build folder is one into which a package manager installs.
func HoldsPackages(folder string) bool {
	_, name := Split(folder)
	marker, _ := StatPath(Join(folder, "pyvenv.cfg")) // what cannot be looked at is known by its name
	return name == "node_modules" || name == "bower_components" || name == ".venv" || marker.IsFile()
}
