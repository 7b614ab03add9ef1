package rules

import "errors"

// PhoneMayAnswerInWords reports whether the phone may give the reason for a no, or its own answer to the agent's
// question, in a turn of some mode. In auto the sandbox still holds what the agent makes of them; in full nothing does.
func PhoneMayAnswerInWords(to Mode) bool { return to <= Auto }

// The errors of [RemoteAnswer.Refusal].
var (
	ErrLocalOnly = errors.New("only your own machine answers this question")
	ErrYesOrNo   = errors.New("from here the answer can only be yes or no")
	ErrNoWords   = errors.New("a turn in full mode takes no words from a phone; answer without them, or at your machine")
)

// RemoteAnswer is an answer from the phone, or from another agent's interface.
type RemoteAnswer struct {
	// Mode and LocalOnly are those of the question.
	Mode      Mode
	LocalOnly bool
	// YesOrNo says that it adds no rule and edits no call.
	YesOrNo bool
	// PhonesWords says that it holds a text that was written on a phone.
	PhonesWords bool
}

// Refusal says why the answer is not taken, or is nil.
func (a RemoteAnswer) Refusal() error {
	switch {
	case a.LocalOnly:
		return ErrLocalOnly
	case !a.YesOrNo:
		return ErrYesOrNo
	case a.PhonesWords && !PhoneMayAnswerInWords(a.Mode):
		return ErrNoWords
	}
	return nil
}
