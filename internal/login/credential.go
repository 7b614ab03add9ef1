package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/proxy"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/shellquote"
	"github.com/efr-dev/efr/internal/spawn"
)

// credential asks the helpers of a config. They run away from every repository, so git is handed the settings.
func (l *Loan) credential(ctx context.Context, use rules.LoginUse, config gitrepo.Config) (string, error) {
	settings := gitrepo.Config{{Key: "credential.helper"}} // it clears the list that git finds by itself
	for _, s := range config {
		if strings.HasPrefix(s.Key, "credential.") && !l.namesWritableCode(s) {
			s.Value = withAbsoluteStore(s.Value, cmp.Or(use.WorkTree, l.Places.Project))
			settings = append(settings, s)
		}
	}
	// The repositories of a server share a password unless a setting tells them apart. It may have been typed.
	key, _ := strings.CutSuffix(use.URL, use.Repository)
	if slices.ContainsFunc(settings, func(s gitrepo.Setting) bool {
		return strings.HasSuffix(s.Key, ".usehttppath") || strings.Count(s.Key, "/") > 2
	}) {
		key = use.URL
	}
	return l.once(fmt.Sprint(key, settings), func() (string, error) {
		cmd, err := l.command(ctx, "git", "credential", "fill")
		if err != nil {
			return "", err
		}
		for _, s := range settings {
			cmd.Env = gitrepo.WithSetting(cmd.Env, s.Key, s.Value)
		}
		cmd.Stdin = strings.NewReader("url=" + use.URL + "\n\n")
		out, err := cmd.Output()
		if err != nil {
			return "", errors.New("git has no password for it")
		}
		fields := strings.Split(string(out), "\n")
		name, _ := rules.LookupEnv(fields, "username")
		password, _ := rules.LookupEnv(fields, "password")
		return proxy.BasicAuth(name, password), nil
	})
}

// namesWritableCode reports whether a helper is a program that a call can write, which must not run outside.
func (l *Loan) namesWritableCode(s gitrepo.Setting) bool {
	return strings.HasSuffix(s.Key, ".helper") && !isPlainStore(s.Value) && l.mentionsWritable(s.Value)
}

// mentionsWritable reports whether a command of the user's config names a place that a call can write.
func (l *Loan) mentionsWritable(command string) bool {
	spelledOut := strings.NewReplacer("~/", l.Places.Home+"/", "$HOME", l.Places.Home, "${HOME}", l.Places.Home, "!", " ").Replace(command)
	entry := "COMMAND=" + spelledOut
	return !slices.Contains(spawn.In(l.Places).Env([]string{entry}), entry)
}

// isPlainStore reports whether a helper is git's own store with no word that a shell would run.
func isPlainStore(helper string) bool {
	return strings.HasPrefix(helper, "store ") && !strings.ContainsAny(helper, "$`;&|<>()\n")
}

// withAbsoluteStore finds a store's file from the work tree, where the user's git would look for it.
func withAbsoluteStore(helper, workTree string) string {
	words := strings.Fields(strings.Replace(helper, "--file=", "--file ", 1))
	if !isPlainStore(helper) || len(words) != 3 || words[1] != "--file" || strings.ContainsAny(words[2][:1], `/~"'`) {
		return helper
	}
	return "store --file " + shellquote.Word(filepath.Join(workTree, words[2]))
}
