package gate

import "github.com/efr-dev/efr/internal/rules"

// announce tells the redactor and the checks of other calls what a call has been allowed. Once the call has ended,
// done must be called.
func (t *Turn) announce(call recordedCall) (done func()) {
	call.scope.LearnConfig(t.redactor)
	var protected []string
	for _, e := range call.prepared.Effects {
		switch {
		case e.Masked && !e.Folder:
			t.redactor.LearnLogins(e.Path)
		case e.Writes() && e.Path != "" && (e.Protected || rules.RunsUnseen(e.Path)):
			protected = append(protected, e.Path)
		}
	}
	return t.Sandbox.Vouch(protected)
}
