package login

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/efr-dev/efr/internal/proxy/protocol"
	"github.com/efr-dev/efr/internal/rules"
)

// asGit says what a request to the forge would do: "read", "write", or nothing if it is none of git's.
func asGit(method, target, body string) string {
	req, err := http.NewRequest(method, "https://forge.test/"+target, strings.NewReader(body))
	if err != nil {
		return ""
	}
	var asked rules.LoginUse
	_, service, isGit := splitGitPath(req)
	switch {
	case !isGit || readGitRequest(req, service, &asked) != nil:
		return ""
	case asked.Write:
		return "write"
	}
	return "read"
}

var gitRequests = []struct{ method, target, body, want string }{
	{"GET", "a.git/info/refs?service=git-upload-pack", "", "read"},
	{"POST", "a.git/git-upload-pack", "0014command=ls-refs\n0000", "read"},
	{"POST", "a.git/info/lfs/objects/batch", `{"operation":"download"}`, "read"},
	{"GET", "a.git/info/lfs/locks?limit=1", "", "read"},
	{"GET", "a.git/info/refs?service=git-receive-pack", "", "write"},
	{"POST", "a.git/git-receive-pack", "0000", "write"},
	{"POST", "a.git/info/lfs/objects/batch", `{"operation":"upload"}`, "write"},
	{"POST", "a.git/info/lfs/locks/1/unlock", "{}", "write"},
	{"DELETE", "a.git/info/lfs/objects/batch", `{"operation":"download"}`, ""},
	{"POST", "a.git/info/lfs/objects/batch", `{"operation":"upload","operation":"download"}`, ""},
	{"GET", "a.git/info/refs?service=git-upload-pack&service=git-receive-pack", "", ""},
	{"POST", "a.git/../b.git/git-upload-pack", "0000", ""},
	{"POST", "a.git%2Fgit-upload-pack", "0000", ""},
}

func TestARequestOfGitsIsAReadOrAWrite(t *testing.T) {
	for _, c := range gitRequests {
		if got := asGit(c.method, c.target, c.body); got != c.want {
			t.Errorf("%s %s with %q is %q, want %q", c.method, c.target, c.body, got, c.want)
		}
	}
}

// FuzzGitRequest checks that what passes for a read is a GET with no body, a fetch or a download.
func FuzzGitRequest(f *testing.F) {
	for _, c := range gitRequests {
		f.Add(c.method, c.target, c.body)
	}
	f.Fuzz(func(t *testing.T, method, target, body string) {
		isGet := (method == http.MethodGet || method == "") && body == ""
		isPostedRead := method == http.MethodPost && (protocol.IsFetch([]byte(body)) || protocol.IsLFSDownload([]byte(body)))
		if asGit(method, target, body) == "read" && !isGet && !isPostedRead {
			t.Errorf("%s %s with %q is a read", method, target, body)
		}
	})
}

const cookieFile = "forge.test\tFALSE\t/\tTRUE\t0\ta\t1\r\n#HttpOnly_.forge.test\tTRUE\t/team\tFALSE\t0\tb\t2\nforge.test\tFALSE\t/\tFALSE\t1\texpired\t3\n"

func TestACookieGoesOnlyWhereItsFileSays(t *testing.T) {
	for address, want := range map[string]string{
		"https://forge.test/team/a.git": "a=1; b=2", "https://forge.test/a.git": "a=1", "http://forge.test/team/a.git": "b=2",
		"https://git.forge.test/team/a.git": "b=2", "https://notforge.test/team/a.git": "",
	} {
		to, _ := url.Parse(address)
		if got := cookiesFor(cookieFile, to); got != want {
			t.Errorf("%s gets %q, want %q", address, got, want)
		}
	}
}

// FuzzCookies checks that a file gives no cookie to a host that it does not name.
func FuzzCookies(f *testing.F) {
	f.Add(cookieFile)
	f.Fuzz(func(t *testing.T, file string) {
		got := cookiesFor(file, &url.URL{Scheme: "https", Host: "elsewhere", Path: "/"})
		if got != "" && !strings.Contains(strings.ToLower(file), "elsewhere") {
			t.Errorf("%q gives %q", file, got)
		}
	})
}
