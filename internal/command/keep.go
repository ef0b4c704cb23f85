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
	"github.com/sluice-tf/sluice/internal/terraform"
)

// The rules of `replan: changed`: a push keeps the plans that it has no bearing
// on. In any doubt, the project is planned again.

// keptPlan is a plan that is to be bound to the new commit.
type keptPlan struct {
	store.Plan
	job      store.Job // that made it
	silenced bool
}

func keptKeys(kept []keptPlan) (keys []config.Key) {
	for _, k := range kept {
		keys = append(keys, k.Key)
	}
	return keys
}

// outlastsCommit reports whether a plan that is made now could hold for a later commit.
func outlastsCommit(x *execution, p config.Project) bool {
	return x.policy.KeepPlans && x.pull.Open && x.Trigger != ByAPI && x.work.preHookErr == nil && !p.Workflow.Mentions("HEAD_COMMIT")
}

// digestInputs returns a digest of what a plan is made from, beside the commit's
// files. It returns "" if no push may keep the plan.
func digestInputs(ctx context.Context, x *execution, p config.Project, tool terraform.Tool) (string, error) {
	if !outlastsCommit(x, p) {
		return "", nil
	}
	generated, err := x.work.clone.HookDigest(x.policy.ConfigFile) // what the config says of this project is in p
	if err != nil {
		return "", fmt.Errorf("cannot read the files that the hooks wrote: %w", err)
	}
	keyed, err := x.Store.Digester(ctx) // arguments and generated files may hold secrets
	if err != nil {
		return "", err
	}
	return keyed(fmt.Sprintf("%q %q %q %q %q", p.Workflow.Fingerprint(), tool, x.Invocation.Args, p.Locking, generated)), nil
}

// keeper decides which plans one push keeps.
type keeper struct {
	x            *execution
	requirements *authz.Requirements
	applies      []store.Apply                        // the last of each of the repository's projects
	unaffected   map[string]func(config.Project) bool // by the commit that a plan was made on
}

// keepPlans divides a push's projects into those that keep their plans, and the rest.
func keepPlans(ctx context.Context, x *execution, requirements *authz.Requirements, projects []config.Project, before plans) (kept []keptPlan, rest []config.Project, err error) {
	k := &keeper{x: x, requirements: requirements, unaffected: map[string]func(config.Project) bool{}}
	if k.applies, err = x.Store.LastApplies(ctx, x.pull.Repo); err != nil {
		return nil, nil, err
	}
	for _, p := range projects {
		plan := before.find(p.Key)
		if job, ok := k.keeps(ctx, p, plan); ok {
			kept = append(kept, keptPlan{plan, job, slices.Contains(p.Silenced, "plan")})
		} else {
			rest = append(rest, p)
		}
	}
	return kept, rest, nil
}

// keeps also returns the job that made the plan. An error only means that the
// project is planned again, which then reports it.
func (k *keeper) keeps(ctx context.Context, p config.Project, plan store.Plan) (_ store.Job, ok bool) {
	x := k.x
	if !mayBeKept(plan, x.pull) || !passesPolicies(x.Config, p, plan) || !k.filesUnchanged(ctx, p, plan) {
		return store.Job{}, false
	}
	jobs, err := x.Store.Jobs(ctx, store.JobFilter{
		Command: plan.Command, Verb: "plan", State: store.JobSucceeded, Project: &store.ProjectID{Repo: x.pull.Repo.Key(), Key: p.Key}, Limit: 1,
	})
	if err != nil || len(jobs) == 0 || appliedSince(jobs[0], p, k.applies) {
		return store.Job{}, false
	}
	tool, err := x.work.Tool(ctx, p)
	inputs, digestErr := digestInputs(ctx, x, p, tool)
	if errors.Join(err, digestErr) != nil || inputs != plan.Inputs {
		return store.Job{}, false
	}
	return jobs[0], k.requirements.Check(p.PlanRequirements, diverged(ctx, x, p, x.pull.HeadCommit)) == nil
}

func mayBeKept(plan store.Plan, pull forge.Pull) bool {
	untouched := plan.State == store.Planned || plan.State == store.NoChanges
	return untouched && plan.Inputs != "" && !plan.ShownAt.IsZero() && plan.BaseBranch == pull.BaseBranch
}

// passesPolicies reports whether a plan has passed today's policies with no
// approval. Whether an approval outlasts a push is for a new check to say.
func passesPolicies(server *config.Server, p config.Project, plan store.Plan) bool {
	verdict := policy.Decode(plan.Policies)
	if _, on := server.PolicyCheck(p); !on {
		return !verdict.Checked() && verdict.Exempt == server.ChecksPolicies
	}
	return verdict.Admit(server.PolicyBasis(p)) == nil && !slices.ContainsFunc(verdict.Sets, func(r policy.Result) bool { return !r.Passed })
}

func (k *keeper) filesUnchanged(ctx context.Context, p config.Project, plan store.Plan) bool {
	unaffected, known := k.unaffected[plan.TreeCommit]
	if !known {
		unaffected = func(config.Project) bool { return false } // if the commit is gone, after a forced push
		if files, err := k.x.work.clone.ChangedSince(ctx, plans{plan}.pins()[0]); err == nil {
			unaffected = k.x.work.Catalog().Unaffected(files)
		}
		k.unaffected[plan.TreeCommit] = unaffected
	}
	return unaffected(p)
}

// appliedSince reports whether an apply may have changed what a project's job
// read: one by the same pull request, or one of the project or of a dependency.
func appliedSince(job store.Job, p config.Project, applies []store.Apply) bool {
	return slices.ContainsFunc(applies, func(a store.Apply) bool {
		return !a.At.Before(job.StartedAt) && (a.Pull == job.Pull.Number || a.Key == p.Key || slices.Contains(p.DependsOn, a.Name))
	})
}

// bindKept binds the kept plans to the new commit, and adds them to the result.
// It comes last, so that a command that is superseded leaves them for the next.
func bindKept(ctx context.Context, x *execution, kept []keptPlan, result *Result) error {
	revision := x.work.clone.Revision()
	var lost []config.Key
	for _, k := range kept {
		err := x.Store.KeepPlan(ctx, x.pull.PullRef, k.Plan, store.Binding{
			Command: x.command.ID, HeadCommit: revision.Head, BaseCommit: revision.BaseCommit, TreeCommit: revision.Commit,
		})
		if errors.Is(err, store.ErrPlanUnusable) { // it was discarded meanwhile, or the key has changed
			lost = append(lost, k.Key)
			continue
		} else if err != nil {
			return err
		}
		shown := comment.Kept{Key: k.Key, Summary: k.job.Summary, Commit: k.job.Commit, URL: jobURL(x.Replies, k.job.ID)}
		if !k.silenced {
			result.Kept = append(result.Kept, shown)
		}
		x.reporter.Statuses(keptStatus(shown, len(kept) > fewProjects))
	}
	if len(lost) > 0 {
		result.Warnings = append(result.Warnings, fmt.Sprintf("The plan of %s could not be kept; comment `%s plan`.", listKeys(lost), x.Grammar.Wake))
	}
	return nil
}

// keptStatus is the status that the plan had when it was made.
func keptStatus(k comment.Kept, bulk bool) Status {
	s := projectStatuses(grammar.Plan, comment.Project{Key: k.Key, URL: k.URL}, false)[0]
	s.Description, s.Bulk = cmp.Or(k.Summary, s.Description), bulk
	return s
}
