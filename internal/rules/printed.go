package rules

import (
	"regexp"
	"slices"
	"strings"
)

// ReadsSecret reports whether a call reads a secret or a masked file, or prints a login.
func (r Ruling) ReadsSecret() bool {
	return slices.ContainsFunc(r.Verdicts, func(v Verdict) bool {
		readsContents := v.Effect.Kind == Read || v.Effect.Kind == ReadTree
		return isOf(v.Rule, printsLogin, usesSecretValue) || (readsContents && isOf(v.Rule, inVault, isSecret, readsSecrets, isMasked))
	})
}

// FetchesSecret reports whether a line that succeeds is likely to print a secret without naming
// its file: one from a password manager, a cloud's store, a shell variable or the shell's history.
// Such a value has no form by which it could be hidden. A line that efr cannot follow counts too.
func (r Ruling) FetchesSecret() bool {
	return slices.ContainsFunc(r.Verdicts, func(v Verdict) bool {
		e := &v.Effect
		switch {
		case e.Kind == Unknown, e.Kind == Unparsed:
			return true
		case e.Kind != Execute || e.Command == nil:
			return false
		}
		return secretKeepers[e.Command.Program] || expandsSecret(e.Part) || asksForSecret(e.Command)
	})
}

// secretKeepers are the programs whose ordinary output is a secret, whatever their arguments say.
var secretKeepers = setOf(`op bw rbw lpass keepassxc-cli vault bao doppler infisical sops age rage gpg gpg2 ansible-vault
	history fc atuin`)

var (
	variableUse = regexp.MustCompile(`\$\{?(\w+)`)
	// nameWord matches an argument that may be a subcommand or the name of a value, unlike a path or a sentence.
	nameWord = regexp.MustCompile(`^[\w-]+$`)
)

func expandsSecret(command string) bool {
	return slices.ContainsFunc(variableUse.FindAllStringSubmatch(command, -1), func(use []string) bool { return SecretVariable(use[1]) })
}

// asksForSecret reports whether a command names a secret as what to get, as "kubectl get secret" does.
// One that only reads files, such as grep, takes the word as text to look for.
func asksForSecret(c *Command) bool {
	return !c.ReadOnly && slices.ContainsFunc(c.Args, func(word string) bool {
		return nameWord.MatchString(word) && (SecretVariable(strings.ReplaceAll(word, "-", "_")) || strings.Contains(word, "decrypt"))
	})
}
