package rules

// PhoneMayAnswerInWords reports whether the phone may give the reason for a no, or its own answer to the agent's
// question, in a turn of some mode. In auto the sandbox still holds what the agent makes of them; in full nothing does.
func PhoneMayAnswerInWords(to Mode) bool { return to <= Auto }
