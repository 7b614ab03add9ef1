package remote

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"google.golang.org/protobuf/encoding/protojson"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/rules"
)

type waitingQuestion struct {
	ID           string `json:"id"`
	Conversation string `json:"conversation"`
	// TakesWords says that efrd accepts the phone's own words with the answer.
	TakesWords bool `json:"takesWords"`
	// The rest is left out if the page has the question already, since its diff may be large.
	Title    string          `json:"title,omitempty"`
	Question json.RawMessage `json:"question,omitempty"`
}

// questions lists the questions that wait in any conversation. The request names those that the page has.
func (a *api) questions(w http.ResponseWriter, r *http.Request) {
	list, err := a.approvals.ListApprovals(r.Context(), &efrv1.ListApprovalsRequest{})
	waiting, known := []waitingQuestion{}, r.URL.Query()["have"]
	for _, event := range list.GetQuestions() {
		question := event.GetQuestion()
		entry := waitingQuestion{ID: question.Id, Conversation: event.Conversation, TakesWords: allows(rules.PhoneMayAnswerInWords, question.Ruling.GetMode())}
		if err == nil && !slices.Contains(known, question.Id) {
			entry.Title = a.titleOf(r.Context(), event.Conversation)
			entry.Question, err = protojson.Marshal(question)
		}
		waiting = append(waiting, entry)
	}
	if err != nil {
		reply(w, nil, err)
		return
	}
	writeJSON(w, http.StatusOK, waiting)
}

// titleOf is empty for a conversation that is too old to be listed.
func (a *api) titleOf(ctx context.Context, conversation string) string {
	list, _ := a.turns.ListConversations(ctx, &efrv1.ListConversationsRequest{Limit: maxConversations}) // the question matters more
	for _, c := range list.GetConversations() {
		if c.Id == conversation {
			return c.Title
		}
	}
	return ""
}

// allows applies one of the rules for phones, so that the page offers only what efrd will accept.
func allows(rule func(rules.Mode) bool, mode efrv1.Mode) bool {
	var known rules.Mode
	err := known.UnmarshalText([]byte(efrv1.Name(mode)))
	return err == nil && rule(known)
}
