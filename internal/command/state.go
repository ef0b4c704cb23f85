package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-tf/sluice/internal/authz"
	"github.com/sluice-tf/sluice/internal/comment"
	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/grammar"
	"github.com/sluice-tf/sluice/internal/runner"
)

// stateVerb runs import, state rm or state mv. As for an apply, a stopping
// server waits for it, and it is not repeated after a crash.
type stateVerb struct {
	x            *execution
	requirements *authz.Requirements
}

func (v *stateVerb) name() grammar.Verb { return v.x.Invocation.Verb }

func (*stateVerb) begin(context.Context) (plans, error) { return nil, nil }

func (v *stateVerb) selectProjects(ctx context.Context) ([]config.Project, error) {
	x := v.x
	projects, err := selectNamedOrChanged(ctx, x)
	err = cmp.Or(err, checkVarFiles(x.Invocation.Args, projects, x.Rules.VarFileDirs))
	if err == nil && len(projects) > 1 && x.verb == grammar.Import {
		err = fmt.Errorf("%d projects match, and a resource belongs to one; name it with `-d`, `-w` or `-p`", len(projects))
	}
	return projects, err
}

// lock leaves each project's lock until its requirements have been checked.
func (v *stateVerb) lock(ctx context.Context, _ []config.Project) (_ context.Context, parallel bool, err error) {
	ctx, err = v.x.beginIrreversible(ctx)
	v.requirements = newRequirements(ctx, v.x)
	return ctx, false, err
}

func (v *stateVerb) run(ctx context.Context, p *projectRun) (err error) {
	x := v.x
	if err := runner.CheckArgs(p.Project, x.Invocation); err != nil {
		return err
	}
	if err := p.open(ctx, x, v.requirements); err != nil {
		return err
	}
	if err := admitStateChange(ctx, x, p.Project, v.requirements); err != nil {
		return err
	}
	if err := errors.Join(x.Store.DiscardPlan(ctx, x.pull.PullRef, p.Key), x.Store.BeginChange(ctx, x.command.ID)); err != nil {
		return err
	}
	if err := newAuditor(x, p).applyBegins(ctx); err != nil {
		return err
	}
	p.result.Steps, err = p.runner.ChangeState(ctx, x.verb)
	return err
}

func (*stateVerb) store(context.Context, *projectRun) error { return nil }

func (v *stateVerb) report(ctx context.Context, result Result) error {
	if slices.ContainsFunc(result.Projects, func(p comment.Project) bool { return len(p.Steps) > 0 }) {
		result.Notes = append(result.Notes, fmt.Sprintf("A plan does not outlast a change of its state. To make a new one, comment `%s plan`.", v.x.Grammar.Wake))
	}
	v.x.reporter.Result(result)
	return reportDiscards(ctx, v.x)
}

func (*stateVerb) abort(context.Context) error { return nil }

// admitStateChange checks the freeze and import_requirements, and takes the lock.
func admitStateChange(ctx context.Context, x *execution, p config.Project, requirements *authz.Requirements) error {
	if err := x.checkFreeze(ctx); err != nil {
		return err
	}
	if err := requirements.Check(p.ImportRequirements, diverged(ctx, x, p, x.pull.HeadCommit)); err != nil {
		return err
	}
	return lockForChange(ctx, x, p)
}
