package cmdline

import (
	"cmp"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
)

func forge(in *invocation) {
	isGh := in.command.Program == "gh"
	if isGh {
		in.ghRunsGit()
	}
	switch method := in.apiMethod(); {
	case in.is("api graphql") && isGh:
		in.ghMutates()
	case in.is("api") && method == "DELETE":
		in.does(rules.RemoteDelete)
	case in.is("api") && sends(method):
		in.does(rules.Upload)
	case in.is("extension|ext|alias"):
		in.runsUnread("it runs or sets up other code")
	case in.is("auth status") && isGh && !in.has("--hostname"):
		for _, host := range slices.Sorted(maps.Keys(in.Machine.Forges())) {
			in.useLogin(rules.Login, &rules.LoginUse{Kind: rules.Forge, Program: "gh", Host: host}, true)
		}
	}
}

func (in *invocation) apiMethod() string {
	if in.has("-f", "-F", "--input") {
		return cmp.Or(strings.ToUpper(in.last("-X")), "POST")
	}
	return cmp.Or(strings.ToUpper(in.last("-X")), "GET")
}

// ghMutates reads the query of gh api graphql. One that cannot be read may be any mutation that deletes nothing.
func (in *invocation) ghMutates() {
	names := []string{anyName}
	for _, field := range slices.Concat(in.values("-f"), in.values("-F")) {
		if query, isQuery := strings.CutPrefix(field, "query="); isQuery && !in.has("--input") {
			names = mutationsIn(query)
		}
	}
	for _, name := range names {
		use, kind := in.forge(), rules.Upload
		use.Write, use.Method, use.Endpoint, use.Deletes = true, rules.Mutation, name, strings.HasPrefix(name, "delete")
		if use.Deletes {
			kind = rules.RemoteDelete
		}
		in.add(rules.Effect{Kind: kind, Part: in.part, Command: in.command, Login: &use})
	}
}

func mutationsIn(query string) (names []string) {
	const maxTokens = 10_000
	document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: query}, maxTokens)
	if err != nil || !known(query) {
		if strings.HasPrefix(strings.TrimSpace(query), "query") || strings.HasPrefix(strings.TrimSpace(query), "{") {
			return nil // the loan refuses it if it turns out to write
		}
		return []string{anyName}
	}
	for _, operation := range document.Operations {
		for _, selection := range operation.SelectionSet {
			if field, isField := selection.(*ast.Field); isField && operation.Operation != ast.Query {
				names = append(names, field.Name)
			}
		}
	}
	return names
}

// ghOptions are the options that change what a command may write, by the name that rules has for each.
var ghOptions = []struct{ name, forms string }{
	{"--delete-branch", "pr merge|close -d|--delete-branch"},
	{rules.Approves, "pr review -a|--approve"},
	{rules.MakesPublic, "repo edit --visibility; repo create --public; gist create -p|--public"},
	{"--edit-last", "* comment --edit-last"},
	{"--clobber", "release upload --clobber"},
	{"--cleanup-tag", "release delete --cleanup-tag"},
	{"--force", "repo sync --force"},
	{"--org", "secret|variable * -o|--org"},
	{"--user", "secret * -u|--user"},
	{"--env", "variable * -e|--env"},
}

// forge is the use of gh's login, at the host and repository that gh would pick.
func (in *invocation) forge() rules.LoginUse {
	command := in.operand(0) + " " + in.operand(1)
	use := rules.LoginUse{Kind: rules.Forge, Program: "gh", Args: []string{command}}
	in.findForgeRepository(&use)
	if in.is("api") {
		owner, name, _ := strings.Cut(cmp.Or(use.Repository, anyName+"/"+anyName), "/")
		endpoint, _, _ := strings.Cut(in.operand(1), "?")
		if _, rest, isAddress := strings.Cut(endpoint, "://"); isAddress {
			_, endpoint, _ = strings.Cut(rest, "/")
		}
		filled := strings.NewReplacer("{owner}", owner, ":owner", owner, "{repo}", name, ":repo", name, "{branch}", anyName, ":branch", anyName)
		use.Method, use.Endpoint = in.apiMethod(), strings.TrimPrefix(strings.Trim(filled.Replace(endpoint), "/"), "api/v3/")
	}
	if in.is("api|gist|ssh-key|gpg-key|project; repo create") || !known(use.Repository) {
		use.Repository = ""
	}
	for _, option := range ghOptions {
		if in.is(option.forms) {
			use.Args = append(use.Args, option.name)
		}
	}
	if rules.ForgeWrites(command) {
		if use.Subjects = in.forgeSubjects(use.Repository); slices.ContainsFunc(use.Subjects, func(s string) bool { return !known(s) }) {
			use.Subjects = nil
		}
	}
	return use
}

func (in *invocation) findForgeRepository(use *rules.LoginUse) {
	variable := func(name string) string {
		words, _ := in.variable(&in.at, name)
		return strings.Join(words, "")
	}
	named := cmp.Or(in.last("-R"), variable("GH_REPO"))
	if address, err := url.Parse(in.operand(2)); err == nil && address.Host != "" && in.is("pr|issue|repo") {
		named = address.Host + "/" + strings.Join(strings.SplitN(strings.Trim(address.Path, "/")+"//", "/", 3)[:2], "/")
	} else if in.is("repo fork|delete|edit|archive|unarchive|sync *") {
		named = in.operand(2)
	}
	forges := in.Machine.Forges()
	use.Host = cmp.Or(in.last("--hostname"), variable("GH_HOST"))
	switch parts := strings.Split(strings.TrimSuffix(named, ".git"), "/"); {
	case len(parts) >= 3:
		use.Host, use.Repository = parts[len(parts)-3], strings.Join(parts[len(parts)-2:], "/")
	case named != "":
		use.Repository = strings.Join(parts, "/")
	case !in.has("--hostname"):
		in.findForgeRemote(use, forges)
	}
	if hosts := slices.Collect(maps.Keys(forges)); use.Host == "" && len(hosts) == 1 {
		use.Host = hosts[0]
	}
	use.Host = strings.ToLower(cmp.Or(use.Host, gitrepo.GitHub))
}

func (in *invocation) findForgeRemote(use *rules.LoginUse, forges map[string]string) {
	repo := in.repository()
	// This is gh's own order, in which a fork's pull request goes to its upstream.
	for _, remote := range slices.Concat(repo.Config.Subsections("remote", "gh-resolved"), []string{"upstream", "github", "origin"}, repo.Config.Remotes()) {
		host, repository := in.forgeOf(remote)
		if _, isForge := forges[host]; isForge || host == gitrepo.GitHub || (host != "" && host == use.Host) {
			use.Host, use.Repository = host, repository
			use.Remote, use.AgentSetRemote = remote, in.setByAgent(repo, remote)
			if chosen := repo.Config.Get("remote." + remote + ".gh-resolved"); strings.Count(chosen, "/") == 1 {
				use.Repository = chosen
			}
			return
		}
	}
}

// forgeOf returns the host and the "owner/name" of a remote. Like gh, it looks behind an alias of the user's ssh config.
func (in *invocation) forgeOf(remote string) (host, repository string) {
	address := gitrepo.ParseAddress(in.repository().Config.FetchAddress(remote))
	host = strings.ToLower(address.Host)
	if _, isForge := in.Machine.Forges()[host]; address.Transport == gitrepo.SSH && !isForge && host != gitrepo.GitHub {
		host = strings.Replace(in.Machine.SSHTarget("", address.Host, "").Host, "ssh."+gitrepo.GitHub, gitrepo.GitHub, 1)
	}
	return host, strings.TrimSuffix(strings.Trim(address.Path, "/"), ".git")
}

// forgeSubjects lists the names by which the one thing that the command changes may be known. Nil stands for any.
func (in *invocation) forgeSubjects(repository string) []string {
	switch {
	case in.is("project; repo create"):
		return nil
	case in.is("repo"):
		return []string{rules.TheRepository}
	case in.is("pr|issue|release create"):
		return []string{rules.TheRepository, rules.TheNewOne}
	}
	words := in.operandsFrom(2)
	if in.is("pr merge") { // there -m takes no value, so it has swallowed the next word
		words = slices.Concat(words, slices.DeleteFunc(in.values("-m"), func(word string) bool { return word == "" || word[0] == '-' }))
	}
	var subjects []string
	for i, word := range words {
		if i > 0 && !slices.Contains(in.doubtful, i+1) && !in.is("issue edit") {
			break // only the first word that is surely an operand names it
		}
		subjects = append(subjects, in.spellingsOfSubject(word, repository)...)
	}
	isNumber := func(word string) bool { return strings.Trim(word, "0123456789") == "" }
	if mayNameNone := len(words) == 0 || slices.Contains(in.doubtful, 2); in.is("pr") && mayNameNone && !slices.ContainsFunc(subjects, isNumber) {
		subjects = append(subjects, in.pullRequestOfBranch()...)
	}
	return subjects
}

func (in *invocation) spellingsOfSubject(word, repository string) []string {
	if _, rest, isAddress := strings.Cut(word, "://"); isAddress && in.is("pr|issue") {
		word = strings.SplitN(rest+"/////", "/", 6)[4]
		word, _, _ = strings.Cut(word, "#")
	} else if isAddress {
		word = path.Base(word)
	}
	if number, err := strconv.Atoi(strings.TrimPrefix(word, "#")); err == nil {
		return []string{strconv.Itoa(number), word}
	}
	if !in.is("pr") {
		return []string{word}
	}
	owner, _, _ := strings.Cut(repository, "/")
	return []string{rules.HeadBranch + strings.TrimPrefix(word, owner+":")}
}

// pullRequestOfBranch names the pull request that gh takes when it is given none.
func (in *invocation) pullRequestOfBranch() []string {
	repo := in.repository()
	if repo.Branch == "" {
		return []string{anyName}
	}
	upstream := repo.Config.Get("branch." + repo.Branch + ".merge")
	if number, isPull := strings.CutPrefix(upstream, "refs/pull/"); isPull {
		return []string{path.Dir(number)}
	}
	names := []string{repo.Branch}
	if tracked, isBranch := strings.CutPrefix(upstream, branches); isBranch && tracked != repo.Branch {
		names = append(names, tracked)
	}
	var subjects []string
	for _, name := range names {
		subjects = append(subjects, rules.HeadBranch+name)
		for _, remote := range []string{repo.Config.FetchRemote(repo.Branch), repo.Config.PushRemote(repo.Branch)} {
			_, fork := in.forgeOf(remote)
			subjects = append(subjects, rules.HeadBranch+path.Dir(fork)+":"+name)
		}
	}
	return slices.Compact(subjects)
}

// ghRunsGit reads the fetch and the checkout that gh has git make.
func (in *invocation) ghRunsGit() {
	switch {
	case in.is("pr checkout; pr merge|close -d|--delete-branch"):
		gitChanges(in)
		in.command.Checkout = true
		in.gitFetches(in.forge().Remote)
	case in.is("repo clone *"):
		host := in.forge().Host
		address := "https://" + host + "/"
		if in.Machine.Forges()[host] == "ssh" {
			address = "git@" + host + ":"
		}
		dir := cmp.Or(in.operand(3), path.Base(in.operand(2)))
		in.gitClones(address+"any", true, dir)
		in.touch(fills, dir)
		in.command.Checkout = true
	}
}
