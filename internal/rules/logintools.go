package rules

import (
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/catalog"
)

// LoginTool is the login of a program that reads it by itself, so that efr cannot lend it.
type LoginTool catalog.Login

// LoginTools holds the logins whose files a grant can open, by the name of their program.
var LoginTools = func() map[string]*LoginTool {
	tools := map[string]*LoginTool{}
	for _, tool := range catalog.Tools {
		for _, program := range tool.Programs {
			if tool.Login != nil {
				tools[program] = (*LoginTool)(tool.Login)
			}
		}
	}
	return tools
}()

// loginWords are the parts of a subcommand which say that it deals in a login or a secret, in any tool.
var loginWords = setOf(`token tokens credential credentials password passwords secret secrets key keys apikey kubeconfig
	assume federation sas rbac login configure decrypt decryption`)

// namingVerbs start the subcommands that tell or remove what there is, and show no value.
var namingVerbs = setOf("describe delete")

// mintsLogin reports whether a tool's words may have it print or make a login. It goes by what a subcommand is
// called, since the clouds have thousands, and a wrong guess costs only a question.
func mintsLogin(words []string) bool {
	for _, word := range words {
		// A value such as a path or an address is no subcommand, and neither is an option that only picks an object.
		isValue := strings.ContainsAny(word, "/.=") && !strings.HasPrefix(word, "secret")
		if isValue || word == "--key" {
			continue
		}
		parts := strings.FieldsFunc(strings.ToLower(word), func(r rune) bool { return strings.ContainsRune("-_:,/", r) })
		if len(parts) > 1 && namingVerbs[parts[0]] {
			continue
		}
		if slices.ContainsFunc(parts, func(part string) bool { return loginWords[part] }) {
			return true
		}
	}
	return false
}

var makesLogin = &reservation{name: "prints or makes a login", why: "it may print or make a login or a secret"}
