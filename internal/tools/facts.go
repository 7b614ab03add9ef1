package tools

import "github.com/efr-dev/efr/internal/rules"

// GatherFacts fills in what only the snapshot store knows of the effects' paths: which are masked,
// and which changes undo could not revert.
func GatherFacts(scope *Scope, effects []rules.Effect) {}
