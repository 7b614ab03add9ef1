package gate

import (
	"os"
	"path/filepath"
	"slices"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/store"
)

// registrable returns the directory that, as a project, would spare a call's questions about its writes:
// the one that the user is in, or else a folder that the turn makes. It is "" if there is none.
func (t *Turn) registrable(call decidedCall) string {
	places := call.scope.Policy.Places
	here := safepath.Resolve(t.Started.Dir)
	// The turn's project may be one that an earlier answer has registered, elsewhere.
	if rules.Within(here, places.Project) {
		return ""
	}
	if repo, found := gitrepo.Holding(here); found && !places.GuardsFolder(repo.WorkTree) {
		here = repo.WorkTree
	}
	for _, v := range call.ruling.Verdicts {
		if v.Decision > rules.Review || !v.Effect.Writes() || rules.Within(v.Effect.Path, places.Project) {
			continue
		}
		for _, dir := range []string{here, t.newFolderOf(v.Effect)} {
			if rules.Within(v.Effect.Path, dir) && places.MayRegister(dir) {
				return dir
			}
		}
	}
	return ""
}

// newFolderOf returns the outermost folder on the way to a write that the turn has made or is about to, or "".
func (t *Turn) newFolderOf(e rules.Effect) (outermost string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	dir := e.Path
	if !e.Folder {
		dir = filepath.Dir(dir)
	}
	for ; filepath.IsAbs(dir) && dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); err != nil || t.newFolders[dir] {
			outermost, t.newFolders[dir] = dir, true
		}
	}
	return outermost
}

// register makes a directory the project of the rest of the turn. The call may only just have made it.
func (t *Turn) register(actor *Actor, dir string) {
	t.Settings.approved(func() {
		root, _, err := config.AddProject(t.Paths, dir)
		if err != nil {
			t.Stage(actor, Notice("the directory was not registered: "+err.Error(), true))
			return
		}
		t.Stage(actor, Notice("registered "+root+" as a project", false))
		t.Conversation.mu.Lock()
		t.Conversation.registered = &root
		t.Conversation.mu.Unlock()
		t.mu.Lock()
		defer t.mu.Unlock()
		t.registered = root
	})
}

// ProjectFor returns the project of a turn that starts in a directory. Where that lies in none, it is the
// one that the user has last registered by an answer in the conversation, as long as it is still a project.
func (g *Gate) ProjectFor(c *Conversation, projects config.Projects, dir string) (string, error) {
	if root := ProjectOf(projects, dir); root != "" {
		return root, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.registered == nil {
		root, err := lastRegistered(g.Log.DialogueBack(c.ID))
		if err != nil {
			return "", err
		}
		c.registered = &root
	}
	if !slices.Contains(projects, *c.registered) {
		return "", nil
	}
	return *c.registered, nil
}

// lastRegistered finds the directory of the latest answer "register" in events that run backwards, or "".
func lastRegistered(back store.Events) (string, error) {
	var questionID string
	for event, err := range back {
		switch answered, question := event.GetAnswered(), event.GetQuestion(); {
		case err != nil:
			return "", err
		case questionID == "" && answered.GetAnswer() == efrv1.Answer_ANSWER_REGISTER:
			questionID = answered.QuestionId
		case question != nil && question.Id == questionID:
			return question.RegisterDir, nil
		}
	}
	return "", nil
}
