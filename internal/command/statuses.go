package command

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-tf/sluice/internal/comment"
	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/store"
)

// The contexts and descriptions here are Atlantis's, since branch protection
// rules and tools match them.

// status returns the message that sets a status, or none for an API call.
func (j *job) status(context string, state forge.State, description string) []message {
	if j.Call != nil || j.pull.HeadCommit == "" {
		return nil
	}
	return []message{{Pull: j.pull.PullRef, Status: &forge.Status{
		Commit: j.pull.HeadCommit, Branch: j.pull.HeadBranch,
		Context: j.Replies.StatusName + "/" + context, State: state, Description: description,
	}}}
}

func capital(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

// projectStatus returns a project's status in a state, or its failure.
func (j *job) projectStatus(p comment.Project, state forge.State) []message {
	description := capital(j.inv.name) + " succeeded."
	switch {
	case p.Err != nil:
		state, description = forge.Failure, capital(j.inv.name)+" failed."
	case state == forge.Pending:
		description = capital(j.inv.name) + " in progress..."
	case j.inv.name == "plan":
		description = cmp.Or(p.Summary().Line, description)
	}
	return j.status(j.inv.name+": "+p.ID(), state, description)
}

func count(plans []store.Plan, states ...store.PlanState) (n int) {
	for _, p := range plans {
		if slices.Contains(states, p.State) {
			n++
		}
	}
	return n
}

func (j *job) planStatus(plans []store.Plan) []message {
	plans = j.current(plans)
	if failed := count(plans, store.PlanFailed); failed > 0 {
		return j.status("plan", forge.Failure, fmt.Sprintf("%d/%d projects failed to plan.", failed, len(plans)))
	}
	return j.status("plan", forge.Success, fmt.Sprintf("%d/%[1]d projects planned successfully.", len(plans)))
}

func (j *job) applyStatus(plans []store.Plan) []message {
	plans = j.current(plans)
	total, unchanged := len(plans), count(plans, store.NoChanges)
	done, mix := unchanged+count(plans, store.Applied), ""
	if unchanged > 0 {
		mix = fmt.Sprintf(" (%d up to date)", unchanged)
	}
	switch failed := count(plans, store.ApplyFailed, store.CutOff); {
	case failed > 0:
		return j.status("apply", forge.Failure, fmt.Sprintf("%d/%d projects failed to apply.", failed, total))
	case done < total:
		return j.status("apply", forge.Pending, fmt.Sprintf("%d/%d projects applied%s.", done, total, mix))
	case unchanged == total && total > 0:
		return j.status("apply", forge.Success, fmt.Sprintf("%d/%[1]d projects up to date.", total))
	}
	return j.status("apply", forge.Success, fmt.Sprintf("%d/%[1]d projects applied successfully%s.", total, mix))
}

// queuePlanStatuses sums up the pull request's plans. Before are those that
// it had when the command began.
func (j *job) queuePlanStatuses(ctx context.Context, before []store.Plan) error {
	plans, err := j.Store.Plans(ctx, j.pull.PullRef)
	if err != nil {
		j.queueFailedPlanStatus(nil)
		return err
	}
	plans = j.current(plans)
	if j.inv.targeted() && len(plans) == 0 {
		// To pass over a target says nothing of what the pull request changes.
		j.outbox = append(j.outbox, j.planStatus(nil)...)
		return nil
	}
	j.outbox = append(j.outbox, j.planStatus(plans)...)

	// Changes post no apply status, unless that would leave an earlier one,
	// perhaps a success, standing for them.
	stale := count(j.current(before), store.Applied, store.NoChanges, store.ApplyFailed, store.CutOff) > 0
	if stale || j.Replies.PendingApply || count(plans, store.Applied, store.NoChanges) == len(plans) {
		j.outbox = append(j.outbox, j.applyStatus(plans)...)
	}
	if !j.failed && (!j.auto() || len(plans) == 0) {
		j.outbox = append(j.outbox, j.status("policy_check", forge.Success, "0/0 projects had policies checked successfully.")...)
	}
	return nil
}

// queueFailedPlanStatus ends a plan that got to no project. A mistyped target
// leaves the status as the standing plans have it.
func (j *job) queueFailedPlanStatus(standing []store.Plan) {
	if j.inv.targeted() && len(j.current(standing)) > 0 {
		j.outbox = append(j.outbox, j.planStatus(standing)...)
		return
	}
	j.outbox = append(j.outbox, j.status("plan", forge.Failure, "Plan failed.")...)
}
