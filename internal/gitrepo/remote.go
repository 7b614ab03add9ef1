package gitrepo

import (
	"cmp"
	"slices"
	"strings"
)

// Remotes lists the names of the remotes.
func (c Config) Remotes() []string { return c.Subsections("remote", "url") }

// HasRemote reports whether a word names a remote, and so is no address.
func (c Config) HasRemote(name string) bool {
	return c.Get("remote."+name+".url") != "" || c.Get("remote."+name+".pushurl") != ""
}

// FetchRemote returns the remote, or the address, that a branch is fetched from by default.
func (c Config) FetchRemote(branch string) string {
	if remote := c.Get("branch." + branch + ".remote"); remote != "" {
		return remote
	}
	if remotes := c.Remotes(); len(remotes) == 1 {
		return remotes[0]
	}
	return "origin"
}

// PushRemote returns the remote, or the address, that a branch is pushed to by default.
func (c Config) PushRemote(branch string) string {
	return cmp.Or(c.Get("branch."+branch+".pushremote"), c.Get("remote.pushdefault"), c.FetchRemote(branch))
}

// FetchAddress returns what git fetches from, given a remote's name or an address.
func (c Config) FetchAddress(remote string) string {
	if urls := c.All("remote." + remote + ".url"); len(urls) > 0 {
		remote = urls[0]
	}
	address, _ := c.rewrite(remote, "insteadof")
	return address
}

// PushAddresses returns all that git pushes to, given a remote's name or an address.
func (c Config) PushAddresses(remote string) []string {
	urls := c.All("remote." + remote + ".pushurl")
	if len(urls) > 0 {
		return c.rewriteAll(urls)
	}
	if urls = c.All("remote." + remote + ".url"); len(urls) == 0 {
		urls = []string{remote}
	}
	var forPush []string
	for _, url := range urls {
		if address, rewritten := c.rewrite(url, "pushinsteadof"); rewritten {
			forPush = append(forPush, address)
		}
	}
	if len(forPush) > 0 {
		return forPush
	}
	return c.rewriteAll(urls)
}

func (c Config) rewriteAll(urls []string) []string {
	addresses := slices.Clone(urls)
	for i, url := range urls {
		addresses[i], _ = c.rewrite(url, "insteadof")
	}
	return addresses
}

// rewrite applies the longest url.BASE.insteadOf, or pushInsteadOf, that an address starts with.
func (c Config) rewrite(address, by string) (result string, rewritten bool) {
	result, longest := address, -1
	for _, s := range c {
		section, base, name := splitKey(s.Key)
		if section != "url" || name != by || len(s.Value) <= longest {
			continue
		}
		if rest, matches := strings.CutPrefix(address, s.Value); matches {
			result, longest = base+rest, len(s.Value)
		}
	}
	return result, longest >= 0
}

// LeadingTo returns the settings that decide where a remote's name, or an address, leads.
func (c Config) LeadingTo(remote string) Config {
	urls := slices.Concat(c.All("remote."+remote+".url"), c.All("remote."+remote+".pushurl"), []string{remote})
	return slices.DeleteFunc(slices.Clone(c), func(s Setting) bool {
		section, subsection, _ := splitKey(s.Key)
		switch {
		case !s.setsAddress():
			return true
		case section == "url":
			return !slices.ContainsFunc(urls, func(url string) bool { return strings.HasPrefix(url, s.Value) })
		}
		return section != "remote" || subsection != remote
	})
}

// setsAddress reports whether a setting names an address or rewrites one.
func (s Setting) setsAddress() bool {
	_, _, name := splitKey(s.Key)
	return slices.Contains([]string{"url", "pushurl", "insteadof", "pushinsteadof"}, name)
}

// SubmoduleAddress makes a submodule's address whole if it starts with "./" or "../", which is
// relative to the address of the superproject.
func SubmoduleAddress(url, super string) string {
	if !strings.HasPrefix(url, "./") && !strings.HasPrefix(url, "../") {
		return url
	}
	base, separator := strings.TrimSuffix(super, "/"), "/"
	for {
		if rest, ok := strings.CutPrefix(url, "./"); ok {
			url = rest
			continue
		}
		rest, ok := strings.CutPrefix(url, "../")
		last := strings.LastIndexAny(base, "/:")
		if !ok || last < 0 {
			return base + separator + url
		}
		url, base, separator = rest, base[:last], base[last:last+1]
	}
}
