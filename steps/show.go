package steps

import (
	"context"
	"errors"

	"github.com/sluice-tf/sluice/internal/terraform"
	"github.com/sluice-tf/sluice/workflow"
)

// showStep writes the plan as JSON to $SHOWFILE, for later steps to read.
type showStep struct {
	builtin
}

func (*showStep) run(ctx context.Context, p *Project, env workflow.Env) (workflow.Outcome, error) {
	file, err := p.Tree.Create(p.showFile())
	if err != nil {
		return workflow.Outcome{}, err
	}
	outcome, err := p.terraform(env, func(cli terraform.CLI) error { return cli.Show(ctx, p.Tree.Path(p.planFile()), file) })
	return outcome, errors.Join(err, file.Close())
}
