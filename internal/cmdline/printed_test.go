package cmdline_test

import (
	"testing"

	"github.com/efr-dev/efr/internal/rules"
)

// These lines are only decided.
func TestALineThatFetchesASecretIsKnown(t *testing.T) {
	ctx := newContext(t)
	for want, lines := range map[bool][]string{
		true: {
			"op read op://work/db/password", "gpg -d notes.gpg", "sops -d values.yaml | head", "history", "fc -l", `echo "${DB_PASSWORD}"`,
			"kubectl get secret db -o yaml", "aws secretsmanager get-secret-value --secret-id db", "aws configure get aws_secret_access_key",
			"aws ssm get-parameter --name /db --with-decryption", "newtool token", "cat (echo ~/.netrc)", "cat $UNSET",
		},
		false: {"make test", "pytest tests/test_token.py", "grep -r token .", "git commit -m 'hide the password'", "echo $HOME", "kubectl get pods"},
	} {
		for _, line := range lines {
			if decide(ctx, rules.Cautious, line).FetchesSecret() != want {
				t.Errorf("%s: whether it fetches a secret should be %v", line, want)
			}
		}
	}
}
