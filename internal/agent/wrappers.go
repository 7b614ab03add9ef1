package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/tools"
)

// observed is a tool that keeps the effects of its call.
type observed struct {
	tools.Tool
	effects *[]rules.Effect
}

func (o observed) Prepare(ctx context.Context, scope *tools.Scope, input []byte) (*tools.Prepared, error) {
	call, err := o.Tool.Prepare(ctx, scope, input)
	if err == nil {
		*o.effects = call.Effects
	}
	return call, err
}

// altered stands for a tool when its input comes from the log with a secret taken out.
type altered struct{ tools.Tool }

func (altered) Prepare(context.Context, *tools.Scope, []byte) (*tools.Prepared, error) {
	return nil, errors.New("the call held the value of a secret variable, which the log does not keep; make it again")
}

// unknown stands for a tool that does not exist, and says what does the work of other agents' tools here.
type unknown struct{ name string }

func (u unknown) Spec() model.Tool { return model.Tool{Name: u.name} }

func (u unknown) Prepare(context.Context, *tools.Scope, []byte) (*tools.Prepared, error) {
	return nil, fmt.Errorf("there is no tool called %q; to search or list files use shell, and for several edits at once apply_patch", u.name)
}
