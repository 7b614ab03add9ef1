package gitrepo

import (
	"slices"
	"strings"
	"testing"
)

func configOf(overrides string) (config Config) {
	for text := range strings.FieldsSeq(overrides) {
		config = append(config, ParseOverride(text))
	}
	return config
}

func TestAddressesAreReadAsGitDoes(t *testing.T) {
	for text, want := range map[string]Address{
		"git@example.org:a/b.git":        {Transport: SSH, User: "git", Host: "example.org", Path: "a/b.git"},
		"ssh://me@example.org:2222/a":    {Transport: SSH, User: "me", Host: "example.org", Path: "/a"},
		"[::1]:a":                        {Transport: SSH, Host: "::1", Path: "a"},
		"https://me:pw@example.org/a/b":  {Transport: HTTP, User: "me", Host: "example.org", Path: "/a/b"},
		"./with:colon":                   {Transport: Local, Path: "./with:colon"},
		"ext::sh -c evil":                {Transport: Helper},
		"unheard-of://example.org/a.git": {Transport: Helper},
	} {
		got := ParseAddress(text)
		isSame := got.User == want.User && got.Host == want.Host && got.Path == want.Path
		if got.Transport != want.Transport || (want.Transport != Helper && !isSame) || strings.Contains(got.URL, ":pw") {
			t.Errorf("%s is %+v, want %+v", text, got, want)
		}
	}
}

func TestWhereAPushGoes(t *testing.T) {
	const origin = "remote.origin.url=https://a.example/x "
	for overrides, want := range map[string]string{
		origin: "https://a.example/x",
		origin + "remote.origin.pushurl=b:x remote.origin.pushurl=c:x":                       "b:x c:x",
		origin + "url.b:.insteadOf=https:// url.c:.insteadOf=https://a.example/":             "c:x",
		origin + "url.b:.pushInsteadOf=https://a.example/":                                   "b:x",
		origin + "remote.fork.url=b:x remote.pushDefault=fork":                               "b:x",
		origin + "remote.fork.url=b:x remote.pushDefault=fork branch.main.pushRemote=c:mine": "c:mine",
	} {
		config := configOf(overrides)
		if got := config.PushAddresses(config.PushRemote("main")); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("with %s it goes to %q, want %s", overrides, got, want)
		}
	}
}

func TestOnlyKnownSettingsAreHarmless(t *testing.T) {
	for want, overrides := range map[bool]string{
		true:  "user.name=me Remote.origin.URL=https://example.org/a branch.a.b.merge=refs/heads/a core.pager=cat color.ui",
		false: "core.pager=less core.fsmonitor=./x core.hooksPath=h include.path=x alias.a=b filter.a.clean=x remote.o.url=ext::sh remote.o.url=-oProxyCommand=x submodule.a.update=!x unheard.of=1",
	} {
		for _, setting := range configOf(overrides) {
			if setting.Harmless() != want {
				t.Errorf("%s=%s is harmless: %v", setting.Key, setting.Value, !want)
			}
		}
	}
}
