package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"

	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/store"
	"github.com/efr-dev/efr/internal/tools"
	"github.com/efr-dev/efr/internal/tools/pinned"
)

const (
	// maxInline is the most piped input that goes into a prompt whole.
	maxInline   = 32 << 10
	maxAttached = 16
)

// completePrompt makes a prompt ready for the model: long piped input goes to $SCRATCH, and each @path becomes a
// call of read_file. It returns a notice that tells the user what goes along from their terminal, or "".
func (a *Agent) completePrompt(scope *tools.Scope, started *efrv1.TurnStarted) string {
	a.turn.LearnSecrets(scope)
	if len(started.Attachment) > maxInline {
		started.Attachment = a.spill(started.Attachment)
	}
	if started.Origin != efrv1.Origin_ORIGIN_JOB {
		started.Attached = attachments(scope, started.Prompt+"\n"+started.Command.GetText())
	}
	return sentAlong(started.Terminal)
}

func (a *Agent) spill(text string) string {
	text = a.withoutSecrets(text)
	name := "piped-" + a.turn.ID + ".txt"
	// A sandboxed call can write $SCRATCH, so the file is made anew and through no link.
	scratch := safepath.Resolve(a.turn.Conversation.Shell.Scratch())
	note := fmt.Sprintf("[this is the head and the tail; all %d bytes are in $SCRATCH/%s]", len(text), name)
	if err := pinned.Commit([]pinned.Change{{Path: filepath.Join(scratch, name), Content: text}}); err != nil {
		note = fmt.Sprintf("[this is the head and the tail of %d bytes; the rest could not be saved: %v]", len(text), err)
	}
	return shorten(text, maxInline/2) + "\n" + note
}

// fitImages makes the pictures of a prompt ones that every provider takes.
func fitImages(images []*efrv1.Image) error {
	for i, image := range images {
		fitted, _, err := tools.ImageOf(image.Data)
		if err != nil {
			return fmt.Errorf("picture %d of the prompt cannot be used: %w", i+1, err)
		}
		image.MediaType, image.Data = fitted.MediaType, fitted.Data
	}
	return nil
}

// mention matches @path, in which a space is quoted or follows a backslash.
var mention = regexp.MustCompile(`(?:^|[\s(*_])@(?:"([^"]+)"|'([^']+)'|((?:\\ |\S)+))`)

// mentioned returns the files that a text names after an @. A word that names no file is only a word.
func mentioned(text string, isFile func(string) bool) (paths []string) {
	for _, found := range mention.FindAllStringSubmatch(text, -1) {
		path := strings.ReplaceAll(cmp.Or(found[1:]...), `\ `, " ")
		if !isFile(path) {
			path = strings.TrimRight(path, `.,;:!?)'"*_`)
		}
		if !slices.Contains(paths, path) && isFile(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// attachments makes a call for each file that a prompt mentions.
func attachments(scope *tools.Scope, prompt string) (calls []*efrv1.Call) {
	paths := mentioned(prompt, scope.IsFile)
	for _, path := range paths[:min(len(paths), maxAttached)] {
		input, _ := json.Marshal(attachedInput{Path: path, Ends: true}) // a string and a flag
		calls = append(calls, &efrv1.Call{Id: store.NewID(), Tool: tools.ReadFile{}.Spec().Name, Input: string(input)})
	}
	return calls
}

type attachedInput struct {
	Path string `json:"path"`
	Ends bool   `json:"ends"`
}

func attachedPath(call *efrv1.Call) string {
	var in attachedInput
	_ = json.Unmarshal([]byte(call.Input), &in) // efr wrote it
	return in.Path
}
