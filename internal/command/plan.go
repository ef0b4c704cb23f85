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
	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/grammar"
	"github.com/sluice-tf/sluice/internal/policy"
	"github.com/sluice-tf/sluice/internal/store"
	"github.com/sluice-tf/sluice/steps"
)

// planVerb plans, whatever the trigger. Only the choice of projects depends on that.
type planVerb struct {
	x            *execution
	before       plans // as it found them, for their sticky approvals
	requirements *authz.Requirements
	owesStatuses bool // the summary statuses say "in progress", or must say how it ended
	selected     bool
	kept         []keptPlan           // by a push
	all          []config.Key         // the pull request's projects, old and new
	blocked      map[config.Key]error // by another pull request's lock
}

func (*planVerb) name() grammar.Verb { return grammar.Plan }

// isPlain reports whether the request is beyond doubt about the whole pull
// request. A comment with options may be mistaken, and then changes nothing.
func (v *planVerb) isPlain() bool { return v.x.plansEverything() && v.x.Invocation.Plain() }

// isQuiet reports whether a pull request with no project gets no status.
func (v *planVerb) isQuiet() bool {
	return v.x.Replies.NoStatusWithoutProject || v.x.Trigger == ByMerge || v.x.Trigger == ByPush && v.x.Replies.NoStatusEmptyAutoplan
}

func (v *planVerb) showProgress(ctx context.Context) {
	if !v.owesStatuses {
		v.x.reporter.Progress(ctx, planProgress(v.x.Config.ChecksPolicies, forge.Pending, "in progress...")...)
	}
	v.owesStatuses = true
}

// needs returns the requirements, which begin with the first call.
func (v *planVerb) needs(ctx context.Context) *authz.Requirements {
	if v.requirements == nil {
		v.requirements = newRequirements(ctx, v.x)
	}
	return v.requirements
}

func (v *planVerb) begin(ctx context.Context) (_ plans, err error) {
	x := v.x
	if v.isPlain() && !v.isQuiet() || x.Trigger == ByFreedLock {
		v.showProgress(ctx)
	}
	// Scripts are told the pull request's state. Ask for it during the checkout,
	// unless a hook is to run, whose status bears on the answer.
	if len(x.policy.PreHooks) == 0 && slices.ContainsFunc(x.Config.Steps(), steps.Spec.RunsCommand) {
		v.needs(ctx).Prefetch()
	}
	v.before, err = x.storedPlans(ctx)
	return nil, err
}

func (v *planVerb) selectProjects(ctx context.Context) (projects []config.Project, err error) {
	x := v.x
	switch {
	case x.plansEverything():
		projects, err = v.selectEverything(ctx)
	case x.Trigger == ByAPI:
		projects, err = selectCalled(x)
	case x.Trigger == ByFreedLock:
		x.remarks.notes.add("A lock has come free, so this was planned by itself.")
		var due []config.Key
		if due, err = dueLocks(ctx, x); err == nil {
			projects, err = x.work.Catalog().Lookup(due)
		}
	default:
		projects, err = selectNamed(ctx, x)
		err = cmp.Or(err, checkVarFiles(x.Invocation.Args, projects, x.Rules.VarFileDirs))
	}
	if err == nil && x.merged != nil {
		projects, err = dropOvertaken(ctx, x, projects)
	}
	v.selected = err == nil
	return projects, err
}

// selectEverything starts afresh: it drops the old plans, and the locks that no longer apply.
func (v *planVerb) selectEverything(ctx context.Context) ([]config.Project, error) {
	x := v.x
	selection, files, err := selectChanged(ctx, x)
	if err != nil {
		return nil, err
	}
	locks, err := x.Store.LocksOf(ctx, x.pull.PullRef)
	if err != nil {
		return nil, err
	}
	projects, unneeded := selection.Projects, []config.Key(nil)
	for _, earlier := range v.before { // a merge is to apply what was planned by name, too
		if x.merged == nil || slices.Contains(keysOf(projects), earlier.Key) {
			continue
		}
		if p, exists := x.work.Find(earlier.Key); exists {
			projects = append(projects, p)
		}
	}
	for _, l := range locks {
		switch p, exists := x.work.Find(l.Key); {
		case slices.Contains(keysOf(projects), l.Key):
		case exists && x.work.Touches(p, files): // it was planned by name, as a further workspace is
		case !l.Applied:
			unneeded = append(unneeded, l.Key)
		case exists: // what was applied has been reverted, and only a plan shows what that undoes
			projects = append(projects, p)
		default:
			x.remarks.warnings.add(fmt.Sprintf("This pull request has applied `%s`, and no longer has that project. Its resources remain, "+
				"and so does its lock. To destroy them, restore it and comment `%s -- -destroy`.", l.ID(), x.Comments.Command("plan", l.Key)))
		}
	}
	if err := checkVarFiles(x.Invocation.Args, projects, x.Rules.VarFileDirs); err != nil {
		return nil, err
	}
	projects = slices.DeleteFunc(projects, func(p config.Project) bool { return x.Trigger == ByPush && !p.Autoplan })
	if len(projects) == 0 && x.work.preHookErr != nil { // the hook may be what lists them
		v.owesStatuses = true
		return nil, x.work.preHookErr
	}
	x.remarks.warnings.add(selection.Warnings(x.Comments.Command)...)
	if x.Trigger == ByPush && x.policy.KeepPlans {
		if v.kept, projects, err = keepPlans(ctx, x, v.needs(ctx), projects, v.before); err != nil {
			return nil, err
		}
	}
	if err := x.Store.ResetPlans(ctx, x.pull.PullRef, keysOf(projects), keptKeys(v.kept)...); err != nil {
		return nil, err
	}
	return projects, x.Store.Unlock(ctx, x.pull.PullRef, unneeded...)
}

func (v *planVerb) lock(ctx context.Context, projects []config.Project) (_ context.Context, parallel bool, err error) {
	x := v.x
	// To pass over a target says nothing of what the pull request changes.
	if len(projects)+len(v.kept) > 0 || !x.Invocation.Targeted() && (!v.isQuiet() || len(x.found.atHead(x.pull)) > 0) {
		v.showProgress(ctx)
	}
	if x.Rules.DiscardApprovals && x.comment() != nil && x.Sequel == nil && x.merged == nil && len(projects) > 0 {
		if err := x.forge.DismissApprovals(ctx, x.pull.PullRef); err != nil {
			return ctx, false, err
		}
	}
	v.needs(ctx)
	v.all, x.tookLocks = slices.Concat(v.before.keys(), keysOf(projects)), true
	locking := slices.DeleteFunc(slices.Clone(projects), func(p config.Project) bool { return p.Locking != config.LockOnPlan })
	v.blocked, err = acquireLocks(ctx, x, locking, false)
	return ctx, chosen(x.work.file.ParallelPlan, x.Running.ParallelPlan), err
}

func (v *planVerb) run(ctx context.Context, p *projectRun) error {
	x := v.x
	if err := v.requirements.Check(p.PlanRequirements, diverged(ctx, x, p.Project, x.pull.HeadCommit)); err != nil {
		return err
	}
	if err := p.open(ctx, x, v.requirements); err != nil {
		return err
	}
	defer p.runner.Compact()
	if err := v.blocked[p.Key]; err != nil { // only now, so that nobody waits for a lock who would then be refused
		p.result.Waiting = x.Trigger != ByAPI
		return err
	}
	planned, err := p.runner.Plan(ctx, func(ctx context.Context) error { return admitStateChange(ctx, x, p.Project, v.requirements) })
	p.result.Steps, p.result.Destroy = planned.Steps, planned.Destroy
	if err != nil {
		return err
	}
	x.noteRemoteRun(p.Key, x.command.ID, planned.Saved)
	planned.Verdict.Inherit(policy.Decode(v.before.find(p.Key).Policies))
	p.plan = store.Plan{State: store.Planned, Tool: p.runner.Tool().String()}
	if x.Trigger != ByAPI && (x.policy.ApplyOnMerge || p.ReplanDependents && len(p.DependsOn) > 0) {
		keyed, err := x.Store.Digester(ctx)
		if err != nil {
			return err
		}
		p.plan.Effects = encodeEffects(p.describe(ctx, x), keyed)
	}
	if p.plan.Inputs, err = digestInputs(ctx, x, p.Project, p.runner.Tool()); err != nil {
		return err
	}
	if shown := x.Sequel.find(p.Key); shown.objection(p.plan.Effects) == "" {
		planned.Verdict.Adopt(policy.Decode(shown.Policies))
	}
	p.plan.Policies = planned.Verdict.Encode()
	if ctx.Err() == nil {
		recordPolicyFailure(ctx, x, p.Key, planned.Verdict)
	}
	if p.result.Summary().NoChanges {
		p.plan.State = store.NoChanges
	}
	p.sealed = store.Sealed{File: planned.Saved.File, Masks: planned.Saved.Masks}
	p.sealed.Artifacts, err = x.work.clone.PackArtifacts(ctx, p.Key, v.all, x.SeveralServers)
	return cmp.Or(err, p.runner.CheckArtifacts(p.sealed.Artifacts))
}

func (v *planVerb) store(ctx context.Context, p *projectRun) (err error) {
	x := v.x
	if p.result.Err == nil {
		err = v.save(ctx, p, p.plan, p.sealed)
		p.sealed = store.Sealed{}
		if err == nil && !p.described {
			x.work.planned.add(p)
		}
		if err == nil {
			return nil
		}
	}
	if x.interruption(ctx) != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	failure := store.Plan{State: store.PlanFailed, Policies: v.before.find(p.Key).Policies} // for the next plan to inherit
	if p.result.Waiting {
		failure.State = store.Waiting
		return v.save(ctx, p, failure, store.Sealed{})
	}
	// A lock under which there was an apply stays, or the next holder's plan would undo that apply.
	_, _, releaseErr := releaseLocks(ctx, x, func(l store.Lock) bool { return l.Key == p.Key && !l.Applied })
	return errors.Join(err, releaseErr, v.save(ctx, p, failure, store.Sealed{}))
}

// save stores a plan, bound to what it was made from.
func (v *planVerb) save(ctx context.Context, p *projectRun, plan store.Plan, sealed store.Sealed) error {
	x, revision := v.x, v.x.work.clone.Revision()
	plan.Key, plan.Command, plan.Workflow = p.Key, x.command.ID, p.Workflow.Fingerprint()
	plan.HeadCommit, plan.BaseBranch, plan.BaseCommit, plan.TreeCommit = revision.Head, revision.BaseBranch, revision.BaseCommit, revision.Commit
	plan.Merged = x.merged != nil
	return x.Store.SavePlan(ctx, x.pull.PullRef, plan, sealed)
}

func (v *planVerb) report(ctx context.Context, result Result) error {
	x := v.x
	if err := bindKept(ctx, x, v.kept, &result); err != nil {
		return err
	}
	if x.failed && x.automerges() && len(result.Projects)+len(v.kept) > 1 {
		// Otherwise the rest could be applied, and the pull request merged without this one.
		result.Notes = append(result.Notes, "Automerge needs every plan to succeed, so all were discarded. Plan again once the failure is fixed.")
		result.Discarded, result.Kept = true, nil
		if err := x.Store.DiscardPlans(ctx, x.pull.PullRef); err != nil {
			return err
		}
	}
	current, err := x.currentPlans(ctx)
	if err != nil {
		return err
	}
	result.Checks = checksOf(current, x.command.ID)
	x.failed = x.failed || slices.ContainsFunc(result.Checks, comment.Project.Failed)

	switch lost := current.where(func(p store.Plan) bool { return p.State == store.Discarded }); {
	case len(result.Projects)+len(v.kept) == 0 && (len(result.Warnings) > 0 || x.Trigger != ByPush && !x.Replies.SilentNoProjects):
		result.Notes = append(result.Notes, fmt.Sprintf("No project matches. To plan a directory, comment `%s plan -d DIR`.", x.Grammar.Wake))
	case len(result.Projects) > len(result.Silenced) && len(lost) > 0 && !result.Discarded:
		result.Notes = append(result.Notes, noteOnLostPlans(lost, x.Grammar.Wake))
	}
	x.reporter.Result(result)
	if v.owesStatuses {
		x.reportSummary(ctx, current, !x.failed && (x.Trigger != ByPush || len(current) == 0))
	}
	return nil
}

func (v *planVerb) abort(ctx context.Context) error {
	x := v.x
	if v.isPlain() || v.owesStatuses {
		x.reporter.Statuses(planProgress(x.Config.ChecksPolicies, forge.Failure, "failed.")...)
	}
	if v.isPlain() && !v.selected { // the old plans must not outlast a plan of everything
		return x.Store.DiscardPlans(ctx, x.pull.PullRef)
	}
	return nil
}

// checksOf gathers the policies' verdicts on a command's plans.
func checksOf(current plans, command int64) (checks []comment.Project) {
	for _, p := range current {
		if verdict := policy.Decode(p.Policies); p.Command == command && p.State.Appliable() && verdict.Checked() {
			checks = append(checks, comment.Project{Key: p.Key, Policies: &verdict})
		}
	}
	return checks
}

// noteOnLostPlans says why the statuses stay pending after a plan of some projects.
func noteOnLostPlans(lost plans, wake string) string {
	which := fmt.Sprintf("`%s` has", lost[0].ID())
	if len(lost) > 1 {
		which = fmt.Sprintf("`%s` and %d more have", lost[0].ID(), len(lost)-1)
	}
	return fmt.Sprintf("%s no plan any more, which keeps the statuses pending. To plan all that changed, comment `%s plan`.", which, wake)
}
