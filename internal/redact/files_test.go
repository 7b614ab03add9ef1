package redact

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func fileWith(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantHidden(t *testing.T, r *Redactor, hidden, shown string) {
	t.Helper()
	for value := range strings.FieldsSeq(hidden) {
		if got := r.Hide("+" + value + "\n"); !strings.HasPrefix(got, "+"+HiddenMark) || !strings.HasSuffix(got, "]\n") {
			t.Errorf("%s shows as %q", value, got)
		}
	}
	if got := r.Hide(shown); got != shown {
		t.Errorf("%q shows as %q", shown, got)
	}
}

func TestValuesOfEnvFilesAreHidden(t *testing.T) {
	text := "\ufeffTOKEN=first-value\nexport STRIPE_KEY_LIVE = \"second-value\" # note\nAPP_SECRET='third#value'\nA_PASSWORD=fourth-value # note\n" +
		"TLS_KEY=\"line-number-one\nline-number-two\"\nDATABASE_URL=postgres://app:fifth-value@db/app\nAPP_NAME=plain-name\nDB_PASSWORD=postgres\n"
	for _, text := range []string{text, strings.ReplaceAll(text, "\n", "\r\n")} {
		r, dir := NewRedactor(nil), t.TempDir()
		r.LearnEnvFiles(fileWith(t, dir, ".env", text), filepath.Join(dir, "missing"), dir)
		wantHidden(t, r, "first-value second-value third#value fourth-value line-number-one line-number-two fifth-value", "plain-name postgres note")
		r.LearnEnvFiles(fileWith(t, dir, ".env", "TOKEN=rotated-value"))
		wantHidden(t, r, "first-value rotated-value", "")
	}
}

func TestValuesOfLoginFilesAreHidden(t *testing.T) {
	dir, r := t.TempDir(), NewRedactor(nil)
	for name, text := range map[string]string{
		"credentials":      "[default]\naws_access_key_id = made-up-1\naws_secret_access_key=made/up+2\nregion = eu-central-1\n",
		"sso/cache/a.json": `{"accessToken":"made-up-3","refresh_token": "made-up-4", "token_uri": "https://login.example.org/token", "tokenType": "BearerToken"}`,
		"config":           "users:\n- name: cluster-admin\n  user:\n    client-key-data: made-up-5\n    token: made-up-6\n",
		".npmrc":           "//packages.example.org/:_authToken=made-up-7\n",
		"settings.xml":     "<server><username>somebody-else</username><password>made-up-8</password></server>",
		".netrc":           "machine api.example.org login somebody-else password made-up-9\n",
		".vault-token":     "made-up-10\n",
	} {
		fileWith(t, dir, name, text)
	}
	r.LearnLogins(dir)
	wantHidden(t, r, "made-up-1 made/up+2 made-up-3 made-up-4 made-up-5 made-up-6 made-up-7 made-up-8 made-up-9 made-up-10",
		"eu-central-1 cluster-admin somebody-else https://login.example.org/token BearerToken")
}

func TestPasswordsOfURLsAreHidden(t *testing.T) {
	r := NewRedactor(nil, []string{"DATABASE_URL=postgres://app:from-the-env@db/app"})
	for text, want := range map[string]string{
		"redis://:abc@cache:6379/0":       "redis://:[hidden by efr: password]@cache:6379/0",
		`"https://me:p@ss:w@example.org"`: `"https://me:[hidden by efr: password]@example.org"`,
		"PGPASSWORD=from-the-env":         "PGPASSWORD=[hidden by efr: DATABASE_URL]",
	} {
		if got := r.Hide(text); got != want || r.Hide(got) != got {
			t.Errorf("Hide(%q) = %q, and then %q", text, got, r.Hide(got))
		}
	}
	wantHidden(t, r, "", "http://host:80/a@b ssh://git@host:22/a http://host:80?to=a@b.org postgres://postgres:postgres@db a://u:${PW}@h a://u:$PW@h a://%s:%s@h a://u:{pw}@h a://u:***@h")
}

func TestAStreamHidesPasswordsOfURLs(t *testing.T) {
	r := NewRedactor(nil, []string{"A_TOKEN=abababab"})
	piece := rapid.SampledFrom([]string{"a://u:", "a", ":", "/", "//", "@", "abab", "@h/", " "})
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOf(piece).Draw(t, "pieces")
		var got strings.Builder
		w := r.Writer(&got)
		for _, p := range pieces {
			_, _ = io.WriteString(w, p)
		}
		if want := r.Hide(strings.Join(pieces, "")); w.Close() != nil || got.String() != want {
			t.Fatalf("got %q, want %q", got.String(), want)
		}
	})
}

func FuzzHide(f *testing.F) {
	f.Add("a://u:$@h://:@", 3)
	f.Fuzz(func(t *testing.T, text string, split int) {
		r := NewRedactor(nil)
		text += " a://user:made-up-password@host "
		split = max(split, 0) % len(text)
		var got strings.Builder
		w := r.Writer(&got)
		_, _ = io.WriteString(w, text[:split])
		_, _ = io.WriteString(w, text[split:])
		if w.Close() != nil || !strings.HasSuffix(got.String(), " a://user:[hidden by efr: password]@host ") {
			t.Errorf("got %q", got.String())
		}
	})
}
