package rules

import (
	"strings"
	"testing"
)

func TestCommandsThatMintALoginAreKnownByTheirWords(t *testing.T) {
	for line, want := range map[string]bool{
		"sts get-session-token": true, "--profile delete-me sts assume-role --role-arn x": true, "ecr get-login-password": true,
		"iam create-access-key": true, "configure get aws_secret_access_key": true, "secretsmanager get-secret-value": true,
		"create token default": true, "get secret/db -o yaml": true, "get pods,secrets": true, "auth:token": true,
		"ad sp create-for-rbac": true, "iam service-accounts keys create k.json": true, "ssm get-parameter --with-decryption": true,
		"s3 ls": false, "sts get-caller-identity": false, "s3 cp keys/token.txt s3://b/": false, "ec2 describe-key-pairs": false,
		"s3api head-object --key a": false, "get pods": false,
	} {
		if got := mintsLogin(strings.Fields(line)); got != want {
			t.Errorf("mintsLogin(%q) = %v", line, got)
		}
	}
}
