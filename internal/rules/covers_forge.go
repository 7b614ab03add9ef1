package rules

import (
	"slices"
	"strings"
)

// Subjects that no word of a command can spell.
const (
	// TheRepository is the repository itself, and TheNewOne what the command has just made.
	TheRepository = "the repository"
	TheNewOne     = "the new one"
	// HeadBranch starts the subject for the pull request of a branch.
	HeadBranch = "head branch "
)

// Mutation is the [LoginUse.Method] of a GraphQL mutation.
const Mutation = "mutation"

// Options of gh's that a request needs beside its command, since they make much more of it.
const (
	Approves    = "--approve"
	MakesPublic = "--public"
)

const (
	setsMetadata = "addLabelsToLabelable, replaceActorsForAssignable, addProjectV2ItemById"
	setsReviews  = "requestReviews, requestReviewsByLogin, POST pulls/{subject}/requested_reviewers"
	dropMetadata = "removeLabelsFromLabelable, deleteProjectV2Item"
	dropsBranch  = "DELETE git/refs/heads/{subject}"
)

// forgeWrites lists the requests by which each of gh's commands writes: a GraphQL mutation, or a method and a path.
// A path lies below the repository's unless it starts with a slash. In it "*" is any one part, and "{subject}" one
// that stands for what the command names. A row with an option adds to that of its command. A command that is
// missing here can only read.
var forgeWrites = map[string]string{
	"pr create":                "createPullRequest, updatePullRequest, " + setsMetadata + ", " + setsReviews,
	"pr edit":                  "updatePullRequest, DELETE pulls/{subject}/requested_reviewers, " + setsMetadata + ", " + dropMetadata + ", " + setsReviews,
	"pr comment":               "addComment",
	"pr comment --edit-last":   "updateIssueComment",
	"pr review":                "addPullRequestReview",
	"pr merge":                 "mergePullRequest, enablePullRequestAutoMerge, disablePullRequestAutoMerge, enqueuePullRequest",
	"pr merge --delete-branch": dropsBranch,
	"pr close":                 "closePullRequest, addComment",
	"pr close --delete-branch": dropsBranch,
	"pr reopen":                "reopenPullRequest, addComment",
	"pr ready":                 "markPullRequestReadyForReview, convertPullRequestToDraft",
	"pr update-branch":         "updatePullRequestBranch",
	"pr revert":                "revertPullRequest",
	"pr lock":                  "lockLockable",
	"pr unlock":                "unlockLockable",

	"issue create":              "createIssue, updateIssue, " + setsMetadata,
	"issue edit":                "updateIssue, " + setsMetadata + ", " + dropMetadata,
	"issue comment":             "addComment",
	"issue comment --edit-last": "updateIssueComment",
	"issue close":               "closeIssue, addComment",
	"issue reopen":              "reopenIssue, addComment",
	"issue delete":              "deleteIssue",
	"issue develop":             "createLinkedBranch",
	"issue transfer":            "transferIssue",
	"issue pin":                 "pinIssue",
	"issue unpin":               "unpinIssue",
	"issue lock":                "lockLockable",
	"issue unlock":              "unlockLockable",

	"label create": "POST labels, PATCH labels/{subject}",
	"label edit":   "PATCH labels/{subject}",
	"label delete": "DELETE labels/{subject}",

	"release create":               "POST releases, POST releases/generate-notes, POST releases/{subject}/assets, PATCH releases/{subject}, DELETE releases/{subject}",
	"release upload":               "POST releases/{subject}/assets",
	"release upload --clobber":     "DELETE releases/assets/{subject}",
	"release edit":                 "PATCH releases/{subject}",
	"release delete":               "DELETE releases/{subject}",
	"release delete --cleanup-tag": "DELETE git/refs/tags/{subject}",
	"release delete-asset":         "DELETE releases/assets/{subject}",

	"run cancel":       "POST actions/runs/{subject}/cancel, POST actions/runs/{subject}/force-cancel",
	"run rerun":        "POST actions/runs/{subject}/rerun, POST actions/runs/{subject}/rerun-failed-jobs, POST actions/jobs/{subject}/rerun",
	"run delete":       "DELETE actions/runs/{subject}",
	"workflow run":     "POST actions/workflows/{subject}/dispatches",
	"workflow enable":  "PUT actions/workflows/{subject}/enable",
	"workflow disable": "PUT actions/workflows/{subject}/disable",
	"cache delete":     "DELETE actions/caches, DELETE actions/caches/{subject}",

	"secret set":            "PUT */secrets/{subject}, PUT environments/*/secrets/{subject}",
	"secret set --org":      "PUT /orgs/*/*/secrets/{subject}",
	"secret set --user":     "PUT /user/codespaces/secrets/{subject}",
	"secret delete":         "DELETE */secrets/{subject}, DELETE environments/*/secrets/{subject}",
	"secret delete --org":   "DELETE /orgs/*/*/secrets/{subject}",
	"secret delete --user":  "DELETE /user/codespaces/secrets/{subject}",
	"variable set":          "POST actions/variables, PATCH actions/variables/{subject}",
	"variable set --env":    "POST /repositories/*/environments/*/variables, PATCH /repositories/*/environments/*/variables/{subject}",
	"variable set --org":    "POST /orgs/*/actions/variables, PATCH /orgs/*/actions/variables/{subject}",
	"variable delete":       "DELETE actions/variables/{subject}, DELETE environments/*/variables/{subject}",
	"variable delete --org": "DELETE /orgs/*/actions/variables/{subject}",

	"repo create":       "createRepository, cloneTemplateRepository, updateRepository, POST /user/repos, POST /orgs/*/repos",
	"repo fork":         "POST forks",
	"repo edit":         "PATCH ., PUT topics",
	"repo rename":       "PATCH .",
	"repo archive":      "archiveRepository",
	"repo unarchive":    "unarchiveRepository",
	"repo delete":       "DELETE .",
	"repo sync":         "POST merge-upstream",
	"repo sync --force": "PATCH git/refs/heads/*",

	"gist create":    "POST /gists",
	"gist edit":      "POST /gists/{subject}, PATCH /gists/{subject}",
	"gist rename":    "POST /gists/{subject}, PATCH /gists/{subject}",
	"gist delete":    "DELETE /gists/{subject}",
	"ssh-key add":    "POST /user/keys, POST /user/ssh_signing_keys",
	"ssh-key delete": "DELETE /user/keys/{subject}",
	"gpg-key add":    "POST /user/gpg_keys",
	"gpg-key delete": "DELETE /user/gpg_keys/*",

	"project create":       "createProjectV2",
	"project edit":         "updateProjectV2",
	"project close":        "updateProjectV2",
	"project delete":       "deleteProjectV2",
	"project item-add":     "addProjectV2ItemById",
	"project item-create":  "addProjectV2DraftIssue",
	"project item-edit":    "updateProjectV2ItemFieldValue, updateProjectV2DraftIssue, clearProjectV2ItemFieldValue",
	"project item-archive": "archiveProjectV2Item, unarchiveProjectV2Item",
}

// ForgeWrites reports whether a command of gh's, such as "pr merge", is known to write.
func ForgeWrites(command string) bool { return forgeWrites[command] != "" }

// coversForgeWrite holds a request against what the yes showed: gh's command, or that very request.
func (u LoginUse) coversForgeWrite(asked LoginUse) bool {
	if u.Method != "" {
		sameTarget := len(u.Subjects) == 0 || (u.coversRepository(asked) && u.namesOneOf(asked.Subjects))
		return u.Method == asked.Method && fills(u.Endpoint, asked.Endpoint) && sameTarget && (u.Deletes || !asked.Deletes)
	}
	if len(u.Args) == 0 || !all(asked.Args, func(option string) bool { return slices.Contains(u.Args, option) }) {
		return false
	}
	requests := strings.Split(forgeWrites[u.Args[0]], ", ")
	for _, option := range u.Args[1:] {
		requests = append(requests, strings.Split(forgeWrites[u.Args[0]+" "+option], ", ")...)
	}
	return slices.ContainsFunc(requests, func(request string) bool { return request != "" && u.coversRequest(request, asked) })
}

func (u LoginUse) coversRequest(request string, asked LoginUse) bool {
	method, pattern, isREST := strings.Cut(request, " ")
	switch {
	case !isREST:
		return asked.Method == Mutation && asked.Endpoint == request && u.coversRepository(asked) && u.namesOneOf(asked.Subjects)
	case asked.Method != method:
		return false
	case strings.HasPrefix(pattern, "/"):
		return u.coversPath(pattern[1:], asked)
	}
	return u.coversRepository(asked) && u.coversPath(strings.TrimSuffix("repos/*/*/"+pattern, "/."), asked)
}

func (u LoginUse) coversPath(pattern string, asked LoginUse) bool {
	wanted, parts := strings.Split(pattern, "/"), strings.Split(asked.Endpoint, "/")
	if strings.Contains(pattern, "git/refs/") || strings.HasSuffix(pattern, "labels/{subject}") { // these names may have slashes
		parts = strings.SplitN(asked.Endpoint, "/", len(wanted))
	}
	return slices.EqualFunc(wanted, parts, func(want, part string) bool {
		if want == "{subject}" {
			return u.namesOneOf(append([]string{part}, asked.Subjects...))
		}
		return want == "*" || want == part
	})
}

// coversRepository takes a name with no owner for that of one of the user's own, as gh does.
func (u LoginUse) coversRepository(asked LoginUse) bool {
	_, name, _ := strings.Cut(asked.Repository, "/")
	return u.Repository == "" || strings.EqualFold(u.Repository, asked.Repository) || strings.EqualFold(u.Repository, name)
}

func (u LoginUse) namesOneOf(names []string) bool {
	return len(u.Subjects) == 0 || slices.ContainsFunc(u.Subjects, func(subject string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, subject) })
	})
}
