package command

import (
	"context"
	"slices"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/store"
)

// standing returns the pull request's plans as they count towards its merge.
// One of another commit or base says nothing of what the project needs now,
// even if it was applied, and so counts as discarded.
func (j *job) standing(ctx context.Context) ([]store.Plan, error) {
	plans, err := j.Store.Plans(ctx, j.pull.PullRef)
	for i, p := range plans {
		if j.stale(p) {
			plans[i].State = store.Discarded
		}
	}
	return plans, err
}

// stale reports whether the pull request has moved since a plan was made.
func (j *job) stale(p store.Plan) bool {
	return p.HeadCommit != j.pull.HeadCommit || p.BaseBranch != j.pull.BaseBranch
}

func count(plans []store.Plan, states ...store.PlanState) (n int) {
	for _, p := range plans {
		if slices.Contains(states, p.State) {
			n++
		}
	}
	return n
}

func keys(plans []store.Plan) (keys []config.Key) {
	for _, p := range plans {
		keys = append(keys, p.Key)
	}
	return keys
}

// find returns a project's plan, or one with no state.
func find(plans []store.Plan, key config.Key) store.Plan {
	if i := slices.IndexFunc(plans, func(p store.Plan) bool { return p.Key == key }); i >= 0 {
		return plans[i]
	}
	return store.Plan{Key: key}
}
