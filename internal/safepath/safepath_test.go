package safepath_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/safepath"
)

// tree makes a folder with a file, a FIFO and links, and returns its resolved path.
func tree(t *testing.T) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err = errors.Join(err,
		os.MkdirAll(root+"/a/b", 0o700), os.WriteFile(root+"/a/file", []byte("text"), 0o600), unix.Mkfifo(root+"/fifo", 0o600),
		os.Symlink("a/b", root+"/down"), os.Symlink(root+"/a/file", root+"/link"), os.Symlink("a/new", root+"/broken"), os.Symlink("loop", root+"/loop"),
	); err != nil {
		t.Fatal(err)
	}
	return root
}

func TestResolveFollowsLinksAsTheKernelDoes(t *testing.T) {
	root := tree(t)
	for path, want := range map[string]string{
		"/down/../file": "/a/file", "/link": "/a/file", "/broken": "/a/new", "/down/x/y": "/a/b/x/y", "/a//./b/": "/a/b", "/loop": "/loop",
	} {
		if got := safepath.Resolve(root + path); got != root+want {
			t.Errorf("%s leads to %s, want %s", path, got, root+want)
		}
	}
	if got := safepath.Resolve("/proc/self/cwd/x"); !strings.HasPrefix(got, "/proc/self/") {
		t.Errorf("a link of a process was followed as this one sees it, to %s", got)
	}
}

func TestReadTakesOnlyASmallRegularFile(t *testing.T) {
	root := tree(t)
	for path, want := range map[string]error{
		root + "/a": safepath.ErrFolder, root + "/fifo": safepath.ErrSpecial, "/dev/zero": safepath.ErrSpecial, root + "/broken": fs.ErrNotExist, root + "/link": nil,
	} {
		if text, err := safepath.Read(path, 4); !errors.Is(err, want) || (text == "text") != (want == nil) {
			t.Errorf("%s reads as %q, %v; want %v", path, text, err, want)
		}
	}
	if text, err := safepath.Read(root+"/link", 3); text != "" || !errors.Is(err, safepath.ErrTooLarge) {
		t.Errorf("past the limit: %q, %v", text, err)
	}
	if text, err := safepath.ReadNoLink(root+"/link", 4); text != "" || !errors.Is(err, safepath.ErrLink) {
		t.Errorf("through a link: %q, %v", text, err)
	}
}

func TestPinDirFollowsNoLink(t *testing.T) {
	root := tree(t)
	for _, start := range []string{root, root + strings.Repeat("/.", unix.PathMax)} { // the long one is walked step by step
		for path, want := range map[string]error{"/a/b": nil, "/down": safepath.ErrLink, "/down/..": safepath.ErrLink, "/a/file": unix.ENOTDIR} {
			fd, err := safepath.PinDir(start + path)
			if !errors.Is(err, want) {
				t.Errorf("%s, after %d bytes: %v, want %v", path, len(start), err, want)
			}
			_ = unix.Close(fd)
		}
	}
}
