package command

import (
	"context"
	"slices"

	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/grammar"
	"github.com/sluice-tf/sluice/internal/store"
)

// A status belongs to a commit, so a push leaves the old ones behind. Whatever
// takes a plan away from the same commit has to take its status back.

// atHead returns the plans that have statuses on the pull request's head.
func (all plans) atHead(pull forge.Pull) plans {
	return all.where(func(p store.Plan) bool { return p.HeadCommit == pull.HeadCommit })
}

// retargeted returns the plans that a change of the base branch has left behind.
func retargeted(x *execution, all plans) plans {
	if x.Trigger != ByPush || x.policy.Ignored {
		return nil
	}
	return all.atHead(x.pull).where(func(p store.Plan) bool { return isStale(p, x.pull) })
}

// retractSummary takes back the summary statuses after a change of the base branch,
// whether or not a plan follows and sets them again.
func retractSummary(ctx context.Context, x *execution) {
	if len(retargeted(x, x.found)) > 0 {
		x.reportSummary(ctx, x.found.current(x.pull), false)
	}
}

// retractProjects corrects the statuses of the projects that a command leaves without the plan they had.
func retractProjects(ctx context.Context, x *execution) error {
	if x.Invocation.Verb == grammar.Cancel { // it runs beside another command, whose work it would take for its own
		return nil
	}
	after, err := x.storedPlans(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	discarded := after.atHead(x.pull).where(func(p store.Plan) bool {
		if p.State != store.Discarded {
			return false
		}
		was := x.found.find(p.Key)
		return was.State != store.Discarded || was.Command != p.Command
	})
	reportPlans(x, discarded, forge.Pending, "Plan discarded.")
	reportPlans(x, retargeted(x, after), forge.Pending, "Not planned, since the base branch has changed.")
	if !x.plansEverything() || x.settled {
		return nil
	}

	// Nothing will plan these again, and a status that stays pending blocks a merge on some forges.
	remaining := after.keys()
	left := x.found.atHead(x.pull).where(func(p store.Plan) bool { return p.State != store.PlanFailed && !slices.Contains(remaining, p.Key) })
	reportPlans(x, left, forge.Success, "No plan: the last plan of all projects left this one out.")
	return nil
}

// reportPlans gives each plan's project the same plan status.
func reportPlans(x *execution, all plans, state forge.State, description string) {
	for _, p := range all {
		x.reporter.Statuses(Status{Context: "plan: " + p.ID(), State: state, Description: description, Bulk: len(all) > fewProjects})
	}
}

// reportDiscards takes back the summary statuses, if any plan is gone.
func reportDiscards(ctx context.Context, x *execution) error {
	current, err := x.currentPlans(ctx)
	if current.count(store.Discarded) > 0 {
		x.reportSummary(ctx, current, false)
	}
	return err
}
