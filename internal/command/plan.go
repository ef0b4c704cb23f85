package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sluice-tf/sluice/internal/comment"
	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/project"
	"github.com/sluice-tf/sluice/internal/store"
	"github.com/sluice-tf/sluice/workflow"
)

func (j *job) plan(ctx context.Context) error {
	// A server that is silent on pull requests with no project must look first.
	quiet := j.Replies.NoStatusWithoutProject || j.auto() && j.Replies.NoStatusEmptyAutoplan
	if !quiet {
		j.send(ctx, j.status("plan", forge.Pending, "Plan in progress...")...)
	}
	before, err := j.Store.Plans(ctx, j.pull.PullRef)
	if err != nil {
		return err
	}
	projects, err := j.selectForPlan(ctx)
	for _, p := range projects {
		err = cmp.Or(err, j.checkVarFiles(p.Dir))
	}
	if err != nil {
		j.queueFailedPlanStatus(before)
		return err
	}
	if len(projects) == 0 && !j.auto() && !j.Replies.SilentNoProjects {
		j.report.Notes = append(j.report.Notes, fmt.Sprintf("No project matches. To plan a folder, comment `%s plan -d FOLDER`.", j.Grammar.Wake))
		j.sayReport()
	}
	if quiet && len(projects) == 0 {
		return nil
	} else if quiet {
		j.send(ctx, j.status("plan", forge.Pending, "Plan in progress...")...)
	}

	if err := j.planAll(ctx, projects); err != nil {
		j.queueFailedPlanStatus(nil)
		return err
	}
	if len(j.report.Projects) > 0 {
		j.sayReport()
	}
	return j.queuePlanStatuses(ctx, before)
}

// selectForPlan checks out, and returns what to plan. A plan of everything
// starts afresh: it drops the old plans, and the locks that no longer apply.
func (j *job) selectForPlan(ctx context.Context) ([]config.Project, error) {
	listed := sync.OnceValues(func() ([]string, error) {
		return ask(ctx, func() ([]string, error) { return j.host.ChangedFiles(ctx, j.Event.Pull) })
	})
	if !j.inv.targeted() {
		go func() { _, _ = listed() }() // while git fetches
		if err := j.Store.DeletePlans(ctx, j.pull.PullRef); err != nil {
			return nil, err
		}
	}
	if err := j.prepare(ctx, nil); err != nil {
		return nil, err
	}
	if j.inv.targeted() {
		return j.named(ctx, j.inv.target, listed)
	}

	files, err := j.changedFiles(ctx, listed)
	if err != nil {
		return nil, err
	}
	projects := j.work.catalog.Modified(files)
	if _, err := j.release(ctx, projects); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(projects, func(p config.Project) bool { return j.auto() && !p.Autoplan }), nil
}

func (j *job) changedFiles(ctx context.Context, listed func() ([]string, error)) ([]string, error) {
	w := j.work
	files, err := listed()
	if errors.Is(err, forge.ErrTruncated) {
		files, err = w.checkout.Changed(ctx, w.revision.BaseCommit, j.pull.HeadCommit)
	}
	if err != nil || !j.Autoplan.Untracked {
		return files, err
	}
	untracked, err := w.checkout.Untracked(ctx, config.DefaultWorkspace)
	return slices.Concat(files, untracked), err
}

// named returns the projects that a target names, refusing one that is no
// folder of the checkout before anything is recorded of it.
func (j *job) named(ctx context.Context, target project.Target, listed func() ([]string, error)) ([]config.Project, error) {
	w := j.work
	projects, err := w.catalog.Named(target)
	for _, p := range projects {
		err = cmp.Or(err, project.Check(w.trees[config.DefaultWorkspace], p.Key))
	}
	if err != nil || !j.Access.OnlyModified || listed == nil {
		return projects, err
	}
	files, err := j.changedFiles(ctx, listed)
	for _, p := range projects {
		if err == nil && !w.catalog.Touches(p, files) {
			err = fmt.Errorf("the pull request does not change `%s`, and this server plans only what it changes", p.Dir)
		}
	}
	return projects, err
}

func (j *job) planAll(ctx context.Context, projects []config.Project) error {
	if j.Access.DiscardApprovals && j.Event.Kind == forge.Commented && len(projects) > 0 {
		if _, err := ask(ctx, func() (struct{}, error) { return struct{}{}, j.host.DismissApprovals(ctx, j.pull.PullRef) }); err != nil {
			return err
		}
	}
	state := j.newPullState(ctx)
	j.runProjects(ctx, projects, chosen(j.work.file.ParallelPlan, j.Running.ParallelPlan), func(p config.Project, skip error) (results []workflow.Result, err error) {
		record := store.Plan{
			Key: p.Key, Command: j.command.ID, HeadCommit: j.pull.HeadCommit, BaseBranch: j.pull.BaseBranch,
			BaseCommit: j.work.revision.BaseCommit, TreeCommit: j.work.revision.Commit, Workflow: p.Workflow.Fingerprint(),
		}
		if err = skip; err == nil {
			results, err = j.planOne(ctx, p, record, state)
		}
		if err != nil && ctx.Err() == nil {
			record.State = store.PlanFailed
			err = errors.Join(err, j.Store.SavePlan(ctx, j.pull.PullRef, record, store.Sealed{}), j.Store.Unlock(ctx, j.pull.PullRef, p.Key))
		}
		return results, err
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if j.failed && j.automerges() && len(projects) > 1 {
		// Or the rest could be applied, and the pull request merged without this one.
		j.report.Notes = append(j.report.Notes, "Automerge needs every plan to succeed, so all were discarded. Plan again once the failure is mended.")
		j.report.Discarded = true
		return j.Store.DiscardPlans(ctx, j.pull.PullRef)
	}
	return nil
}

func (j *job) planOne(ctx context.Context, p config.Project, record store.Plan, state *pullState) ([]workflow.Result, error) {
	if err := j.checkRequirements(ctx, p, p.PlanRequirements, j.pull.HeadCommit, state); err != nil {
		return nil, err
	}
	sp, err := j.open(ctx, p, p.Terraform, state)
	if err != nil {
		return nil, err
	}
	if p.Locking == config.LockOnPlan {
		if err := j.lock(ctx, p); err != nil {
			return nil, err
		}
	}
	saved, results, err := sp.Plan(ctx, p.Workflow.Setup.Steps, p.Workflow.Plan.Steps)
	if err != nil {
		return results, err
	}
	if record.State, record.Tool = store.Planned, sp.Tool.String(); (comment.Project{Steps: results}).Summary().NoChanges {
		record.State = store.NoChanges
	}
	return results, j.Store.SavePlan(ctx, j.pull.PullRef, record, store.Sealed(saved))
}

// checkVarFiles keeps a comment from having Terraform quote the server's files.
func (j *job) checkVarFiles(dir string) error {
	for i, arg := range j.inv.args {
		name, file, joined := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if !joined && i+1 < len(j.inv.args) {
			file = j.inv.args[i+1]
		}
		holds := func(allowed string) bool {
			rel, err := filepath.Rel(allowed, file)
			return err == nil && filepath.IsLocal(rel)
		}
		inRepo := !filepath.IsAbs(file) && filepath.IsLocal(filepath.Join(dir, file))
		if name == "var-file" && !inRepo && !slices.ContainsFunc(j.Access.VarFileDirs, holds) {
			return fmt.Errorf("`-var-file %s` is outside the repository; the platform team can allow its folder with `--var-file-allowlist`", file)
		}
	}
	return nil
}
