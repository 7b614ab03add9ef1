package redact

import (
	"fmt"
	"strings"
	"testing"
)

const assignedKey = "a1b2c3d4e5f6g7"

func TestAValueThatIsAssignedToASecretNameIsHidden(t *testing.T) {
	for _, form := range []string{
		"API_TOKEN=%s", "export DB_PASSWORD='%s'", `{"apiKey": "%s"}`, `{\"client_secret\":\"%s\"}`, "  auth-token: %s\r\n",
		"docker run --env=SERVICE_TOKEN=%s x", "Authorization: Bearer %s", `config["secret"] = "%s"`, "https://example.org/?a=1&token=%s",
	} {
		if got, _ := Keys(fmt.Sprintf(form, assignedKey)); strings.Contains(got, assignedKey) {
			t.Errorf("%s reads as %s", form, got)
		}
	}
	for _, text := range []string{
		"commit: " + assignedKey, "token = read_token_from_v2file(path)", "PASSWORD=short1", "SECRET_NAME=production-database",
		"publicKey: " + assignedKey, "API_TOKEN=efr-stand-in-0123456789abcdef0123", "TOKEN_FILE=/run/" + assignedKey,
	} {
		if got, _ := Keys(text); got != text {
			t.Errorf("%s reads as %s", text, got)
		}
	}
}

func FuzzAnAssignedKeyIsHidden(f *testing.F) {
	f.Add("a=b:c", "==")
	f.Fuzz(func(t *testing.T, before, after string) {
		if got, _ := Keys(before + "\n; API_TOKEN=" + assignedKey + " " + after); strings.Contains(got, "API_TOKEN="+assignedKey) {
			t.Errorf("it reads as %q", got)
		}
	})
}
