package command

import (
	"context"
	"time"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/panics"
	"github.com/sluice-tf/sluice/internal/store"
	"github.com/sluice-tf/sluice/steps"
)

// remoteRun is a plan's saved run on HCP Terraform, which can be confirmed there
// even after the plan has been dropped here.
type remoteRun struct {
	steps.RemoteRun
	project config.Key
	command int64 // that made the plan
}

func (x *execution) noteRemoteRun(project config.Key, command int64, saved steps.Saved) {
	if run, found := saved.RemoteRun(); found {
		x.remoteRuns.add(remoteRun{run, project, command})
	}
}

// noteStoredRemoteRuns comes before anything that may drop the pull request's
// plans, since a dropped plan no longer tells its run.
func noteStoredRemoteRuns(ctx context.Context, x *execution, stored plans) {
	for _, p := range stored.where(func(p store.Plan) bool { return p.State.Appliable() }) {
		if sealed, err := x.Store.Unseal(ctx, x.pull.PullRef, p); err == nil {
			x.noteRemoteRun(p.Key, p.Command, steps.Saved{Masks: sealed.Masks})
		}
	}
}

// discardRemoteRuns discards those of the noted runs whose plans are gone. The
// reply does not wait for that, but a server that stops does.
func discardRemoteRuns(ctx context.Context, x *execution) {
	runs := x.remoteRuns.take()
	if len(runs) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	stored, err := x.storedPlans(ctx)
	x.followUps.all.Go(func() {
		defer cancel()
		if err != nil {
			x.log.Warn("cannot tell which remote runs to discard", "error", err)
			return
		}
		for _, run := range runs {
			if p := stored.find(run.project); p.Command == run.command && p.State != store.Discarded {
				continue
			}
			if err := panics.Catch(func() error { return run.Discard(ctx) }); err != nil {
				x.log.Warn("cannot discard a dropped plan's remote run, which can still be confirmed", "run", run.ID, "error", err)
			}
		}
	})
}
